"""The kinds of work, and the key under which each runs one job at a time."""

from pullwright.rules.memory import fingerprint
from pullwright.store.wakes import Key

INSTALLATIONS = Key("", "installations")
REDELIVERY = Key("", "redelivery")
PRUNING = Key("", "pruning")
WISH, BASE = "wish", "base"
"""Causes of a queue's job. Any other is an attempt's id."""


BY_PERSON = "by:"


def by(login: str) -> str:
    """The cause of a pull request's job that this person's event set off."""
    return BY_PERSON + fingerprint(login)


def pull(repository: str, number: int) -> Key:
    return Key(repository, "pull", str(number))


def base(repository: str, branch: str) -> Key:
    """Compares the open pull requests with a branch that has moved."""
    return Key(repository, "base", branch)


def rules(repository: str) -> Key:
    """Reads the rule file again."""
    return Key(repository, "rules")


def sweep(repository: str) -> Key:
    return Key(repository, "sweep")


def queue(repository: str, base: str) -> Key:
    """The one writer of a base branch's queue."""
    return Key(repository, "queue", base)


def freezes(repository: str) -> Key:
    """Has every open pull request looked at when a freeze starts or ends."""
    return Key(repository, "freezes")
