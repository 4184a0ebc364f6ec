"""How long CI takes, how long it may take, and when to look again."""

from collections.abc import Sequence
from math import ceil

from pullwright.queue.state import State

_DURATIONS_KEPT = 100
_RUNS_BEFORE_AUTO = 20
_AUTO_FACTOR = 1.5
_LEAST_AUTO_MARGIN = 600.0
_SECONDS_BETWEEN_OVERDUE_LOOKS = 60.0


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[max(0, ceil(share * len(ordered)) - 1)]


def note_duration(state: State, queue: str, seconds: float) -> None:
    state.durations[queue] = (*state.durations.get(queue, ())[1 - _DURATIONS_KEPT :], seconds)


def usual_duration(state: State, queue: str) -> float | None:
    durations = state.durations.get(queue)
    return percentile(sorted(durations), 0.5) if durations else None


def timeout_of(state: State, queue: str) -> float | None:
    timeout = state.settings.queues[queue].timeout
    if timeout != "auto":
        return timeout
    durations = state.durations.get(queue, ())
    if len(durations) < _RUNS_BEFORE_AUTO:
        return None
    slow = percentile(sorted(durations), 0.95)
    return max(slow * _AUTO_FACTOR, slow + _LEAST_AUTO_MARGIN)


def wake_by(state: State, time: float) -> None:
    if state.wake_at is None or time < state.wake_at:
        state.wake_at = time


def watch_deadlines(state: State) -> None:
    for batch in state.batches:
        attempt = batch.attempt
        if attempt and attempt.deadline is not None and not attempt.failure and attempt.verdict != "passed":
            is_overdue = attempt.deadline <= state.now
            wake_by(state, state.now + _SECONDS_BETWEEN_OVERDUE_LOOKS if is_overdue else attempt.deadline)


def spoken(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if minutes < 120:
        return f"{minutes} min"
    return f"{round(seconds / 3600, 1):g} h" if minutes < 48 * 60 else f"{seconds / 86400:.1f} days"
