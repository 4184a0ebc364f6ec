"""`update`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import Effect, Update
from pullwright.model.pull import Need
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.actions.moving import check_head_can_move
from pullwright.rules.situation import Situation


def _requires(options: actions.Update, situation: Situation) -> Iterator[Node]:
    return (
        requirement("update", text) for text in ("-closed", "-conflict", "queue-position = -1", "#commits-behind > 0")
    )


def _plan(options: actions.Update, turn: Turn) -> Iterator[Effect]:
    check_head_can_move(turn, rewrites=False)
    yield Update(as_login=turn.login(options.bot_account))


ACTION = Action(_plan, requires=_requires, needs=Need.BEHIND | Need.CONFLICT)
