"""What the queue has learnt of each check, and how likely that makes it that a failure is a flake."""

from dataclasses import replace

from pullwright.queue.state import CheckRecord, QueueState

MAX_CHECKS_REMEMBERED = 1000
"""Checks for which a queue keeps its counts. The one that has gone longest without a run is forgotten first."""

_HALVED_AT_RUNS = 4000
_REAL_FAILURES_WITHOUT_A_FLAKE = 10
_OUTCOMES_KEPT = 200
# Before any evidence, a check is taken to flake in one run of 20, and to find a real fault in one of 100.
_PRIOR = CheckRecord(passes=10, flakes=0.5, real_failures=0.1)


def count(state: QueueState, check: str, passes: int = 0, flakes: int = 0, real_failures: int = 0) -> None:
    """Adds to a check's counts. They are halved now and then, so that old runs count for less."""
    old = state.check_records.pop(check, CheckRecord())
    record = CheckRecord(old.passes + passes, old.flakes + flakes, old.real_failures + real_failures)
    if record.passes >= _HALVED_AT_RUNS:
        record = replace(
            record, passes=record.passes / 2, flakes=record.flakes / 2, real_failures=record.real_failures / 2
        )
    state.check_records[check] = record
    if len(state.check_records) > MAX_CHECKS_REMEMBERED:
        del state.check_records[next(iter(state.check_records))]


def is_known_to_flake(state: QueueState, check: str) -> bool:
    return state.check_records.get(check, CheckRecord()).flakes > 0


def never_flakes(state: QueueState, check: str) -> bool:
    """Whether the check has failed often enough, and always with good cause, for its next failure to be believed."""
    record = state.check_records.get(check, CheckRecord())
    return not record.flakes and record.real_failures >= _REAL_FAILURES_WITHOUT_A_FLAKE


def chance_of_flake(state: QueueState, check: str, failures: int, pulls: int) -> float:
    """Returns the chance that all these failures in a row are flakes, and that none of the pull requests is broken."""
    record = state.check_records.get(check, CheckRecord())
    passes = record.passes + _PRIOR.passes
    by_chance = min(1.0, (record.flakes + _PRIOR.flakes) / passes) ** failures
    with_cause = pulls * (record.real_failures + _PRIOR.real_failures) / passes
    return by_chance / (by_chance + with_cause)


def count_outcome(state: QueueState, has_failed: bool) -> None:
    """Records that a pull request was merged, or dequeued for a failed check."""
    state.outcomes = (*state.outcomes[1 - _OUTCOMES_KEPT :], has_failed)


def failure_rate(state: QueueState) -> float:
    """Returns the share of recent pull requests that were broken. Before any evidence, that is one in 20."""
    return (sum(state.outcomes) + 1) / (len(state.outcomes) + 20)
