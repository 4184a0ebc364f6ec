"""Keeps a rule from posting the same comment twice, until the rule has stopped matching in between.

A comment counts as already posted for every rule that has its rule's name or its message, so neither renaming a rule
nor rewording a message repeats it. Once all of those rules have been seen not to match, a note in our markers resets
the comment, and it may be posted again.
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
    """Returns the marker that identifies a rule's comment, by the rule's name and by the message's template."""
    return {"kind": kind, "rule": rule.id, "text": fingerprint(message.source.strip())}


def _posted_comments(kind: str, markers: Markers) -> list[MarkedComment]:
    """Returns our comments of this kind, and those of a previous bot, which have only their text to go by."""
    inherited = [
        MarkedComment(c.id, c.login, {}, c.body, c.created_at)
        for c in markers.others
        if c.login in markers.previous_bots
    ]
    return markers.of_kind(kind) + (inherited if kind == "comment" else [])


def _is_same_message(comment: MarkedComment, marker: dict[str, Any], text: str | None) -> bool:
    """Whether a comment is from this rule, from this template, or has these very words."""
    if comment.marker.get("rule") == marker["rule"] or comment.marker.get("text") == marker["text"]:
        return True
    return text is not None and _words(comment.text) == _words(text) != []


def _words(text: str) -> list[str]:
    return without_comments(text).split()


def _reset_note(comment: MarkedComment) -> str:
    return f"over:{comment.id}"


def active_comments(kind: str, message: Template, text: str, context: ActionContext) -> list[MarkedComment]:
    """Returns the comments that have already posted this message and have not been reset."""
    marker = marker_for(kind, context.rule, message)
    notes = context.markers.notes
    return [
        c
        for c in _posted_comments(kind, context.markers)
        if _is_same_message(c, marker, text) and _reset_note(c) not in notes
    ]


def comment_once(
    kind: str, message: Template, text: str, context: ActionContext, as_login: str | None = None
) -> Iterator[PostComment]:
    """Yields the comment, unless it is already posted or has been repeated too often within an hour."""
    if active_comments(kind, message, text, context):
        return
    marker = marker_for(kind, context.rule, message)
    times = [c.created_at for c in context.markers.of_kind(kind) if _is_same_message(c, marker, text)]
    if sum(at is not None and context.facts.now - at < WINDOW for at in times) >= MAX_REPEATS:
        context.remarks.append(f"The comment is held back: it has been posted {MAX_REPEATS} times within an hour.")
    else:
        yield PostComment(text, marker, as_login=as_login)


def reset_notes(ruleset: Ruleset, inputs: PlanInput, ever: Callable[[Rule], Truth]) -> Iterator[str]:
    """Yields a note that resets each comment whose rules are all false. `ever` returns a rule's verdict."""
    markers = inputs.markers
    if isinstance(markers, Unknown):
        return
    for kind in KINDS:
        notes = markers.notes
        comments = [comment for comment in _posted_comments(kind, markers) if _reset_note(comment) not in notes]
        if not comments:
            continue
        messages = [(rule, rule.actions[kind].message) for rule in ruleset.rules if kind in rule.actions]
        candidates = [(rule, marker_for(kind, rule, m), rendered(m, inputs)) for rule, m in messages if m is not None]
        for comment in comments:
            truths = [ever(rule) for rule, marker, text in candidates if _is_same_message(comment, marker, text)]
            if truths and all(truth is False for truth in truths):
                yield _reset_note(comment)


def rendered(message: Template, inputs: PlanInput) -> str | None:
    """Returns the message as it would be posted, or None if its template fails or needs an unknown fact."""
    try:
        text = message.render(inputs.facts, quote=quoted)
    except TemplateFailed:
        return None
    return None if isinstance(text, Unknown) else text
