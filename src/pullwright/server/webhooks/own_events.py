"""Recognises own events: the deliveries that our own writes cause, which need no new evaluation."""

from collections.abc import Iterable
from typing import Any

from pullwright.forge.kinds import ForgeKind
from pullwright.forge.webhooks import webhooks_of
from pullwright.model.effects import ChangeAssignees, ChangeLabels, Step
from pullwright.rules.plan import Plan

_SECONDS = 300
"""How long an own event is expected. One that arrives later only costs an evaluation."""


def own_events_of(step: Step, plan: Plan, kind: ForgeKind) -> list[str]:
    """Returns the ids of the events that applying a step will cause.

    Comments need no ids, since their markers show that they are ours.
    """
    effect = step.effect
    if isinstance(effect, ChangeAssignees):
        return webhooks_of(kind).own_assignee_events(effect)
    if isinstance(effect, ChangeLabels):
        all_changes = [each.effect for each in plan.steps if isinstance(each.effect, ChangeLabels)]
        return webhooks_of(kind).own_label_events(effect, all_changes, plan.inputs.pull.labels)
    return []


class ExpectedEvents:
    """The own events that one pull request still expects, each stored as its id and its expiry time.

    Each entry accounts for one delivery only, so that a person who shares our account is not mistaken for us.
    """

    def __init__(self, stored: list[list[Any]] | None, now: float) -> None:
        self._now = now
        self.stored = [entry for entry in stored or () if entry[1] > now]

    @property
    def event_ids(self) -> list[str]:
        return [event_id for event_id, _ in self.stored]

    def add(self, event_ids: Iterable[str]) -> None:
        self.stored += [[event_id, self._now + _SECONDS] for event_id in event_ids]

    def take(self, causes: Iterable[str]) -> bool:
        """Removes those of the event ids that were expected, and returns whether all of them were."""
        all_expected = True
        for cause in causes:
            if cause in self.event_ids:
                del self.stored[self.event_ids.index(cause)]
            else:
                all_expected = False
        return all_expected
