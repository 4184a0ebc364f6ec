"""From what a look at a pull request found to the facts that the machine is told."""

from dataclasses import fields

from pullwright.queue import observations as seen
from pullwright.queue.pulls import is_being_updated
from pullwright.queue.state import State
from pullwright.rules.queueing.view import FROZEN, OUT_OF_HOURS, Wish

_SHARED_FIELDS = [field.name for field in fields(seen.Wanted) if field.name != "stacked"]


def facts_in(wish: Wish, state: State) -> list[seen.Fact]:
    number, entry, left = wish.number, state.entries.get(wish.number), state.departure(wish.number)
    if wish.kind in ("closed", "merged"):
        return [seen.Closed(number, wish.kind == "merged")]
    if wish.kind == "dequeued":
        return [seen.Dequeued(number, wish.request, wish.detail)]
    if entry and entry.pull.head != wish.head:
        # The look that follows puts it back, unless a command had asked for the old head.
        return [] if is_being_updated(state.batch_of(number)) else [updated(number)]
    if wish.kind == "withdrawn":
        return [seen.Withdrawn(number, wish.detail)]
    if wish.kind == "unsure" or (wish.by_command and not entry and left and left.request >= wish.request):
        return []
    return [seen.Wanted(**{name: getattr(wish, name) for name in _SHARED_FIELDS})]


def updated(number: int) -> seen.Withdrawn:
    return seen.Withdrawn(number, "someone pushed to it", "PULL_REQUEST_UPDATED")


def retargeted(number: int) -> seen.Withdrawn:
    return seen.Withdrawn(number, "its base branch was changed", "BASE_BRANCH_CHANGED")


def concerns_all(wish: Wish, state: State) -> bool:
    """A freeze or a schedule has begun or ended. Told one by one, the others would go past this one for nothing."""
    entry = state.entries.get(wish.number)
    if entry is None or wish.kind != "wanted" or (entry.pull.blocked is None) == (wish.blocked is None):
        return False
    return (wish.blocked or entry.pull.blocked or "").startswith((FROZEN, OUT_OF_HOURS))
