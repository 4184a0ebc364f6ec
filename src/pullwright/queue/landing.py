"""Merging what has passed, and following the base branch."""

from pullwright.queue.effects import owed_merge, proof_of
from pullwright.queue.moves import announce, close_attempt, depart, finish, stop_landing, void
from pullwright.queue.observations import Base, Merged
from pullwright.queue.pulls import note_merged
from pullwright.queue.state import Batch, HalfMerged, State


def on_base(state: State, fact: Base, read_at: float) -> None:
    if read_at < state.base_read_at:
        return
    if fact.commit != state.base and not fact.stopped_merge:
        merge = owed_merge(state)
        if merge and merge.tree in (fact.tree, None):
            return  # It may be our own merge, whose answer is still to come.
    if fact.tree != state.base_tree and state.settings.reset_on_external_merge:
        void(state, state.batches, "MERGE_QUEUE_RESET")
    state.base, state.base_tree, state.base_read_at = fact.commit, fact.tree, read_at
    if state.half_merged and state.half_merged.tree != fact.tree:
        state.half_merged = None


def on_merged(state: State, fact: Merged, read_at: float) -> None:
    merge = owed_merge(state)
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
    state.base, state.base_tree, state.base_read_at = fact.commit, fact.tree, state.now
    is_as_expected = fact.tree == merge.tree if merge.tree else fact.onto in (merge.base, None)
    if not is_as_expected and state.settings.reset_on_external_merge:
        void(state, state.batches, "MERGE_QUEUE_RESET")


def _advance(state: State, batch: Batch, count: int) -> None:
    proof = proof_of(state, batch)
    assert proof and proof.attempt and batch.attempt
    for part in (*state.parents_of(proof), proof):
        part.landing = True
    merged, batch.pulls = batch.pulls[:count], batch.pulls[count:]
    batch.attempt.trees, state.merging = batch.attempt.trees[count:], None
    reason = "PR_MERGED" if proof is batch else "PR_MERGED_INTERMEDIATE_RESULTS_SKIPPED"
    for number in merged:
        finish(state, number, depart(state, number, reason))
        announce(state, number, "merged", reason, proof.attempt.detail)
    if not batch.pulls:
        close_attempt(state, batch, reason)
        state.batches.remove(batch)
        for other in state.stacked_on(batch):
            other.parents = tuple([parent for parent in other.parents if parent != batch.id])


def stop_unproven_landings(state: State) -> None:
    """A half-merged batch stops for a hold as any other does, and is tested again if it has lost its pass."""
    if any(batch.landing and (state.paused is not None or state.is_blocked(batch)) for batch in state.batches):
        stop_landing(state)
    if unproven := [batch for batch in state.batches if batch.landing and not proof_of(state, batch)]:
        void(state, unproven, "MERGE_QUEUE_RESET")


def choose_merge(state: State) -> None:
    ready = [
        batch
        for batch in state.batches
        if not batch.parents and proof_of(state, batch) and state.paused is None and not state.is_blocked(batch)
    ]
    if not ready:
        state.merging = None
        return
    batch = min(ready, key=lambda batch: (not batch.landing, batch.id != state.merging))
    assert batch.attempt
    must_be_exact = state.settings.mode == "serial" and state.settings.reset_on_external_merge
    if must_be_exact and batch.attempt.trees[0] != state.base_tree:
        void(state, [batch], "MERGE_QUEUE_RESET")
    else:
        state.merging = batch.id
