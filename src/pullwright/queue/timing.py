"""The queue's handling of time: how long builds take, when they time out, and when the next step is due."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from pullwright.queue.state import QueueState

MAX_CLOCK_SKEW = 60.0
"""Seconds by which a clock may go back, or the nodes' clocks differ, before stored times are corrected."""
MAX_FIRST_RUN_HOURS = 6
"""Hours for which `checks_timeout: auto` waits for a queue's checks, until it has seen 20 runs."""

_DURATIONS_KEPT = 100
_RUNS_BEFORE_AUTO = 20
_AUTO_FACTOR = 1.5
_LEAST_AUTO_MARGIN = 600.0
_OVERDUE_POLL_SECONDS = 60.0


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[max(0, ceil(share * len(ordered)) - 1)]


def note_duration(state: QueueState, queue: str, seconds: float) -> None:
    state.durations[queue] = (*state.durations.get(queue, ())[1 - _DURATIONS_KEPT :], seconds)


def usual_duration(state: QueueState, queue: str) -> float | None:
    """Returns the median seconds of a queue's latest builds, or None before the first."""
    durations = state.durations.get(queue)
    return percentile(sorted(durations), 0.5) if durations else None


def timeout_of(state: QueueState, queue: str) -> float | None:
    """Returns the seconds that a build may take, or None for no limit. `auto` follows the latest builds' times."""
    timeout = state.settings.queues[queue].timeout
    if timeout != "auto":
        return timeout
    durations = state.durations.get(queue, ())
    if len(durations) < _RUNS_BEFORE_AUTO:
        return max(MAX_FIRST_RUN_HOURS * 3600, max(durations, default=0) * _AUTO_FACTOR)
    slow = percentile(sorted(durations), 0.95)
    return max(slow * _AUTO_FACTOR, slow + _LEAST_AUTO_MARGIN)


def wake_by(state: QueueState, time: float) -> None:
    """Asks for the next step to happen no later than `time`."""
    if state.wake_at is None or time < state.wake_at:
        state.wake_at = time


def watch_deadlines(state: QueueState) -> None:
    """Asks for a step at each running build's deadline, and at intervals once it is overdue."""
    for batch in state.batches:
        build = batch.build
        if build and build.stage == "checking" and build.waiting_since is None:
            # A state of version 1 need not have these times.
            build.waiting_since = build.started_at or state.now
            timeout = timeout_of(state, batch.queue)
            build.deadline = build.deadline or (None if timeout is None else state.now + timeout)
        if build and build.deadline is not None and not build.failure and build.verdict != "passed":
            is_overdue = build.deadline <= state.now
            wake_by(state, state.now + _OVERDUE_POLL_SECONDS if is_overdue else build.deadline)


def turn_back(state: QueueState, now: float) -> None:
    """Moves the stored times back after a fast clock was corrected. Otherwise every new observation would seem old."""
    long_ago = now - MAX_CLOCK_SKEW
    state.now = now
    state.base_read_at = min(state.base_read_at, long_ago)
    for number, entry in state.entries.items():
        state.entries[number] = replace(
            entry, queued_at=min(entry.queued_at, now), read_at=min(entry.read_at, long_ago)
        )
    for departures in (state.dequeued, state.finished):
        departures |= {number: replace(old, at=min(old.at, long_ago)) for number, old in departures.items()}
    for build in (batch.build for batch in state.batches if batch.build):
        ahead = max(0.0, (build.waiting_since or now) - now)
        build.read_at = min(build.read_at, long_ago)
        build.deadline = build.deadline and build.deadline - ahead
        build.waiting_since = build.waiting_since and min(build.waiting_since, now)
        build.started_at = build.started_at and min(build.started_at, now)
        build.idle_since = build.idle_since and min(build.idle_since, now)


def format_duration(seconds: float) -> str:
    """Returns a duration as short text, such as `45 s`, `12 min` or `2.5 h`."""
    minutes = round(seconds / 60)
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if minutes < 120:
        return f"{minutes} min"
    return f"{round(seconds / 3600, 1):g} h" if minutes < 48 * 60 else f"{seconds / 86400:.1f} days"
