"""The deliveries that a write of ours will cause."""

from collections.abc import Iterable
from typing import Any

from pullwright.forge.kinds import ForgeKind
from pullwright.forge.webhooks import webhooks_of
from pullwright.model.effects import ChangeAssignees, ChangeLabels, Step
from pullwright.rules.plan import Plan

_SECONDS = 300
"""An echo that comes later than this costs a look."""


def own_events_of(step: Step, plan: Plan, kind: ForgeKind) -> list[str]:
    """Comments need none, since their markers tell them."""
    effect = step.effect
    if isinstance(effect, ChangeAssignees):
        return webhooks_of(kind).own_assignee_events(effect)
    if isinstance(effect, ChangeLabels):
        all_changes = [each.effect for each in plan.steps if isinstance(each.effect, ChangeLabels)]
        return webhooks_of(kind).own_label_events(effect, all_changes, plan.inputs.pull.labels)
    return []


class ExpectedEvents:
    """Each recorded write accounts for one delivery, so a person who shares our account is not taken for us."""

    def __init__(self, stored: list[list[Any]] | None, now: float) -> None:
        self._now = now
        self.stored = [entry for entry in stored or () if entry[1] > now]

    @property
    def event_ids(self) -> list[str]:
        return [event_id for event_id, _ in self.stored]

    def add(self, event_ids: Iterable[str]) -> None:
        self.stored += [[event_id, self._now + _SECONDS] for event_id in event_ids]

    def take(self, causes: Iterable[str]) -> bool:
        """Strikes off those that are expected. True if all are."""
        are_all = True
        for cause in causes:
            if cause in self.event_ids:
                del self.stored[self.event_ids.index(cause)]
            else:
                are_all = False
        return are_all
