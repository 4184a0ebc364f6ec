"""Three-valued logic: true, false, or unknown with a reason."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, NoReturn


@dataclass(frozen=True, slots=True)
class Unknown:
    """A fact or a verdict that could not be determined, with the reason. Using it as a bool raises TypeError."""

    reason: str
    computing: bool = False
    """Whether the forge is still working the value out, so that an evaluation in a few seconds may know it."""
    until: datetime | None = None
    """The time at which the value will be known, if there is one."""
    is_denied: bool = False
    """Whether the forge withholds the value from this token, or has no such thing. Waiting will not make it known."""

    def __bool__(self) -> NoReturn:
        raise TypeError("unknown is neither true nor false")


Truth = bool | Unknown


@dataclass(frozen=True, slots=True)
class Incomplete:
    """A list of which only a part is certain."""

    certain: tuple[Any, ...]
    why: Unknown
    possible: tuple[Any, ...] | None = None
    """The other items that may be in the list. None means that anything may be."""


class Verdict(NamedTuple):
    """The result of a condition: true, false or unknown, with the evidence for it."""

    truth: Truth
    evidence: str | None = None
    """The file, label or words that decided the condition."""


def negate(truth: Truth) -> Truth:
    return truth if isinstance(truth, Unknown) else not truth


def all_of(truths: Iterable[Truth]) -> Truth:
    """Three-valued `and`: False if any is false, otherwise the first unknown, otherwise True."""
    result: Truth = True
    for truth in truths:
        if truth is False:
            return False
        if result is True:
            result = truth
    return result


def any_of(truths: Iterable[Truth]) -> Truth:
    """Three-valued `or`: True if any is true, otherwise the first unknown, otherwise False."""
    result: Truth = False
    for truth in truths:
        if truth is True:
            return True
        if result is False:
            result = truth
    return result
