"""Whether a message has been said, and when it may be said again.

A comment counts for every rule with its rule's name or its message. It stops counting once all of those have been seen
false, which is recorded as a note. So neither a renamed rule nor a reworded message repeats it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from pullwright.language.markdown import without_comments
from pullwright.language.templates.filters import TemplateFailed
from pullwright.language.templates.template import Template
from pullwright.model.effects import PostComment
from pullwright.model.verdict import Truth, Unknown
from pullwright.rules.actions.base import ActionContext
from pullwright.rules.escape import quoted
from pullwright.rules.labels.overrides import MAX_REPEATS, WINDOW
from pullwright.rules.markers import MarkedComment, Markers, fingerprint
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.ruleset import Rule, Ruleset

KINDS = ("comment", "close")


def marker_for(kind: str, rule: Rule, message: Template) -> dict[str, Any]:
    return {"kind": kind, "rule": rule.id, "text": fingerprint(message.source.strip())}


def _spoken(kind: str, markers: Markers) -> list[MarkedComment]:
    """Our comments of this kind, and those of a bot that we took over from, which have only their text."""
    inherited = [
        MarkedComment(c.id, c.login, {}, c.body, c.created_at)
        for c in markers.others
        if c.login in markers.previous_bots
    ]
    return markers.of_kind(kind) + (inherited if kind == "comment" else [])


def _says(comment: MarkedComment, marker: dict[str, Any], text: str | None) -> bool:
    if comment.marker.get("rule") == marker["rule"] or comment.marker.get("text") == marker["text"]:
        return True
    return text is not None and _words(comment.text) == _words(text) != []


def _words(text: str) -> list[str]:
    return without_comments(text).split()


def _over(comment: MarkedComment) -> str:
    return f"over:{comment.id}"


def active_comments(kind: str, message: Template, text: str, context: ActionContext) -> list[MarkedComment]:
    """The comments that have said this, and still count."""
    marker = marker_for(kind, context.rule, message)
    notes = context.markers.notes
    return [c for c in _spoken(kind, context.markers) if _says(c, marker, text) and _over(c) not in notes]


def comment_once(
    kind: str, message: Template, text: str, context: ActionContext, as_login: str | None = None
) -> Iterator[PostComment]:
    if active_comments(kind, message, text, context):
        return
    marker = marker_for(kind, context.rule, message)
    times = [c.created_at for c in context.markers.of_kind(kind) if _says(c, marker, text)]
    if sum(at is not None and context.facts.now - at < WINDOW for at in times) >= MAX_REPEATS:
        context.remarks.append(f"The comment is held back: it has been posted {MAX_REPEATS} times within an hour.")
    else:
        yield PostComment(text, marker, as_login=as_login)


def reset_notes(ruleset: Ruleset, inputs: PlanInput, ever: Callable[[Rule], Truth]) -> Iterator[str]:
    """A note for each comment whose rules are all false."""
    markers = inputs.markers
    if isinstance(markers, Unknown):
        return
    for kind in KINDS:
        notes = markers.notes
        comments = [comment for comment in _spoken(kind, markers) if _over(comment) not in notes]
        if not comments:
            continue
        messages = [(rule, rule.actions[kind].message) for rule in ruleset.rules if kind in rule.actions]
        claims = [(rule, marker_for(kind, rule, m), rendered(m, inputs)) for rule, m in messages if m is not None]
        for comment in comments:
            truths = [ever(rule) for rule, marker, text in claims if _says(comment, marker, text)]
            if truths and all(truth is False for truth in truths):
                yield _over(comment)


def rendered(message: Template, inputs: PlanInput) -> str | None:
    try:
        text = message.render(inputs.facts, quote=quoted)
    except TemplateFailed:
        return None
    return None if isinstance(text, Unknown) else text
