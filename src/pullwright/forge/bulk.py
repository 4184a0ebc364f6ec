"""Questions about many pull requests at once, whose answers say which of them deserve a look."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import ClassVar, NamedTuple


class ListedPull(NamedTuple):
    number: int
    is_open: bool
    head_sha: str
    base: str
    base_tip: str | None
    updated_at: datetime
    detail: object = None
    """Differs when something has changed that does not show in `updated_at`."""


class MergeabilityRequest(NamedTuple):
    number: int
    head_sha: str
    conflict: bool
    behind: bool


class Mergeability(NamedTuple):
    """How a pull request stands to its base. None for what was not asked, or is still being worked out."""

    conflict: bool | None = None
    behind: int | None = None


class BulkReader(ABC):
    batch: ClassVar[int]
    """How many `standings` takes at once."""

    @abstractmethod
    def open_pulls(self, with_checks: bool) -> Iterator[ListedPull]: ...

    @abstractmethod
    def closed_since(self, moment: datetime) -> Iterator[ListedPull]:
        """Those that are closed, and have changed since."""

    @abstractmethod
    def standings(self, tip: str, asked: Sequence[MergeabilityRequest]) -> dict[int, Mergeability]:
        """One that is left out has changed in another way, or cannot be told like this."""
