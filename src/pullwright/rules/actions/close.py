"""`close`. The message goes first and is the record, so a pull request that a person reopens stays open."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Close, Effect
from pullwright.model.pull import Need
from pullwright.rules.actions import said
from pullwright.rules.actions.base import Action, Turn, known


def _plan(options: actions.Close, turn: Turn) -> Iterator[Effect]:
    if turn.fact("closed"):
        return
    text = turn.markdown(options.message).strip() or "Closed by a rule."
    announced = [comment.created_at for comment in said.standing("close", options.message, text, turn)]
    if not announced:
        comments = list(said.say_once("close", options.message, text, turn))
        yield from [*comments, Close()] if comments else ()
    elif any(
        event.kind == "closed" and at and event.at >= at for event in known(turn.pull.history) for at in announced
    ):
        turn.remarks.append("It was reopened, and stays open until this rule has stopped matching.")
    else:
        yield Close()


ACTION = Action(_plan, needs=Need.HISTORY, changes=("closed",))
