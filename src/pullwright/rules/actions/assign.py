"""`assign`. Its changes come from `settling`, together with the labels; this only reports a template that fails."""

from collections.abc import Iterable

from pullwright.config.actions import Assign
from pullwright.model.effects import Effect
from pullwright.model.pull import Need
from pullwright.rules.actions.base import Action, Turn


def _plan(options: Assign, turn: Turn) -> Iterable[Effect]:
    for template in (*options.users, *options.add_users, *options.remove_users):
        turn.text(template)
    return ()


ACTION = Action(_plan, needs=Need.HISTORY)
