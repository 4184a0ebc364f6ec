"""`queue`. Its requirements and all that the server does with it are in `rules.queueing`."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Effect, Enqueue
from pullwright.rules.actions import merge
from pullwright.rules.actions.base import Action, Turn
from pullwright.rules.queueing.conditions import to_enter
from pullwright.rules.queueing.view import NEEDS_SERVER


def _plan(options: actions.Queue, turn: Turn) -> Iterator[Effect]:
    if turn.situation.queue.mode == "absent":
        turn.remarks.append(NEEDS_SERVER)
    elif turn.situation.queue.mode == "preview":
        queues = turn.ruleset.queues.items()
        fitting = (name for name, queue in queues if turn.evaluation.truth(to_enter(queue, turn.situation)) is True)
        yield Enqueue(options.name or next(fitting))


ACTION = Action(_plan, needs=merge.NEEDS)
