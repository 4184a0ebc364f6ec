"""The `update` action, which merges the base branch into a head branch that is behind it."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import Effect, Update
from pullwright.model.pull import PullFields
from pullwright.rules.actions.base import MOVES_CODE, Action, ActionContext, check_head_can_move
from pullwright.rules.plan_input import PlanInput


def _requires(options: actions.UpdateOptions, inputs: PlanInput) -> Iterator[Node]:
    return (
        requirement("update", text) for text in ("-closed", "-conflict", "queue-position = -1", "#commits-behind > 0")
    )


def _plan(options: actions.UpdateOptions, context: ActionContext) -> Iterator[Effect]:
    check_head_can_move(context, rewrites=False)
    yield Update(as_login=context.login(options.bot_account))


ACTION = Action(
    _plan,
    requires=_requires,
    needs=PullFields.BEHIND | PullFields.CONFLICT,
    description="updates it",
    permissions=MOVES_CODE,
    ends_with="push",
    depends_on_base=True,
)
