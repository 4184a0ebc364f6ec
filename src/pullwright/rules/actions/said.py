"""Whether a message has been said, and when it may be said again.

A comment counts for every rule with its rule's name or its message. It stops counting once all of those have been seen
false, which is recorded as a note. So neither a renamed rule nor a reworded message repeats it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pullwright.language.filters import TemplateFailed
from pullwright.language.markdown import without_comments
from pullwright.language.templates import Template
from pullwright.model.effects import PostComment
from pullwright.model.verdict import Truth, Unknown
from pullwright.rules.actions.base import Turn
from pullwright.rules.memory import Marked, Memory, fingerprint
from pullwright.rules.quoting import quoted
from pullwright.rules.restraint import MAX_REPEATS, WINDOW
from pullwright.rules.ruleset import Rule, Ruleset
from pullwright.rules.situation import Situation

KINDS = ("comment", "close")


def marker_for(kind: str, rule: Rule, message: Template) -> dict[str, Any]:
    return {"kind": kind, "rule": rule.id, "text": fingerprint(message.source.strip())}


def _spoken(kind: str, memory: Memory) -> list[Marked]:
    """Our comments of this kind, and those of a bot that we took over from, which have only their text."""
    inherited = [
        Marked(c.id, c.login, {}, c.body, c.created_at) for c in memory.others if c.login in memory.forerunners
    ]
    return memory.of_kind(kind) + (inherited if kind == "comment" else [])


def _says(comment: Marked, marker: dict[str, Any], text: str | None) -> bool:
    if comment.marker.get("rule") == marker["rule"] or comment.marker.get("text") == marker["text"]:
        return True
    return text is not None and _words(comment.text) == _words(text) != []


def _words(text: str) -> list[str]:
    return without_comments(text).split()


def _over(comment: Marked) -> str:
    return f"over:{comment.id}"


def standing(kind: str, message: Template, text: str, turn: Turn) -> list[Marked]:
    """The comments that have said this, and still count."""
    marker, notes = marker_for(kind, turn.rule, message), turn.memory.notes
    return [c for c in _spoken(kind, turn.memory) if _says(c, marker, text) and _over(c) not in notes]


def say_once(kind: str, message: Template, text: str, turn: Turn, as_login: str | None = None) -> Iterator[PostComment]:
    if standing(kind, message, text, turn):
        return
    marker = marker_for(kind, turn.rule, message)
    times = [c.created_at for c in turn.memory.of_kind(kind) if _says(c, marker, text)]
    if sum(at is not None and turn.facts.now - at < WINDOW for at in times) >= MAX_REPEATS:
        turn.remarks.append(f"The comment is held back: it has been posted {MAX_REPEATS} times within an hour.")
    else:
        yield PostComment(text, marker, as_login=as_login)


def rearmed(ruleset: Ruleset, situation: Situation, ever: Callable[[Rule], Truth]) -> Iterator[str]:
    """A note for each comment whose rules are all false."""
    memory = situation.memory
    if isinstance(memory, Unknown):
        return
    for kind in KINDS:
        notes = memory.notes
        comments = [comment for comment in _spoken(kind, memory) if _over(comment) not in notes]
        if not comments:
            continue
        messages = [(rule, rule.actions[kind].message) for rule in ruleset.rules if kind in rule.actions]
        claims = [(rule, marker_for(kind, rule, m), rendered(m, situation)) for rule, m in messages if m is not None]
        for comment in comments:
            truths = [ever(rule) for rule, marker, text in claims if _says(comment, marker, text)]
            if truths and all(truth is False for truth in truths):
                yield _over(comment)


def rendered(message: Template, situation: Situation) -> str | None:
    try:
        text = message.render(situation.facts, quote=quoted)
    except TemplateFailed:
        return None
    return None if isinstance(text, Unknown) else text
