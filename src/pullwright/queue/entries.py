"""Entering and leaving."""

from dataclasses import replace

from pullwright.queue.effects import pending_merge
from pullwright.queue.observations import Closed, Dequeued, Eligible, Ineligible
from pullwright.queue.state import Batch, Departure, QueueEntry, QueueState
from pullwright.queue.transitions import depart, dequeue, finish, line_up, report_status, reset, take_out


def on_eligible(state: QueueState, pull: Eligible, read_at: float) -> None:
    entry = state.entries.get(pull.number)
    if entry and read_at < entry.read_at:
        return
    if entry and entry.pull.head != pull.head:
        if is_being_updated(state.batch_of(pull.number)):
            return  # It may be our own push. The answer to `Update` tells.
        dequeue(state, [pull.number], "PULL_REQUEST_UPDATED", "its head changed", may_return=True)
    elif not entry and not _may_enter(state, pull, read_at):
        return
    if pull.depends_on:
        pull = replace(pull, depends_on=tuple(n for n in pull.depends_on if _must_wait_for(state, pull.number, n)))
    if pull.number in state.entries:
        _change(state, state.entries[pull.number], pull, read_at)
        return
    state.dequeued.pop(pull.number, None)
    state.finished.pop(pull.number, None)
    state.entries[pull.number] = QueueEntry(pull, state.next_serial(), state.now, read_at)
    line_up(state, pull.number)
    report_status(state, pull.number, "queued")
    if pull.queue not in state.settings.queues:
        drop_if_queue_is_missing(state, pull.number)


def drop_if_queue_is_missing(state: QueueState, number: int) -> None:
    if (entry := state.entries.get(number)) and entry.pull.queue not in state.settings.queues:
        dequeue(state, [number], "QUEUE_RULE_MISSING", f"there is no queue named {entry.pull.queue}")


def is_being_updated(batch: Batch | None) -> bool:
    return bool(batch and batch.build and batch.build.branch is None and batch.build.stage == "composing")


def _may_enter(state: QueueState, pull: Eligible, read_at: float) -> bool:
    left = state.departure(pull.number)
    if left is None:
        return True
    if left.is_merged:
        return False
    if pull.request > left.request:
        return True
    if read_at < left.at or left.reason == "PR_MANUALLY_DEQUEUED":
        return False
    if left.reason == "QUEUE_RULE_MISSING":
        return pull.queue in state.settings.queues
    if left.reason == "STACK_PREDECESSOR_DEQUEUED":
        return not any(number in state.dequeued for number in pull.depends_on)
    return left.may_return or pull.head != left.head


def _is_merged(state: QueueState, number: int) -> bool:
    return number in state.finished and state.finished[number].is_merged


def _must_wait_for(state: QueueState, number: int, dependency: int) -> bool:
    """Not for one that is merged, nor for one that waits for this one in turn: cycles are ignored."""
    if _is_merged(state, dependency):
        return False
    seen = {dependency}
    todo = [dependency]
    while todo:
        if entry := state.entries.get(todo.pop()):
            todo += [other for other in entry.pull.depends_on if other not in seen]
            seen.update(entry.pull.depends_on)
    return number not in seen


def _change(state: QueueState, entry: QueueEntry, pull: Eligible, read_at: float) -> None:
    before = entry.pull
    number = pull.number
    if pull.request < before.request:
        pull = replace(pull, request=before.request)
    state.entries[number] = changed = QueueEntry(pull, entry.ticket, entry.queued_at, read_at)
    batch = state.batch_of(number)
    if batch is None and changed.rank != entry.rank:
        state.waiting.remove(number)
        line_up(state, number)
    elif batch and (reason := _why_retest(state, batch, before, pull)):
        reset(state, [batch], reason)
    if pull.queue != before.queue:
        drop_if_queue_is_missing(state, number)


def _why_retest(state: QueueState, batch: Batch, before: Eligible, pull: Eligible) -> str | None:
    if pull == before:
        return None
    ahead = [number for parent in state.parents_of(batch) for number in parent.pulls]
    earlier = {*ahead, *batch.pulls[: batch.pulls.index(pull.number)]}
    if pull.queue != before.queue or not earlier.issuperset(pull.depends_on):
        return "MERGE_QUEUE_RESET"
    if pull.barrier != before.barrier or (state.settings.mode != "serial" and {*pull.scopes} != {*before.scopes}):
        return "BATCH_SCOPES_CHANGED"
    is_raised = pull.interrupts and (pull.priority > before.priority or not before.interrupts)
    if is_raised and any(state.entries[n].pull.priority < pull.priority for n in ahead if n not in pull.depends_on):
        return "PR_WITH_HIGHER_PRIORITY_QUEUED"
    return None


def on_ineligible(state: QueueState, fact: Ineligible, read_at: float) -> None:
    if (entry := state.entries.get(fact.number)) and read_at >= entry.read_at:
        dequeue(state, [fact.number], fact.reason, fact.detail, may_return=True)


def on_dequeued(state: QueueState, fact: Dequeued, read_at: float) -> None:
    """Remembered even for one that is not queued, since the request that it cancels may still be on its way."""
    number = fact.number
    reason = "PR_MANUALLY_DEQUEUED"
    known = state.entries[number].pull if number in state.entries else state.dequeued.get(number)
    if _is_merged(state, number) or (known and known.request > fact.request):
        return
    dequeue(state, [number], reason, fact.detail)
    state.dequeued[number] = Departure(reason, fact.detail, known.head if known else "", fact.request, state.now)


def on_closed(state: QueueState, fact: Closed, read_at: float) -> None:
    number = fact.number
    if fact.merged:
        merge = pending_merge(state)
        # The answer to our own `Merge` says more.
        if not (merge and number in dict(merge.pulls)):
            note_merged(state, number, "PR_MANUALLY_MERGED")
    elif number not in state.entries or read_at >= state.entries[number].read_at:
        dequeue(state, [number], "PR_DEQUEUED", "it was closed", may_return=True)
        if number in state.dequeued:
            finish(state, number, state.dequeued[number])


def note_merged(state: QueueState, number: int, reason: str) -> None:
    """It was merged, though not as the next step of a batch."""
    if number in state.entries:
        take_out(state, number)
        finish(state, number, depart(state, number, reason))
    elif (left := state.departure(number)) and not left.is_merged:
        finish(state, number, Departure(reason, "", left.head, left.request, state.now))
        report_status(state, number, "merged", reason)
    elif not left and any(number in entry.pull.depends_on for entry in state.entries.values()):
        finish(state, number, Departure(reason, "", "", 0, state.now))
