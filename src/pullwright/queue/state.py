"""All that the queue of one base branch remembers. These fields are the stored format: see `storage`."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pullwright.queue.observations import BuildVerdict, Eligible
from pullwright.queue.settings import QueueSettings

Phase = Literal["queued", "held", "checking", "merged", "dequeued"]


class Head(NamedTuple):
    number: int
    commit: str


@dataclass(frozen=True, slots=True)
class QueueEntry:
    pull: Eligible
    ticket: int
    """The order of arrival."""
    queued_at: float
    read_at: float

    @property
    def rank(self) -> tuple[bool, int, int]:
        return self.pull.blocked is not None, -self.pull.priority, self.ticket


@dataclass(frozen=True, slots=True)
class Departure:
    reason: str
    """One of `language.attributes.DEQUEUE_REASONS`."""
    detail: str
    head: str
    request: int
    at: float
    may_return: bool = False
    """Without a new head or a new request."""

    @property
    def is_merged(self) -> bool:
        return self.reason in ("PR_MERGED", "PR_MERGED_INTERMEDIATE_RESULTS_SKIPPED", "PR_MANUALLY_MERGED")


@dataclass(slots=True)
class Build:
    """One run of CI. Its id comes from the base, the ordered heads and the rule file, and is never used again."""

    id: str
    base: str
    ahead: tuple[Head, ...]
    branch: str | None
    """None when it is tested in place."""
    stage: Literal["composing", "publishing", "checking", "closed"] = "composing"
    commit: str | None = None
    trees: tuple[str, ...] = ()
    """The tree beneath the batch's unmerged pull requests, then the tree after each of them."""
    draft: int | None = None
    started_at: float | None = None
    """None if we started no CI: it has not come to that, or an earlier run counts."""
    deadline: float | None = None
    read_at: float = 0.0
    verdict: BuildVerdict = "pending"
    has_passed: bool = False
    is_edited: bool = False
    """Someone pushed to its branch, so it need not hold those ahead any more, and cannot vouch for them."""
    failure: str | None = None
    """A dequeue reason. Unlike a pass, this is final."""
    detail: str = ""
    cannot_cover: bool = False
    """Its pass does not meet the conditions of those ahead."""
    passed_in: Head | None = None
    """The earlier draft and its commit, if the same tree had passed there."""
    waiting_since: float | None = None
    """When it last began to wait for checks."""
    idle_since: float | None = None
    """Since when no check has been running while it waits, or its checks could not be read."""
    stall: str | None = None
    """What the forge is not ready for, once that has lasted too long."""


@dataclass(frozen=True, slots=True)
class HalfMerged:
    """The base branch is at a tree between two merges of pull requests that were tested only together."""

    tree: str
    merged: tuple[int, ...]
    rest: tuple[int, ...]


@dataclass(slots=True, eq=False)
class Batch:
    id: int
    queue: str
    merge_method: str | None
    pulls: tuple[int, ...]
    parents: tuple[int, ...]
    """Every unmerged batch that it is tested on top of, however far down, in order."""
    scopes: tuple[str, ...] = ()
    barrier: bool = False
    build: Build | None = None
    retries_left: int = 0
    retried: int = 0
    splits: int = 0
    """How many failed batches it descends from."""
    eliminated: bool = False
    """It is the last part of a failed batch, and has that one's result."""
    landing: bool = False
    """A part of what was tested with it is already merged, so no higher priority interrupts it."""

    @property
    def has_failed(self) -> bool:
        return self.build is not None and self.build.failure is not None

    @property
    def is_passed(self) -> bool:
        return self.build is not None and self.build.verdict == "passed"

    @property
    def holds_slot(self) -> bool:
        """A passed batch keeps its slot, which bounds the open drafts. So does one that will be retried."""
        return self.build is not None and (self.build.failure is None or self.retries_left > 0)


