"""The keys of the queue's jobs."""

from pullwright.store.wakes import Key

WISH, BASE = "wish", "base"
"""Causes of a queue's job. Any other is an attempt's id."""


def queue(repository: str, base: str) -> Key:
    """The one writer of a base branch's queue."""
    return Key(repository, "queue", base)


def freezes(repository: str) -> Key:
    """Has every open pull request looked at when a freeze starts or ends."""
    return Key(repository, "freezes")
