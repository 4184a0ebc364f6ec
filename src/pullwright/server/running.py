"""The job that this thread runs, for the hooks that the forge and the engine call back."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from pullwright.rules.plan import Plan


class Fenced(Exception):
    """Another node may have taken this job over, so it must not write."""


@dataclass
class Running:
    repository: str = ""
    holds_job: Callable[[], bool] = lambda: True
    plan: Plan | None = None
    """That of the latest look."""
    met_outage: bool = False


RUNNING: ContextVar[Running] = ContextVar("running")


def running() -> Running:
    return RUNNING.get(None) or Running()
