"""Chooses the next batch to merge, records merges, and follows the base branch when it moves."""

from pullwright.queue import flakes, reruns
from pullwright.queue.effects import passing_build_of, pending_merge
from pullwright.queue.entries import note_merged
from pullwright.queue.observations import Base, Merged
from pullwright.queue.state import Batch, HalfMerged, QueueState
from pullwright.queue.transitions import close_build, depart, finish, report_status, reset, stop_landing


def on_base(state: QueueState, observation: Base, read_at: float) -> None:
    """Records the base branch's tip. With `reset_on_external_merge`, someone else's change resets every batch."""
    if read_at < state.base_read_at:
        return
    if observation.commit != state.base and not observation.stopped_merge:
        merge = pending_merge(state)
        if merge and merge.tree in (observation.tree, None):
            return  # It may be our own merge, whose answer is still to come.
    if observation.tree != state.base_tree and state.settings.reset_on_external_merge:
        reset(state, state.batches, "MERGE_QUEUE_RESET")
    state.base = observation.commit
    state.base_tree = observation.tree
    state.base_read_at = read_at
    if state.half_merged and state.half_merged.tree != observation.tree:
        state.half_merged = None


def on_merged(state: QueueState, observation: Merged, read_at: float) -> None:
    """Records a merge. With `reset_on_external_merge`, an unexpected result resets every batch."""
    merge = pending_merge(state)
    if merge is None or observation.numbers != tuple([head.number for head in merge.pulls]):
        for number in observation.numbers:
            note_merged(state, number, "PR_MERGED")
        return
    batch = state.batch_of(observation.numbers[0])
    assert batch
    merged = (*(state.half_merged.merged if state.half_merged else ()), *observation.numbers)
    rest = tuple(head.number for head in merge.following)
    has_passed = any(tree == observation.tree for _, tree in state.passed)
    state.half_merged = HalfMerged(observation.tree, merged, rest) if rest and not has_passed else None
    _record_merge(state, batch, len(observation.numbers))
    state.base = observation.commit
    state.base_tree = observation.tree
    state.base_read_at = state.now
    is_as_expected = observation.tree == merge.tree if merge.tree else observation.onto in (merge.base, None)
    if not is_as_expected and state.settings.reset_on_external_merge:
        reset(state, state.batches, "MERGE_QUEUE_RESET")


def _record_merge(state: QueueState, batch: Batch, count: int) -> None:
    """Takes the first `count` pull requests out of the batch as merged, and removes the batch once it is empty."""
    passing_build = passing_build_of(state, batch)
    assert passing_build and passing_build.build and batch.build
    for part in (*state.parents_of(passing_build), passing_build):
        part.landing = True
    merged = batch.pulls[:count]
    batch.pulls = batch.pulls[count:]
    batch.build.trees = batch.build.trees[count:]
    state.merging = None
    reason = "PR_MERGED" if passing_build is batch else "PR_MERGED_INTERMEDIATE_RESULTS_SKIPPED"
    for number in merged:
        detail = " ".join(filter(None, [passing_build.build.detail, reruns.remark_on_flakes(state.entries[number])]))
        if state.settings.has_retry_rules:
            flakes.count_outcome(state, has_failed=False)
        if check := state.entries[number].failed_check:
            flakes.count(state, check, flakes=1)
        finish(state, number, depart(state, number, reason))
        report_status(state, number, "merged", reason, detail)
    if not batch.pulls:
        close_build(state, batch, reason)
        state.batches.remove(batch)
        for other in state.stacked_on(batch):
            other.parents = tuple([parent for parent in other.parents if parent != batch.id])


def stop_untested_merges(state: QueueState) -> None:
    """Stops a half-merged batch if it is paused or blocked, and resets it if it has lost its passing build."""
    if any(batch.landing and (state.paused is not None or state.is_blocked(batch)) for batch in state.batches):
        stop_landing(state)
    if untested := [batch for batch in state.batches if batch.landing and not passing_build_of(state, batch)]:
        reset(state, untested, "MERGE_QUEUE_RESET")


def choose_merge(state: QueueState) -> None:
    """Sets `state.merging` to a batch that has no parents, has a passing build, and is neither paused nor blocked."""
    ready = [
        batch
        for batch in state.batches
        if not batch.parents and passing_build_of(state, batch) and state.paused is None and not state.is_blocked(batch)
    ]
    if not ready:
        state.merging = None
        return
    batch = min(ready, key=lambda batch: (not batch.landing, batch.id != state.merging))
    assert batch.build
    must_be_exact = state.settings.mode == "serial" and state.settings.reset_on_external_merge
    if must_be_exact and batch.build.trees[0] != state.base_tree:
        reset(state, [batch], "MERGE_QUEUE_RESET")
    else:
        state.merging = batch.id
