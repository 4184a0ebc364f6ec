"""One step of the queue. The package's docstring has the contract."""

from collections.abc import Callable
from typing import Any, get_args

from pullwright.queue import batching, landing, pulls
from pullwright.queue import observations as seen
from pullwright.queue.attempts import on_attempt
from pullwright.queue.effects import Effect, owed
from pullwright.queue.failures import resolve_failures
from pullwright.queue.moves import dequeue, void
from pullwright.queue.state import State
from pullwright.queue.timing import MAX_CLOCK_SKEW, turn_back, watch_deadlines
from pullwright.queue.warnings import watch_warnings


def step(state: State, observation: seen.Observation) -> tuple[State, list[Effect]]:
    """Leaves `state` as it was."""
    state = state.copy()
    advance(state, observation)
    return state, owed(state)


def advance(state: State, observation: seen.Observation) -> None:
    """`step` in place, for a caller that keeps no old states."""
    if observation.now < state.now - MAX_CLOCK_SKEW:
        turn_back(state, observation.now)
    state.now, state.wake_at = max(state.now, observation.now), None
    read_at = state.now if observation.read_at is None else observation.read_at
    read_at = state.now if read_at > state.now + MAX_CLOCK_SKEW else read_at
    for fact in observation.facts:
        _HANDLERS[type(fact)](state, fact, read_at)
    if state.batches:
        landing.stop_unproven_landings(state)
        batching.let_unblocked_pass(state)
        resolve_failures(state)
        landing.choose_merge(state)
    if state.held:
        batching.release_held(state)
    if state.paused is not None:
        drafts = [b for b in state.batches if not (b.attempt and b.attempt.branch is None)]
        void(state, drafts, "PR_CHECKS_STOPPED_BECAUSE_MERGE_QUEUE_PAUSE")
    elif state.base is not None:
        batching.start_parts(state)
        batching.form_batches(state)
    watch_deadlines(state)
    watch_warnings(state)


def _on_configured(state: State, fact: seen.Configured, read_at: float) -> None:
    if fact.settings == state.settings:
        return
    state.settings, state.passed = fact.settings, []
    state.durations = {name: times for name, times in state.durations.items() if name in fact.settings.queues}
    void(state, state.batches, "CONFIGURATION_CHANGED")
    for number in state.waiting[:]:
        pulls.drop_if_queue_is_missing(state, number)


def _on_base_deleted(state: State, fact: seen.BaseDeleted, read_at: float) -> None:
    if read_at >= state.base_read_at:
        state.base, state.base_tree, state.base_read_at = None, None, read_at
        dequeue(state, list(state.entries), "BASE_BRANCH_MISSING", "the base branch no longer exists")


def _on_paused(state: State, fact: seen.Paused, read_at: float) -> None:
    state.paused = fact.reason


def _on_removed(state: State, fact: seen.Removed, read_at: float) -> None:
    state.to_remove.pop(fact.branch, None)


def _on_announced(state: State, fact: seen.Announced, read_at: float) -> None:
    if (notice := state.to_announce.get(fact.number)) and notice.serial == fact.serial:
        del state.to_announce[fact.number]


_HANDLERS: dict[type, Callable[[State, Any, float], None]] = {
    seen.Configured: _on_configured,
    seen.Base: landing.on_base,
    seen.BaseDeleted: _on_base_deleted,
    seen.Paused: _on_paused,
    seen.Wanted: pulls.on_wanted,
    seen.Withdrawn: pulls.on_withdrawn,
    seen.Dequeued: pulls.on_dequeued,
    seen.Closed: pulls.on_closed,
    seen.Merged: landing.on_merged,
    seen.Removed: _on_removed,
    seen.Announced: _on_announced,
    **dict.fromkeys(get_args(seen.AttemptFact), on_attempt),
}
