"""The basic changes of state, such as resetting a batch or dequeuing a pull request. The other modules use these."""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pullwright.queue.state import Batch, Departure, Phase, QueueState, Remove, ReportStatus

_FINISHED_KEPT = 200


def report_status(
    state: QueueState, number: int, phase: Phase, reason: str = "NONE", detail: str = "", draft: int | None = None
) -> None:
    """Records a pending status update for a pull request, replacing any that is not yet published."""
    state.to_report[number] = ReportStatus(number, state.next_serial(), phase, reason, detail, draft)


def line_up(state: QueueState, number: int) -> None:
    """Inserts a pull request into the waiting line, by its rank."""
    insort(state.waiting, number, key=lambda other: state.entries[other].rank)


def close_build(state: QueueState, batch: Batch, reason: str) -> None:
    """Closes the batch's build, and asks for its branch to be removed if we may have created it."""
    build = batch.build
    if build is None:
        return
    if build.branch and (build.stage == "publishing" or (build.stage == "checking" and build.draft)):
        state.to_remove[build.branch] = Remove(build.branch, build.draft, reason)
    build.stage = "closed"


def with_stacked(state: QueueState, batches: Iterable[Batch]) -> list[Batch]:
    """Returns these batches and all that are stacked on them, in queue order."""
    ids = {batch.id for batch in batches}
    return [batch for batch in state.batches if batch.id in ids or not ids.isdisjoint(batch.parents)]


def reset(state: QueueState, batches: Iterable[Batch], reason: str) -> None:
    """Ends these batches and all that are stacked on them. Their pull requests wait again, in their old places."""
    for batch in with_stacked(state, batches):
        close_build(state, batch, reason)
        state.batches.remove(batch)
        if state.merging == batch.id:
            state.merging = None
        put_back(state, batch.pulls, reason)


def stop_landing(state: QueueState) -> None:
    """Makes the rest of a half-merged batch an ordinary batch, which can be interrupted again."""
    for batch in state.batches:
        batch.landing = False


def put_back(state: QueueState, numbers: Iterable[int], reason: str) -> None:
    """Returns pull requests from a batch to the waiting line."""
    for number in numbers:
        line_up(state, number)
        report_status(state, number, "queued", reason)


def dequeue(state: QueueState, numbers: Sequence[int], reason: str, detail: str = "", may_return: bool = False) -> None:
    """Removes pull requests from the queue unmerged, along with the pull requests that are stacked on them."""
    leaving = [(number, reason, detail) for number in numbers]
    for number, own_reason, own_detail in leaving:  # The list grows as we go.
        if number not in state.entries:
            continue
        take_out(state, number)
        state.dequeued[number] = depart(state, number, own_reason, own_detail, may_return)
        for entry in state.entries.values():
            if entry.pull.stacked and number in entry.pull.depends_on:
                leaving.append((entry.pull.number, "STACK_PREDECESSOR_DEQUEUED", f"#{number} left the queue"))


def take_out(state: QueueState, number: int) -> None:
    """Takes a pull request out of the waiting line, first resetting its batch if it has one. Its entry remains."""
    if batch := state.batch_of(number):
        reset(state, [batch], "PR_AHEAD_DEQUEUED")
    state.waiting.remove(number)
    state.held.pop(number, None)
    state.held_for_base.pop(number, None)


def depart(state: QueueState, number: int, reason: str, detail: str = "", may_return: bool = False) -> Departure:
    """Deletes and reports the entry of a pull request that is no longer in a batch or waiting."""
    pull = state.entries.pop(number).pull
    departure = Departure(reason, detail, pull.head, pull.request, state.now, may_return)
    report_status(state, number, "merged" if departure.is_merged else "dequeued", reason, detail)
    return departure


def finish(state: QueueState, number: int, departure: Departure) -> None:
    """Records that a pull request is merged or closed. If it is merged, others stop depending on it."""
    state.dequeued.pop(number, None)
    state.finished[number] = departure
    if len(state.finished) > _FINISHED_KEPT:
        del state.finished[next(iter(state.finished))]
    if departure.is_merged:
        for entry in [entry for entry in state.entries.values() if number in entry.pull.depends_on]:
            others = tuple(other for other in entry.pull.depends_on if other != number)
            state.entries[entry.pull.number] = replace(entry, pull=replace(entry.pull, depends_on=others))
