"""The `queue` action, as it appears where there is no server. `rules.queue` decides what is really queued."""

from collections.abc import Iterator

from pullwright.config import actions
from pullwright.model.effects import Effect, Enqueue
from pullwright.rules.actions.base import Action, ActionContext
from pullwright.rules.actions.merge import NEEDS, PERMISSIONS, TRIGGERS
from pullwright.rules.queue.conditions import to_enter
from pullwright.rules.queue.types import NEEDS_SERVER


def _plan(options: actions.QueueOptions, context: ActionContext) -> Iterator[Effect]:
    if context.inputs.queue.mode == "absent":
        context.remarks.append(NEEDS_SERVER)
    elif context.inputs.queue.mode == "preview":
        queues = context.ruleset.queues.items()
        fitting = (name for name, queue in queues if context.evaluation.truth(to_enter(queue, context.inputs)) is True)
        yield Enqueue(options.name or next(fitting))


ACTION = Action(_plan, needs=NEEDS, description="**queues it for merging**", permissions=PERMISSIONS, triggers=TRIGGERS)
