"""The deliveries that a write of ours will cause."""

from collections.abc import Iterable
from typing import Any

from pullwright.forge.address import ForgeKind
from pullwright.forge.deliveries import assignee_event_id, label_event_id, labels_event_id
from pullwright.model.effects import ChangeAssignees, ChangeLabels, Step
from pullwright.rules.plan import Plan

_SECONDS = 300
"""An echo that comes later than this costs a look."""


def own_events_of(step: Step, plan: Plan, kind: ForgeKind) -> list[str]:
    """Comments need none, since their markers tell them."""
    effect = step.effect
    if not isinstance(effect, ChangeLabels | ChangeAssignees):
        return []
    names = (*effect.add, *effect.remove)
    if isinstance(effect, ChangeAssignees):
        return [assignee_event_id(name if kind == "github" else None, name in effect.add) for name in names]
    if kind == "github":
        return [label_event_id(name, name in effect.add) for name in names]
    changes = [each.effect for each in plan.steps if isinstance(each.effect, ChangeLabels)]
    return _of_gitea(changes, plan.inputs.pull.labels) if changes and effect is changes[0] else []


def _of_gitea(changes: list[ChangeLabels], before: tuple[str, ...]) -> list[str]:
    """One for all that a plan adds, and then one for each removal."""
    added = {name.casefold() for change in changes for name in change.add}
    labels = added | {name.casefold() for name in before}
    event_ids = [labels_event_id(labels)] if added else []
    for name in (name for change in changes for name in change.remove):
        labels.discard(name.casefold())
        event_ids.append(labels_event_id(labels))
    return event_ids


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
