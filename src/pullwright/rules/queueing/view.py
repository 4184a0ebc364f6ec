"""What a plan is told about the merge queue, and what it tells the queue in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pullwright.language.conditions import Group

QUEUE_CHECK, PROTECTIONS_CHECK = "Mergify Merge Queue", "Mergify Merge Protections"
NEEDS_SERVER = "The merge queue needs the server, `pullwright serve`, so nothing was queued."
FROZEN, OUT_OF_HOURS = "merges are frozen", "it is outside the schedule"
"""How the holds begin that start and end for many pull requests at once."""


class Freeze(NamedTuple):
    reason: str
    covers: Group
    until: str | None = None


class Notice(NamedTuple):
    """What the queue last announced of a pull request."""

    id: str
    phase: str
    reason: str
    detail: str
    draft: int | None


class Request(NamedTuple):
    """A `queue` or `dequeue` command."""

    command: str
    queue: str | None = None
    comment: str = ""


@dataclass(frozen=True)
class QueueView:
    mode: Literal["preview", "absent", "served"] = "preview"
    """`preview` where nothing is written, and `absent` where the rules act without the server."""
    read_at: float = 0.0
    """When the reading of the pull request began."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """The `queue-*` attributes, and `scope` if scopes were sent in."""
    has_all_scopes: bool = False
    freezes: tuple[Freeze, ...] = ()
    """The active ones."""
    request: Request | None = None
    request_number: int = 0
    is_tested_in_place: bool = False
    """The checks on its head are the queue's own run, which has not ended."""
    notice: Notice | None = None
    untold: int | None = None
    """The notice's serial, while the labels and the comment have yet to follow it."""

    @property
    def queue(self) -> str | None:
        """The one that holds it."""
        return self.facts.get("queue-name")


@dataclass(frozen=True)
class Wish:
    """What one look at a pull request found. `queue.observations.Wanted` explains the last fields."""

    kind: Literal["wanted", "unsure", "withdrawn", "dequeued", "closed", "merged"]
    number: int
    head: str
    detail: str = ""
    request: int = 0
    by_command: bool = False
    is_strict: bool = False
    """Branch protection wants it up to date."""
    queue: str = "default"
    priority: int = 2000
    interrupts: bool = False
    depends_on: tuple[int, ...] = ()
    scopes: tuple[str, ...] = ()
    barrier: bool = False
    directories: tuple[str, ...] = ()
    up_to_date_with: str | None = None
    blocked: str | None = None
