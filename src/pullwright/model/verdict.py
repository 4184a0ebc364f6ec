"""Three-valued logic: true, false, or unknown with a reason."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, NoReturn


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands for a fact or a verdict that nobody can tell."""

    reason: str
    computing: bool = False
    """The forge is still working it out, so another look in a few seconds may know."""
    until: datetime | None = None
    """It will be known at this time."""

    def __bool__(self) -> NoReturn:
        raise TypeError("unknown is neither true nor false")


Truth = bool | Unknown


@dataclass(frozen=True, slots=True)
class Incomplete:
    """A list of which only a part is certain."""

    certain: tuple[Any, ...]
    why: Unknown
    possible: tuple[Any, ...] | None = None
    """What else may be in the list. None: anything."""


class Verdict(NamedTuple):
    truth: Truth
    evidence: str | None = None
    """The file, label or words that decided it."""


def negate(truth: Truth) -> Truth:
    return truth if isinstance(truth, Unknown) else not truth


def all_of(truths: Iterable[Truth]) -> Truth:
    result: Truth = True
    for truth in truths:
        if truth is False:
            return False
        if result is True:
            result = truth
    return result


def any_of(truths: Iterable[Truth]) -> Truth:
    result: Truth = False
    for truth in truths:
        if truth is True:
            return True
        if result is False:
            result = truth
    return result
