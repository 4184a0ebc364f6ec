"""`post_check`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Group
from pullwright.model.effects import Effect, PostCheck
from pullwright.model.pull import Need
from pullwright.model.wording import shorten
from pullwright.rules.actions.base import Action, Turn, known
from pullwright.rules.checks import posted
from pullwright.rules.explanation import as_markdown, explain
from pullwright.rules.shared_checks import to_post

_AUDIENCE = frozenset({"author", "base", "head"})


def _plan(options: actions.PostCheck, turn: Turn) -> Iterator[Effect]:
    success, neutral = options.success_conditions, options.neutral_conditions
    if success is not None and known(turn.evaluation.truth(success)):
        return _post("success", success, options, turn)
    if neutral is not None and known(turn.evaluation.truth(neutral)):
        return _post("neutral", neutral, options, turn)
    return _post("success" if success is None else "failure", success or turn.rule.conditions, options, turn)


def _otherwise(options: actions.PostCheck, turn: Turn) -> Iterator[Effect]:
    rule = turn.rule
    # A rule for other branches or authors does not fail this pull request.
    ruled_out = any(m.attributes <= _AUDIENCE and turn.evaluation.truth(m) is False for m in rule.conditions.members)
    if (
        options.success_conditions is None
        and options.neutral_conditions is None
        and not ruled_out
        and not rule.disabled
    ):
        yield from _post("failure", rule.conditions, options, turn)
    elif posted(turn.pull, _name(turn)):
        yield from _unless_posted(PostCheck(_name(turn), "neutral", "The rule no longer applies", ""), turn)


def _name(turn: Turn) -> str:
    return f"Rule: {shorten(turn.rule.name, 230)} (post_check)"


def _post(state: str, conditions: Group, options: actions.PostCheck, turn: Turn) -> Iterator[Effect]:
    extra = {
        "check_rule_name": turn.rule.name,
        "check_status": state,
        "check_succeeded": state == "success",
        "check_succeed": state == "success",
        "check_conditions": "\n".join(map(as_markdown, explain(conditions, turn.evaluation))),
    }
    title, summary = turn.text(options.title, extra).strip(), turn.markdown(options.summary, extra)
    return _unless_posted(PostCheck(_name(turn), state, title or turn.rule.name, shorten(summary, 16_000)), turn)


def _unless_posted(check: PostCheck, turn: Turn) -> Iterator[Effect]:
    known(turn.pull.checks if turn.situation.lookups else ())
    return to_post(check, turn.situation)


ACTION = Action(_plan, _otherwise, needs=Need.SAME_HEAD, changes=("check-success", "check-failure", "check-neutral"))
