"""Keeps track of the checks that have failed on a batch, and of their re-runs. `evidence` decides what follows."""

from dataclasses import replace

from pullwright.model.text import listed, shorten
from pullwright.queue import flakes
from pullwright.queue.observations import Checked, RerunAsked, RerunPutOff, RerunRefused
from pullwright.queue.state import Batch, Build, CheckFailure, QueueState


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
            update(batch, name, replace(as_flake(state, name, failure), stage="passed"))
        elif name not in failed:
            update(batch, name, replace(failure, stage="running"))


def as_flake(state: QueueState, name: str, failure: CheckFailure) -> CheckFailure:
    """Counts the failed runs as flakes, each only once, and returns the failure with that noted."""
    if uncounted := len(failure.runs) - failure.counted:
        flakes.count(state, name, flakes=uncounted)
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


def remark_on_flakes(batch: Batch) -> str:
    """Returns a remark on the checks that failed before the batch merged, and had never been seen to flake."""
    names = [named(name) for name, failure in batch.failures.items() if not failure.was_known]
    if not names:
        return ""
    return f"{listed(names)} passed only on another run, and had not flaked before. This change may be the cause"
