"""Shadow mode: what the rules would have done, beside what the bot that still runs them did."""

from collections.abc import Iterator

import sqlalchemy as sa

from pullwright.language.markdown import without_comments
from pullwright.model import effects
from pullwright.model.pull import Event, Pull
from pullwright.model.text import shorten
from pullwright.model.verdict import Unknown
from pullwright.rules.actions import comment_once
from pullwright.rules.markers import fingerprint
from pullwright.rules.plan import Plan
from pullwright.server.jobs.context import JobContext
from pullwright.server.jobs.stored_verdicts import reason_for
from pullwright.store import action_log, shadow
from pullwright.store.repositories import RepositoryRow
from pullwright.store.shadow import ShadowAction

GRACE_SECONDS = 600
"""How long the other bot has to do what we would have done, before that counts as a difference."""
_ACTIONS_OF = {"assignee": ("assign",), "reviewer": ("request_reviews",), "closed": ("close",)}
_VERBS = {
    "label": ("remove label", "add label"),
    "assignee": ("unassign", "assign"),
    "reviewer": ("", "request a review from"),
}
_CLOSE = "close the pull request"
_MERGE = "merge the pull request"


def compare(
    context: JobContext, connection: sa.Connection, repository: RepositoryRow, plan: Plan, now: float
) -> list[float]:
    """Stores what the plan would do beside what the other bot did. Returns the times at which to compare again."""
    pull = plan.inputs.pull
    where = repository.name, pull.number
    actions = shadow.of(connection, *where)
    planned: set[str] = set()
    for step in plan.steps:
        ours = dict(_actions_of(step.effect))
        planned |= ours.keys()
        if new := {d: what for d, what in ours.items() if d not in actions or actions[d].side != "ours"}:
            actions |= {
                d: ShadowAction(*where, d, step.rule, what, "ours", now + GRACE_SECONDS) for d, what in new.items()
            }
            what = step.effect.describe()
            reason = reason_for(step, plan)
            action_log.record(
                connection, action_log.LogEntry(now, *where, step.rule, step.action, what, reason, "shadow")
            )
            context.metrics.effects.labels(step.action, "shadow").inc()
    theirs = dict(_done_by(context.settings.shadow_login, plan, int(repository.first_seen)))
    for key, action in list(actions.items()):
        if action.side == "ours" and key not in planned and not plan.waiting:
            if key in theirs or (not pull.closed and not key.startswith(("add ", "remove ", "assign ", "comment "))):
                actions[key] = action._replace(side="both", at=now)
            elif action.at > now:
                del actions[key]  # it was overtaken before the other bot had had its time
    for key, (what, rule) in theirs.items():
        if key not in actions and (rule or not plan.waiting):
            actions[key] = ShadowAction(*where, key, rule, what, "both" if rule else "theirs", now)
    shadow.replace(connection, *where, actions.values())
    return [action.at for action in actions.values() if action.side == "ours" and action.at > now]


def _named(kind: str, added: bool, name: str) -> tuple[str, str]:
    what = f"{_VERBS[kind][added]} {name}"
    return what.casefold(), what


def _comment(text: str) -> tuple[str, str]:
    words = without_comments(text).split()
    return f"comment {fingerprint(*words)}", f"comment: {shorten(' '.join(words))}"


def _actions_of(effect: effects.Effect) -> Iterator[tuple[str, str]]:
    """Yields what an effect would do, each part as its key and its description."""
    match effect:
        case effects.ChangeLabels(add, remove) | effects.ChangeAssignees(add, remove):
            kind = "label" if isinstance(effect, effects.ChangeLabels) else "assignee"
            yield from (_named(kind, name in add, name) for name in (*add, *remove))
        case effects.RequestReviews(users, _) if users:
            yield from (_named("reviewer", True, name) for name in users)
        case effects.PostComment(message):
            yield _comment(message)
        case effects.Merge() | effects.Enqueue():
            yield _MERGE, _MERGE
        case effects.PostCheck():
            pass  # the other bot's checks cannot be told from the plan, which looks only for ours
        case _:
            yield shorten(effect.describe(), 200), effect.describe()


def _done_by(login: str, plan: Plan, since: float) -> Iterator[tuple[str, tuple[str, str | None]]]:
    """Yields what the other bot has done.

    Each action comes with the rule of ours that accounts for it, if one does: the other bot may have been quicker than
    we.
    """
    pull = plan.inputs.pull
    matching = [outcome.rule for outcome in plan.outcomes if plan.matches(outcome)]

    def with_action(*names: str) -> str | None:
        return next((rule.name for rule in matching if not rule.actions.keys().isdisjoint(names)), None)

    for event in () if isinstance(pull.history, Unknown) else pull.history:
        if event.login == login and event.at.timestamp() >= since and _is_comparable(event, pull):
            key, what = (_CLOSE, _CLOSE) if event.kind == "closed" else _named(event.kind, event.added, event.name)
            yield (
                key,
                (what, _labelling(event, plan) if event.kind == "label" else with_action(*_ACTIONS_OF[event.kind])),
            )
    messages = {
        _comment(text)[0]: rule.name
        for rule in matching
        for name in ("comment", "close")
        if (message := getattr(rule.actions.get(name), "message", None))
        and (text := comment_once.rendered(message, plan.inputs))
    }
    for comment in () if isinstance(pull.comments, Unknown) else pull.comments:
        # Its answers to commands quote them, and its reports on the queue carry a hidden note.
        is_message = not comment.body.startswith(">") and "-*- Mergify Payload -*-" not in comment.body
        if comment.login == login and comment.created_at.timestamp() >= since and is_message:
            key, what = _comment(comment.body)
            yield key, (what, messages.get(key))
    if pull.merged_by == login and pull.merged_at and pull.merged_at.timestamp() >= since:
        yield _MERGE, (_MERGE, with_action("merge", "queue"))


def _is_comparable(event: Event, pull: Pull) -> bool:
    return event.kind not in ("restored", "retargeted") and not (event.kind == "closed" and pull.merged)


def _labelling(event: Event, plan: Plan) -> str | None:
    for outcome in plan.outcomes:
        if action := outcome.rule.actions.get("label"):
            matches = plan.matches(outcome)
            names = (action.add if event.added else action.remove) if matches else ()
            names += action.toggle if matches == event.added else ()
            clears = matches and action.remove_all and not event.added
            if clears or event.name.casefold() in map(str.casefold, names):
                return outcome.rule.name
    return None
