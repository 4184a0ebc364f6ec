"""What a plan is told about the merge queue, and what it tells the queue in return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pullwright.language.conditions import Group
from pullwright.model.pull import CommentRef

QUEUE_CHECK = "Mergify Merge Queue"
PROTECTIONS_CHECK = "Mergify Merge Protections"
NEEDS_SERVER = "The merge queue needs the server, `pullwright serve`, so nothing was queued."
FROZEN = "merges are frozen"
OUT_OF_HOURS = "it is outside the schedule"
"""How the holds begin that start and end for many pull requests at once."""


class ActiveFreeze(NamedTuple):
    reason: str
    covers: Group
    until: str | None = None
    since: datetime | None = None
    is_for_lost_state: bool = False
    """The server set it itself, because it found traces of a queue of which it has no record."""

    @property
    def advice(self) -> str:
        if not self.is_for_lost_state:
            return ""
        return "Someone who may write should set any pause or freeze again, and then comment `@pullwright resume`."


class QueueStatusUpdate(NamedTuple):
    """What the queue last announced of a pull request."""

    id: str
    phase: str
    reason: str
    detail: str
    draft: int | None

    def as_json(self) -> list[Any]:
        """Its stored form."""
        return [self.id, self.phase, self.reason, self.detail, self.draft]

    @classmethod
    def from_json(cls, data: list[Any]) -> "QueueStatusUpdate":
        return cls(id=data[0], phase=data[1], reason=data[2], detail=data[3], draft=data[4])


class QueueCommand(NamedTuple):
    """A `queue`, `dequeue` or `resume` command."""

    command: str
    queue: str | None = None
    comment: str = ""
    """`comment ID` or `review ID`."""
    head: str | None = None
    """The last head that the command was found to cover. At first, the one that we knew of when it came."""
    covers: str | None = None
    """See `commands.standing.state_of`. None until the command has been examined."""

    @property
    def link(self) -> CommentRef | None:
        kind, _, number = self.comment.partition(" ")
        return CommentRef(int(number), kind == "review") if number else None


class RunningBuild(NamedTuple):
    """The build that a queued pull request is in."""

    draft: int | None
    since: datetime
    until: datetime | None


class QueueWarning(NamedTuple):
    """Something that the queue has to say in a comment of its own, once for each key."""

    key: str
    text: str


@dataclass(frozen=True)
class QueueView:
    mode: Literal["preview", "absent", "served"] = "preview"
    """`preview` where nothing is written, and `absent` where the rules act without the server."""
    read_at: float = 0.0
    """When the reading of the pull request began."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """The `queue-*` attributes, and `scope` if scopes were sent in."""
    has_all_scopes: bool = False
    freezes: tuple[ActiveFreeze, ...] = ()
    """The active ones."""
    request: QueueCommand | None = None
    request_number: int = 0
    is_tested_in_place: bool = False
    """The checks on its head are the queue's own run, which has not ended."""
    status: QueueStatusUpdate | None = None
    unreported: int | None = None
    """The notice's serial, while the labels and the comment have yet to follow it."""
    paused: str | None = None
    build: RunningBuild | None = None
    warnings: tuple[QueueWarning, ...] = ()
    may_share_head: bool = False
    """The server knows of another open pull request with this head, on a forge that does not tell of them."""

    @property
    def queue(self) -> str | None:
        """The one that holds it."""
        return self.facts.get("queue-name")


@dataclass(frozen=True)
class QueueIntent:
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
    refusal: str | None = None
    rule: str | None = None
