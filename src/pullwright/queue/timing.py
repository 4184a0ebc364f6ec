"""How long CI takes, how long it may take, and when to look again."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from pullwright.queue.state import State

MAX_CLOCK_SKEW = 60.0
"""Seconds by which a clock may go back, or the nodes' clocks differ, before stored times are corrected."""
MAX_FIRST_RUN_HOURS = 6
"""Hours for which `checks_timeout: auto` waits for a queue's checks, until it has seen 20 runs."""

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
        return max(MAX_FIRST_RUN_HOURS * 3600, max(durations, default=0) * _AUTO_FACTOR)
    slow = percentile(sorted(durations), 0.95)
    return max(slow * _AUTO_FACTOR, slow + _LEAST_AUTO_MARGIN)


def wake_by(state: State, time: float) -> None:
    if state.wake_at is None or time < state.wake_at:
        state.wake_at = time


def watch_deadlines(state: State) -> None:
    for batch in state.batches:
        attempt = batch.attempt
        if attempt and attempt.stage == "checking" and attempt.waiting_since is None:
            # A state of version 1 need not have these times.
            attempt.waiting_since, timeout = attempt.started_at or state.now, timeout_of(state, batch.queue)
            attempt.deadline = attempt.deadline or (None if timeout is None else state.now + timeout)
        if attempt and attempt.deadline is not None and not attempt.failure and attempt.verdict != "passed":
            is_overdue = attempt.deadline <= state.now
            wake_by(state, state.now + _SECONDS_BETWEEN_OVERDUE_LOOKS if is_overdue else attempt.deadline)


def turn_back(state: State, now: float) -> None:
    """The clock was fast, and has been corrected. No stored time may stay ahead of it, or all news would seem old."""
    long_ago = now - MAX_CLOCK_SKEW
    state.now, state.base_read_at = now, min(state.base_read_at, long_ago)
    for number, entry in state.entries.items():
        state.entries[number] = replace(
            entry, queued_at=min(entry.queued_at, now), read_at=min(entry.read_at, long_ago)
        )
    for departures in (state.dequeued, state.finished):
        departures |= {number: replace(left, at=min(left.at, long_ago)) for number, left in departures.items()}
    for attempt in (batch.attempt for batch in state.batches if batch.attempt):
        ahead = max(0.0, (attempt.waiting_since or now) - now)
        attempt.read_at = min(attempt.read_at, long_ago)
        attempt.deadline = attempt.deadline and attempt.deadline - ahead
        attempt.waiting_since = attempt.waiting_since and min(attempt.waiting_since, now)
        attempt.started_at = attempt.started_at and min(attempt.started_at, now)
        attempt.idle_since = attempt.idle_since and min(attempt.idle_since, now)


def spoken(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if minutes < 120:
        return f"{minutes} min"
    return f"{round(seconds / 3600, 1):g} h" if minutes < 48 * 60 else f"{seconds / 86400:.1f} days"
