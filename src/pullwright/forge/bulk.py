"""The interface for reading many pull requests at once, to find out cheaply which of them need an evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import ClassVar, NamedTuple


class ListedPull(NamedTuple):
    """The little that a listing shows of a pull request: enough to notice that it has changed."""

    number: int
    is_open: bool
    head_sha: str
    base: str
    base_tip: str | None
    updated_at: datetime
    detail: object = None
    """A value that differs after a change which does not show in `updated_at`, such as a new status."""


class MergeabilityRequest(NamedTuple):
    """A request to compare one pull request with its base. `conflict` and `behind` select what to find out."""

    number: int
    head_sha: str
    conflict: bool
    behind: bool


class Mergeability(NamedTuple):
    """Whether a pull request conflicts with its base, and by how many commits it is behind.

    A field is None if it was not requested, or if the forge is still working it out.
    """

    conflict: bool | None = None
    behind: int | None = None


class BulkReader(ABC):
    """Lists a repository's pull requests and compares them with their base, in few requests."""

    batch: ClassVar[int]
    """The number of requests that `mergeability` takes at once."""

    @abstractmethod
    def open_pulls(self, with_checks: bool) -> Iterator[ListedPull]:
        """Yields the open pull requests, oldest first. With `with_checks`, `detail` reflects their checks."""

    @abstractmethod
    def closed_since(self, moment: datetime) -> Iterator[ListedPull]:
        """Yields the closed pull requests that have been updated since `moment`."""

    @abstractmethod
    def mergeability(self, tip: str, requests: Sequence[MergeabilityRequest]) -> dict[int, Mergeability]:
        """Returns the mergeability of pull requests against the base commit `tip`, by number.

        A pull request is left out if it has changed in another way, or cannot be compared in bulk.
        """