@dataclass(frozen=True, slots=True)
class ReportStatus:
    """Bring a pull request's labels, comment and check in line with this. Answer `Announced`, even if refused."""

    number: int
    serial: int
    phase: Phase
    reason: str = "NONE"
    detail: str = ""
    """Plain text, which may quote users."""
    draft: int | None = None


@dataclass(frozen=True, slots=True)
class Remove:
    """Close any open pull request from this branch of ours, and delete it if it exists. Answer `Removed`."""

    branch: str
    draft: int | None
    """None if we never learnt of one. There may be one all the same."""
    reason: str


@dataclass(slots=True)
class QueueState:
    settings: QueueSettings = field(default_factory=QueueSettings)
    now: float = 0.0
    wake_at: float | None = None
    serial: int = 0
    base: str | None = None
    base_tree: str | None = None
    base_read_at: float = 0.0
    paused: str | None = None
    entries: dict[int, QueueEntry] = field(default_factory=dict)
    waiting: list[int] = field(default_factory=list)
    """Those in no batch, by rank."""
    held: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For each that waits because of a conflict, those ahead that it conflicts with."""
    batches: list[Batch] = field(default_factory=list)
    """Each comes after its parents."""
    merging: int | None = None
    """The batch for which a `Merge` is owed."""
    dequeued: dict[int, Departure] = field(default_factory=dict)
    """Kept for as long as the pull request is open."""
    finished: dict[int, Departure] = field(default_factory=dict)
    """The latest that were merged or closed."""
    passed: list[tuple[str, str]] = field(default_factory=list)
    """The latest trees that passed under these settings, each with its queue."""
    passed_in: dict[str, Head] = field(default_factory=dict)
    """For each of those trees, the draft that it passed in, and that draft's commit. Never changed in place."""
    recent_checks: tuple[tuple[str, ...], ...] = ()
    """The names of the checks on the latest builds that passed."""
    absent_checks: tuple[str, ...] = ()
    """Checks that pull requests have, and that did not start on a build on which others ran."""
    half_merged: HalfMerged | None = None
    durations: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """Each queue's latest CI times."""
    to_remove: dict[str, Remove] = field(default_factory=dict)
    to_report: dict[int, ReportStatus] = field(default_factory=dict)

    def copy(self) -> "QueueState":
        """Shares only what cannot change."""
        other = copy(self)
        for name in ("entries", "waiting", "held", "dequeued", "finished", "passed", "durations"):
            setattr(other, name, getattr(self, name).copy())
        other.to_remove = self.to_remove.copy()
        other.to_report = self.to_report.copy()
        other.batches = [replace(batch, build=copy(batch.build)) for batch in self.batches]
        return other

    def next_serial(self) -> int:
        self.serial += 1
        return self.serial

    def batch_of(self, number: int) -> Batch | None:
        for batch in self.batches:
            if number in batch.pulls:
                return batch
        return None

    def build_at(self, commit: str) -> Build | None:
        return next((b.build for b in self.batches if b.build and b.build.commit == commit), None)

    def parents_of(self, batch: Batch) -> list[Batch]:
        return [other for other in self.batches if other.id in batch.parents] if batch.parents else []

    def stacked_on(self, batch: Batch) -> list[Batch]:
        return [other for other in self.batches if batch.id in other.parents]

    def heads(self, batch: Batch) -> tuple[Head, ...]:
        return tuple([Head(number, self.entries[number].pull.head) for number in batch.pulls])

    def is_blocked(self, batch: Batch) -> bool:
        return any(self.entries[number].pull.blocked is not None for number in batch.pulls)

    def positions(self) -> dict[int, int]:
        """As `queue-position` counts."""
        order = [*(number for batch in self.batches for number in batch.pulls), *self.waiting]
        return {number: position for position, number in enumerate(order)}

    def departure(self, number: int) -> Departure | None:
        return self.dequeued.get(number) or self.finished.get(number)
