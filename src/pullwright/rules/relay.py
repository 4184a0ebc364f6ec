"""The relay: a workflow that does nothing but end, so that `workflow_run` starts the one that may write."""

from collections.abc import Iterable

from pullwright.model.pull import CheckRun

RELAY = "Pullwright relay"
"""The name of the relay's workflow, and of its one job."""
REVIEW_RELAY = "Review relay"
"""The name of a relay that passes on only reviews, with a job called `relay`."""

_ACTIONS_APP = "github-actions"
_JOBS = {(RELAY, RELAY), (REVIEW_RELAY, "relay")}
_EVENTS = ("pull_request", "pull_request_review")
_NOT_STARTED = CheckRun(RELAY, "pending", -1, _ACTIONS_APP)


def relay_runs(runs: Iterable[CheckRun]) -> set[CheckRun]:
    """Returns the relay's runs, which are not CI.

    The result always has a run of the relay's name, so that the relay is not expected on a head where it has not run.
    """
    return {_NOT_STARTED, *filter(_is_of_relay, runs)}


def _is_of_relay(run: CheckRun) -> bool:
    if run.app != _ACTIONS_APP:
        return False
    if run.workflow_name is None:
        # The token may not read workflows. The job's name alone is not enough to overlook a failure.
        return run.name == RELAY and run.state in ("pending", "success", "skipped")
    # For these events the workflow's file comes from the pull request. Whoever could give a CI job and its workflow
    # these names could as well delete the job, so passing it off as the relay gains nothing.
    return (run.workflow_name, run.name) in _JOBS and run.event in _EVENTS
