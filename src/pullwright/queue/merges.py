"""Merging what has passed, and following the base branch."""

from pullwright.queue.effects import passing_build_of, pending_merge
from pullwright.queue.entries import note_merged
from pullwright.queue.observations import Base, Merged
from pullwright.queue.state import Batch, HalfMerged, QueueState
from pullwright.queue.transitions import close_build, depart, finish, report_status, reset, stop_landing


def on_base(state: QueueState, fact: Base, read_at: float) -> None:
    if read_at < state.base_read_at:
        return
    if fact.commit != state.base and not fact.stopped_merge:
        merge = pending_merge(state)
        if merge and merge.tree in (fact.tree, None):
            return  # It may be our own merge, whose answer is still to come.
    if fact.tree != state.base_tree and state.settings.reset_on_external_merge:
        reset(state, state.batches, "MERGE_QUEUE_RESET")
    state.base = fact.commit
    state.base_tree = fact.tree
    state.base_read_at = read_at
    if state.half_merged and state.half_merged.tree != fact.tree:
        state.half_merged = None


def on_merged(state: QueueState, fact: Merged, read_at: float) -> None:
    merge = pending_merge(state)
    if merge is None or fact.numbers != tuple([head.number for head in merge.pulls]):
        for number in fact.numbers:
            note_merged(state, number, "PR_MERGED")
        return
    batch = state.batch_of(fact.numbers[0])
    assert batch
    merged = (*(state.half_merged.merged if state.half_merged else ()), *fact.numbers)
    rest = tuple(head.number for head in merge.following)
    has_passed = any(tree == fact.tree for _, tree in state.passed)
    state.half_merged = HalfMerged(fact.tree, merged, rest) if rest and not has_passed else None
    _advance(state, batch, len(fact.numbers))
    state.base = fact.commit
    state.base_tree = fact.tree
    state.base_read_at = state.now
    is_as_expected = fact.tree == merge.tree if merge.tree else fact.onto in (merge.base, None)
    if not is_as_expected and state.settings.reset_on_external_merge:
        reset(state, state.batches, "MERGE_QUEUE_RESET")


def _advance(state: QueueState, batch: Batch, count: int) -> None:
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
        finish(state, number, depart(state, number, reason))
        report_status(state, number, "merged", reason, passing_build.build.detail)
    if not batch.pulls:
        close_build(state, batch, reason)
        state.batches.remove(batch)
        for other in state.stacked_on(batch):
            other.parents = tuple([parent for parent in other.parents if parent != batch.id])


def stop_untested_merges(state: QueueState) -> None:
    """A half-merged batch stops for a hold as any other does, and is tested again if it has lost its pass."""
    if any(batch.landing and (state.paused is not None or state.is_blocked(batch)) for batch in state.batches):
        stop_landing(state)
    if unproven := [batch for batch in state.batches if batch.landing and not passing_build_of(state, batch)]:
        reset(state, unproven, "MERGE_QUEUE_RESET")


def choose_merge(state: QueueState) -> None:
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
