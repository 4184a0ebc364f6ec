"""The kinds of work, and the key under which each runs one job at a time."""

from pullwright.rules.markers import fingerprint
from pullwright.store.jobs import JobKey

INSTALLATIONS = JobKey("", "installations")
REDELIVERY = JobKey("", "redelivery")
PRUNING = JobKey("", "pruning")
INTENT = "wish"
BASE = "base"
"""Causes of a queue's job. Any other is an attempt's id."""


BY_PERSON = "by:"


def by(login: str) -> str:
    """The cause of a pull request's job that this person's event set off."""
    return BY_PERSON + fingerprint(login)


def pull(repository: str, number: int) -> JobKey:
    return JobKey(repository, "pull", str(number))


def base(repository: str, branch: str) -> JobKey:
    """Compares the open pull requests with a branch that has moved."""
    return JobKey(repository, "base", branch)


def rules(repository: str) -> JobKey:
    """Reads the rule file again."""
    return JobKey(repository, "rules")


def sweep(repository: str) -> JobKey:
    return JobKey(repository, "sweep")


def queue(repository: str, base: str) -> JobKey:
    """The one writer of a base branch's queue."""
    return JobKey(repository, "queue", base)


def freezes(repository: str) -> JobKey:
    """Has every open pull request looked at when a freeze starts or ends."""
    return JobKey(repository, "freezes")
