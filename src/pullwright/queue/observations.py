"""What the machine is told. `attempt` is always the id that an effect or the state gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pullwright.queue.settings import QueueSettings

BuildVerdict = Literal["pending", "passed", "failed", "interrupted", "unknown"]


class Configured(NamedTuple):
    """Any change voids every attempt. While the rule file is broken, say nothing or pause."""

    settings: QueueSettings


class Base(NamedTuple):
    """The base branch's tip."""

    commit: str
    tree: str
    stopped_merge: bool = False
    """This answers a `Merge` that was not made, because the tip was not the expected one."""


class BaseDeleted(NamedTuple):
    pass


class Paused(NamedTuple):
    reason: str | None
    """None resumes."""


@dataclass(frozen=True, slots=True)
class Eligible:
    """A pull request asks to be in a queue. After a failure it comes back only with a new head or a new `request`."""

    number: int
    head: str
    queue: str = "default"
    priority: int = 2000
    interrupts: bool = False
    """`allow_checks_interruption` of its priority rule."""
    request: int = 0
    """Grows with each `queue`, `requeue` and `dequeue` command, as a comment's id does. 0 if there was none."""
    depends_on: tuple[int, ...] = ()
    """The unmerged pull requests into the same branch that must go first."""
    stacked: bool = False
    """It is built on those, and so leaves the queue with them."""
    scopes: tuple[str, ...] = ()
    barrier: bool = False
    """It affects every scope. In parallel mode, set it too where the scopes are unknown."""
    directories: tuple[str, ...] = ()
    """A few that it changes, for batching like with like."""
    up_to_date_with: str | None = None
    """The base's tip, if the head is known to contain it."""
    blocked: str | None = None
    """Why it may be tested but not yet merged. Those that are not blocked go past it."""
    refusal: str | None = None
    """The same, as the code of a `model.permits.Reason`."""
    rule: str | None = None
    """The rule that asks for it, whose checks may count on its build."""


class Ineligible(NamedTuple):
    """It no longer asks to be queued. It may come back at any time."""

    number: int
    detail: str = ""
    reason: str = "PR_DEQUEUED"


class Dequeued(NamedTuple):
    """The `dequeue` command. Only a later `request` brings it back."""

    number: int
    request: int
    detail: str = ""


class Closed(NamedTuple):
    number: int
    merged: bool = False


class Composed(NamedTuple):
    build_id: str
    commit: str
    trees: tuple[str, ...]
    """The tree beneath the batch's own pull requests, then the tree after each of them."""


class Conflicted(NamedTuple):
    build_id: str
    number: int
    """The first that does not merge, which may be one of those ahead."""
    with_base: bool
    """It does not merge into the base alone either."""
    against: tuple[int, ...] = ()
    """Those before it that it conflicts with. Empty: any of them."""


class Published(NamedTuple):
    build_id: str
    draft: int


class Checked(NamedTuple):
    """`interrupted`: cancelled and not replaced, with no failure. `unknown` neither merges, fails nor times out."""

    build_id: str
    commit: str
    verdict: BuildVerdict
    detail: str = ""
    """For the author: which checks it waits for or has failed, or what a pass left untested."""
    checks: tuple[str, ...] = ()
    """The names of all of CI's checks on the commit."""
    is_running: bool = True
    """Some check on the commit has started and not ended."""
    dropped: tuple[str, ...] = ()
    """The expected checks that never started."""


class PassRevoked(NamedTuple):
    """Answers a `Merge`: the pass that it was to rest on does not meet the conditions of these pull requests."""

    build_id: str


class Stalled(NamedTuple):
    """The forge has not been ready for this attempt's next effect for so long that people should know."""

    build_id: str
    detail: str | None
    """None once it is over."""


class DraftEdited(NamedTuple):
    """The queue's branch is at a commit that we did not push."""

    build_id: str
    commit: str
    tree: str


class DraftClosed(NamedTuple):
    build_id: str


class Merged(NamedTuple):
    numbers: tuple[int, ...]
    commit: str
    """What that merge left on the base branch, which need no longer be its tip."""
    tree: str
    onto: str | None = None
    """The base's tip just before it, if that can be told."""


class Outdated(NamedTuple):
    """The attempt cannot go on, through nobody's fault. Its pull requests keep their places and are tested again."""

    build_id: str


class ForgeRefused(NamedTuple):
    """The forge will not do it, and asking again would not help. The pull requests concerned leave the queue."""

    build_id: str
    detail: str
    reason: str | None = None
    """A dequeue reason. By default, the one that goes with the effect."""


class Removed(NamedTuple):
    branch: str


class StatusReported(NamedTuple):
    number: int
    serial: int


PullFact = Eligible | Ineligible | Dequeued | Closed
BuildObservation = (
    Composed
    | Conflicted
    | Published
    | Checked
    | DraftEdited
    | DraftClosed
    | Outdated
    | ForgeRefused
    | PassRevoked
    | Stalled
)
Observation = Configured | Base | BaseDeleted | Paused | PullFact | BuildObservation | Merged | Removed | StatusReported


class Tick(NamedTuple):
    now: float
    facts: Sequence[Observation] = ()
    read_at: float | None = None
    """When the reading of these facts began. By default, now."""
