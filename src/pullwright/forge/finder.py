"""Finds the few pull requests that a CI job has to look at, on a forge that limits how much a token may read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import ClassVar, NamedTuple

from pullwright.forge.events import Head
from pullwright.forge.interface import Forge
from pullwright.forge.kinds import DEFAULT_KIND, load_module
from pullwright.model.outline import Outline


class Candidate(NamedTuple):
    """A pull request, open or not, that an event may be about."""

    number: int
    is_open: bool
    head_sha: str
    branch: str
    owner: str | None
    """The owner of the repository that has the branch."""
    merge_commit: str | None
    updated_at: datetime | None


class Finder(ABC):
    """Looks for one repository's pull requests. Only `outlines` takes more requests where more are open."""

    batch: ClassVar[int]
    """The number of pull requests that `without_summary` takes at once."""

    @abstractmethod
    def candidates(self, head: Head) -> list[Candidate]:
        """Returns, in one request, the pull requests that are likeliest to have this head."""

    @abstractmethod
    def containing(self, commit: str, most: int) -> list[int]:
        """Returns the open pull requests that the forge's search finds for a commit. It may lag behind a push."""

    @abstractmethod
    def outlines(self, base: str | None, with_conflict: bool, with_body: bool) -> Iterator[Outline]:
        """Yields the open pull requests, or those into `base`, most recently updated first."""

    @abstractmethod
    def without_summary(self, numbers: Sequence[int]) -> list[int]:
        """Returns those of these pull requests whose head has no Summary."""

    @abstractmethod
    def is_short_of_quota(self) -> bool:
        """Whether so little of the rate limit is left that work which can wait should leave it to events."""


def finder_of(forge: Forge) -> Finder | None:
    """Returns the forge's finder. None if it has no `finder.py`, since listing everything there costs only time."""
    kind = forge.address.kind or DEFAULT_KIND
    try:
        module = load_module(kind, "finder")
    except ModuleNotFoundError as error:
        if error.name != f"pullwright.forge.{kind}.finder":
            raise
        return None
    finder: Finder = module.FINDER(forge)
    return finder
