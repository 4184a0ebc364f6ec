"""The job that this thread runs, for the hooks that the forge and the engine call back."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from pullwright.rules.plan import Plan


class Fenced(Exception):
    """Another node may have taken this job over, so it must not write."""


class OverShare(Exception):
    """The job is for a pull request or a person that has had its share of a rate limit, so it waits."""


@dataclass
class Running:
    repository: str = ""
    holds_job: Callable[[], bool] = lambda: True
    holder: str = ""
    """This run of the job. See `store.merges`."""
    users: tuple[str, ...] = ()
    """The pull request and the people whom its requests are charged to."""
    plan: Plan | None = None
    """That of the latest look."""
    met_outage: bool = False


RUNNING: ContextVar[Running] = ContextVar("running")


def running() -> Running:
    return RUNNING.get(None) or Running()
