"""One step of the queue. The package's docstring has the contract."""

from collections.abc import Callable
from typing import Any, get_args

from pullwright.queue import batching, entries, merges
from pullwright.queue import observations as seen
from pullwright.queue.bisection import resolve_failures
from pullwright.queue.builds import on_build
from pullwright.queue.effects import QueueEffect, pending_effects
from pullwright.queue.state import QueueState
from pullwright.queue.timing import MAX_CLOCK_SKEW, turn_back, watch_deadlines
from pullwright.queue.transitions import dequeue, reset
from pullwright.queue.warnings import watch_warnings


def step(state: QueueState, observation: seen.Tick) -> tuple[QueueState, list[QueueEffect]]:
    """Leaves `state` as it was."""
    state = state.copy()
    advance(state, observation)
    return state, pending_effects(state)


def advance(state: QueueState, observation: seen.Tick) -> None:
    """`step` in place, for a caller that keeps no old states."""
    if observation.now < state.now - MAX_CLOCK_SKEW:
        turn_back(state, observation.now)
    state.now = max(state.now, observation.now)
    state.wake_at = None
    read_at = state.now if observation.read_at is None else observation.read_at
    read_at = state.now if read_at > state.now + MAX_CLOCK_SKEW else read_at
    for fact in observation.facts:
        _HANDLERS[type(fact)](state, fact, read_at)
    if state.batches:
        merges.stop_untested_merges(state)
        batching.let_unblocked_pass(state)
        resolve_failures(state)
        merges.choose_merge(state)
    if state.held:
        batching.release_held(state)
    if state.paused is not None:
        drafts = [b for b in state.batches if not (b.build and b.build.branch is None)]
        reset(state, drafts, "PR_CHECKS_STOPPED_BECAUSE_MERGE_QUEUE_PAUSE")
    elif state.base is not None:
        batching.start_parts(state)
        batching.form_batches(state)
    watch_deadlines(state)
    watch_warnings(state)


def _on_configured(state: QueueState, fact: seen.Configured, read_at: float) -> None:
    if fact.settings == state.settings:
        return
    state.settings = fact.settings
    state.passed = []
    state.durations = {name: times for name, times in state.durations.items() if name in fact.settings.queues}
    reset(state, state.batches, "CONFIGURATION_CHANGED")
    for number in state.waiting[:]:
        entries.drop_if_queue_is_missing(state, number)


def _on_base_deleted(state: QueueState, fact: seen.BaseDeleted, read_at: float) -> None:
    if read_at >= state.base_read_at:
        state.base = None
        state.base_tree = None
        state.base_read_at = read_at
        dequeue(state, list(state.entries), "BASE_BRANCH_MISSING", "the base branch no longer exists")


def _on_paused(state: QueueState, fact: seen.Paused, read_at: float) -> None:
    state.paused = fact.reason


def _on_removed(state: QueueState, fact: seen.Removed, read_at: float) -> None:
    state.to_remove.pop(fact.branch, None)


def _on_announced(state: QueueState, fact: seen.StatusReported, read_at: float) -> None:
    if (update := state.to_report.get(fact.number)) and update.serial == fact.serial:
        del state.to_report[fact.number]


_HANDLERS: dict[type, Callable[[QueueState, Any, float], None]] = {
    seen.Configured: _on_configured,
    seen.Base: merges.on_base,
    seen.BaseDeleted: _on_base_deleted,
    seen.Paused: _on_paused,
    seen.Eligible: entries.on_eligible,
    seen.Ineligible: entries.on_ineligible,
    seen.Dequeued: entries.on_dequeued,
    seen.Closed: entries.on_closed,
    seen.Merged: merges.on_merged,
    seen.Removed: _on_removed,
    seen.StatusReported: _on_announced,
    **dict.fromkeys(get_args(seen.BuildObservation), on_build),
}
