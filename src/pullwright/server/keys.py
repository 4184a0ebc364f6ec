"""The kinds of work, and the key under which each runs one job at a time."""

from pullwright.store.wakes import Key

INSTALLATIONS = Key("", "installations")
REDELIVERY = Key("", "redelivery")
PRUNING = Key("", "pruning")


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
