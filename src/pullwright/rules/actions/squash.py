"""`squash`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.language.conditions import Node, requirement
from pullwright.model.effects import Effect, Squash
from pullwright.model.pull import Need
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.actions.moving import check_head_can_move
from pullwright.rules.situation import Situation


def _requires(options: actions.Squash, situation: Situation) -> Iterator[Node]:
    return (requirement("squash", text) for text in ("-closed", "#commits > 1"))


def _plan(options: actions.Squash, turn: Turn) -> Iterator[Effect]:
    check_head_can_move(turn, rewrites=True)
    title = f"{turn.fact('title')} (#{turn.fact('number')})"
    if options.commit_message == "title+body":
        message = f"{title}\n\n{turn.fact('body')}"
    else:
        messages = [commit.commit_message for commit in turn.fact("commits") if len(commit.parents) < 2] or [title]
        everything = "\n\n".join([title, *(f"* {message}" for message in messages)])
        message = messages[0] if options.commit_message == "first-commit" else everything
    yield Squash(message.strip(), as_login=turn.login(options.bot_account))


ACTION = Action(_plan, requires=_requires, needs=Need.COMMITS)
