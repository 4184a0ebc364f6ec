"""From what a look at a pull request found to the facts that the machine is told."""

from dataclasses import fields

from pullwright.queue import observations as seen
from pullwright.queue.entries import is_being_updated
from pullwright.queue.state import QueueState
from pullwright.rules.queue.types import FROZEN, OUT_OF_HOURS, QueueIntent

_SHARED_FIELDS = [field.name for field in fields(seen.Eligible) if field.name != "stacked"]


def observations_in(intent: QueueIntent, state: QueueState) -> list[seen.Observation]:
    number = intent.number
    entry = state.entries.get(intent.number)
    left = state.departure(intent.number)
    if intent.kind in ("closed", "merged"):
        return [seen.Closed(number, intent.kind == "merged")]
    if intent.kind == "dequeued":
        return [seen.Dequeued(number, intent.request, intent.detail)]
    if entry and entry.pull.head != intent.head:
        # The look that follows puts it back, unless a command had asked for the old head.
        return [] if is_being_updated(state.batch_of(number)) else [updated(number)]
    if intent.kind == "withdrawn":
        return [seen.Ineligible(number, intent.detail)]
    if intent.kind == "unsure" or (intent.by_command and not entry and left and left.request >= intent.request):
        return []
    return [seen.Eligible(**{name: getattr(intent, name) for name in _SHARED_FIELDS})]


def updated(number: int) -> seen.Ineligible:
    return seen.Ineligible(number, "someone pushed to it", "PULL_REQUEST_UPDATED")


def retargeted(number: int) -> seen.Ineligible:
    return seen.Ineligible(number, "its base branch was changed", "BASE_BRANCH_CHANGED")


def concerns_all(intent: QueueIntent, state: QueueState) -> bool:
    """A freeze or a schedule has begun or ended. Told one by one, the others would go past this one for nothing."""
    entry = state.entries.get(intent.number)
    if entry is None or intent.kind != "wanted" or (entry.pull.blocked is None) == (intent.blocked is None):
        return False
    return (intent.blocked or entry.pull.blocked or "").startswith((FROZEN, OUT_OF_HOURS))
