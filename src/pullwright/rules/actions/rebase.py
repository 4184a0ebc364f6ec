"""`rebase`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Group, Node, requirement
from pullwright.model.effects import Effect, Rebase
from pullwright.model.pull import Need
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.actions.moving import check_head_can_move
from pullwright.rules.situation import Situation


def _requires(options: actions.Rebase, situation: Situation) -> Iterator[Node]:
    yield from (requirement("rebase", text) for text in ("-closed", "-conflict", "queue-position = -1"))
    reasons = ["#commits-behind > 0", "-linear-history"]
    if options.autosquash:
        reasons.append("commits[*].commit_message ~= ^(fixup|squash|amend)!")
    yield Group("or", tuple(requirement("rebase", text) for text in reasons))


def _plan(options: actions.Rebase, turn: Turn) -> Iterator[Effect]:
    check_head_can_move(turn, rewrites=True)
    yield Rebase(options.autosquash, as_login=turn.login(options.bot_account))


ACTION = Action(_plan, requires=_requires, needs=Need.BEHIND | Need.COMMITS | Need.CONFLICT)
