"""Keeps track of the checks that have failed on a batch, and of their re-runs. `evidence` decides what follows."""

from dataclasses import replace

from pullwright.model.text import listed, shorten
from pullwright.queue import flakes
from pullwright.queue.observations import Checked, RerunAsked, RerunPutOff, RerunRefused
from pullwright.queue.state import Batch, Build, CheckFailure, QueueEntry, QueueState
from pullwright.queue.transitions import report_status

MAX_DEPENDENT_JOB_SECONDS = 120
"""Seconds after a passing re-run in which the jobs that depend on it may still show as skipped or cancelled."""


def note_results(state: QueueState, batch: Batch, build: Build, observation: Checked) -> None:
    """Records which checks have passed and failed on a build, and learns from that."""
    if observation.verdict == "unknown":
        return
    for name in observation.passed:
        if name not in build.passed_checks:
            flakes.count(state, name, passes=1)
    build.passed_checks = observation.passed
    failed = {check.name: check for check in observation.failed}
    for name, check in failed.items():
        failure = batch.failures.get(name) or CheckFailure(check, was_known=flakes.is_known_to_flake(state, name))
        # Gitea numbers the statuses of each commit from 1.
        run = f"{observation.commit} {check.run}"
        is_new = run not in failure.runs
        stage = failure.stage if failure.stage in ("asking", "asked") and not is_new else "failed"
        runs = (*failure.runs, run) if is_new else failure.runs
        update(batch, name, replace(failure, latest=check, runs=runs, stage=stage))
    for name, failure in batch.failures.items():
        if name in observation.passed and name not in failed:
            if failure.stage != "passed":
                update(batch, name, replace(as_flake(state, batch, failure), stage="passed", passed_at=state.now))
                report_progress(state, batch)
        elif name not in failed:
            update(batch, name, replace(failure, stage="running"))


def is_too_early(batch: Batch, observation: Checked, read_at: float) -> bool:
    """Whether a re-run may still change a verdict that is no pass. A failed job skips or cancels those around it."""
    if observation.failed or (batch.open_failures and observation.is_running):
        return True
    return any(
        each.passed_at and read_at < each.passed_at + MAX_DEPENDENT_JOB_SECONDS for each in batch.failures.values()
    )


def report_progress(state: QueueState, batch: Batch) -> None:
    """Tells the batch's pull requests which checks are being run again, and which have passed since."""
    assert batch.build
    parts = []
    for name, failure in batch.failures.items():
        what = f"{named(name)} {'was cancelled' if failure.latest.is_cancelled else 'failed'}"
        if failure.stage == "passed":
            parts.append(f"{what}, and has passed since")
        elif len(failure.runs) <= failure.latest.max_retries:
            parts.append(f"{what}, and is being run again ({len(failure.runs)} of {failure.latest.max_retries})")
    for number in batch.pulls:
        report_status(state, number, "checking", "CHECKS_RETRIED", "; ".join(parts), batch.build.draft)


def as_flake(state: QueueState, batch: Batch, failure: CheckFailure) -> CheckFailure:
    """Counts the failed runs as flakes, each only once, and returns the failure with that noted."""
    name = failure.latest.name
    if (uncounted := len(failure.runs) - failure.counted) and not failure.latest.is_cancelled:
        flakes.count(state, name, flakes=uncounted)
        for entry in [] if failure.was_known else [state.entries[number] for number in batch.pulls]:
            state.entries[entry.pull.number] = replace(entry, new_flakes=tuple(sorted({*entry.new_flakes, name})))
    return replace(failure, counted=len(failure.runs))


def update(batch: Batch, name: str, failure: CheckFailure) -> None:
    batch.failures = {**batch.failures, name: failure}


def on_answer(state: QueueState, batch: Batch, answer: RerunAsked | RerunPutOff | RerunRefused) -> None:
    """Applies the answer to a `Rerun`."""
    failure = batch.failures.get(answer.check)
    if failure is None or failure.stage != "asking":
        return
    if isinstance(answer, RerunAsked):
        update(batch, answer.check, replace(failure, stage="asked", asked_at=state.now))
    elif isinstance(answer, RerunPutOff):
        update(
            batch, answer.check, replace(failure, stage="failed", latest=replace(failure.latest, can_rerun_now=False))
        )
    else:
        update(batch, answer.check, replace(failure, stage="failed", refusal=answer.detail))


def named(check: str) -> str:
    """Returns a check's name for the detail of a status."""
    return f"`{shorten(check).replace('`', ' ')}`"


def remark_on_flakes(entry: QueueEntry) -> str:
    """Returns a remark on the checks that failed with this pull request, and had never been seen to flake before."""
    if not entry.new_flakes:
        return ""
    names = listed(map(named, entry.new_flakes))
    return f"{names} failed before it passed, and had not flaked before. This change may be the cause"
