"""What follows a failure: a retry, a split, or a culprit."""

from dataclasses import replace
from itertools import pairwise

from pullwright.model.text import listed
from pullwright.queue.builds import start
from pullwright.queue.effects import may_cover
from pullwright.queue.state import Batch, QueueState
from pullwright.queue.transitions import close_build, dequeue, report_status, reset


def resolve_failures(state: QueueState) -> None:
    """Nobody is blamed until all that it was tested on top of is merged."""
    for batch in [batch for batch in state.batches if batch.has_failed]:
        if batch not in state.batches:
            continue
        stacked = state.stacked_on(batch)
        hopes = [other for other in stacked if may_cover(state, other)]
        if batch.landing or any(other.is_passed for other in hopes):
            continue
        if batch.retries_left:
            _retry(state, batch)
        elif not hopes:
            reset(state, stacked, "BATCH_AHEAD_FAILED")
            if not batch.parents:
                _blame(state, batch)


def _retry(state: QueueState, batch: Batch) -> None:
    """Not while one ahead is in doubt, since that is the likelier cause."""
    if not any(other.has_failed or (other.retried and not other.is_passed) for other in state.parents_of(batch)):
        close_build(state, batch, "CHECKS_RETRIED")
        batch.retries_left = batch.retries_left - 1
        batch.retried = batch.retried + 1
        start(state, batch)


def _blame(state: QueueState, batch: Batch) -> None:
    build = batch.build
    limit = state.settings.queues[batch.queue].max_splits
    assert build and build.failure
    close_build(state, batch, build.failure)
    where = f" (tested in #{build.draft})" if build.draft else ""
    detail = (build.detail or "the checks did not pass") + where
    if len(batch.pulls) > 1 and (limit is None or batch.splits < limit):
        _split(state, batch)
    elif len(batch.pulls) > 1:
        together = listed(f"#{number}" for number in batch.pulls)
        dequeue(state, batch.pulls, "BATCH_MAX_FAILURE_RESOLUTION_ATTEMPTS", f"{together} failed together: {detail}")
    elif batch.eliminated and build.failure == "CHECKS_FAILED":
        detail = f"its batch failed, and passed without it: {detail}"
        dequeue(state, batch.pulls, "DROPPED_BY_BISECTION_ELIMINATION", detail)
    else:
        dequeue(state, batch.pulls, build.failure, detail)


def _split(state: QueueState, batch: Batch) -> None:
    """Into parts that are stacked on each other. The last is then the failed content, and needs no run of its own."""
    count = min(len(batch.pulls), state.settings.max_parallel_checks + 1)
    size, larger = divmod(len(batch.pulls), count)
    cuts = [index * size + min(index, larger) for index in range(count + 1)]
    retries = state.settings.queues[batch.queue].retries
    fresh = replace(batch, build=None, retries_left=retries, retried=0, splits=batch.splits + 1, eliminated=False)
    parts: list[Batch] = []
    for begin, end in pairwise(cuts):
        parents = tuple(part.id for part in parts)
        parts.append(replace(fresh, id=state.next_serial(), pulls=batch.pulls[begin:end], parents=parents))
    parts[-1].build = batch.build
    parts[-1].retries_left = 0
    parts[-1].eliminated = True
    place = state.batches.index(batch)
    state.batches[place : place + 1] = parts
    for number in batch.pulls:
        report_status(state, number, "checking", detail="its batch failed, and is being split to find the cause")
