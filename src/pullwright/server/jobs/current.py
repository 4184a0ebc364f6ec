"""The job that this thread runs. Jobs share HTTP clients, whose hooks learn here whom to charge or to stop."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


class JobTakenOver(Exception):
    """Another node may have taken this job over, so it must not write."""


class OverRateShare(Exception):
    """The job is for a pull request or a person that has had its share of a rate limit, so it waits."""


@dataclass
class CurrentJob:
    """What the hooks of the HTTP client need to know of the job that makes a request."""

    repository: str = ""
    holds_job: Callable[[], bool] = lambda: True
    holder: str = ""
    """The id of this run of the job, under which it locks a base branch to merge. See `store.merges`."""
    users: tuple[str, ...] = ()
    """The pull request and the people whom its requests are charged to."""
    met_outage: bool = False


CURRENT_JOB: ContextVar[CurrentJob] = ContextVar("running")


def current_job() -> CurrentJob:
    return CURRENT_JOB.get(None) or CurrentJob()
