"""What a forge remembers of the time before a pull request was read."""

from datetime import datetime
from typing import NamedTuple

from pullwright.model.pull import Comment, Event, PostedCheck, PullRef
from pullwright.model.verdict import Unknown


class Push(NamedTuple):
    """A push to a pull request's head branch."""

    pusher: str | None
    """Whom the forge reports, which need not be the committer. None if it reports nobody."""
    head_sha: str
    is_by_bot: bool = False
    may_be_earlier: bool = False
    """It has the same time as the comment that it is compared with, and the forge does not tell their order."""


class Changes(NamedTuple):
    """What has happened to a pull request since a comment was made, oldest first."""

    events: tuple[Event, ...]
    """Each close and each change of the base branch."""
    pushes: tuple[Push, ...] | Unknown


NamedCheck = tuple[str, str | None]
"""A check's name and its app."""


class RecentHead(NamedTuple):
    """The checks on the head of another pull request into the same branch."""

    checks: frozenset[NamedCheck]
    updated_at: datetime


class EarlierChecks(NamedTuple):
    """What CI reported on earlier commits, from which follows what it should report on this head."""

    previous: frozenset[NamedCheck]
    """On the last head before this one that had any."""
    recent: tuple[RecentHead, ...]
    since: datetime
    """When CI could first have started on this head."""


class BranchUse(NamedTuple):
    """What pull requests have made of a branch."""

    ended_pull: PullRef | None = None
    """A merged or closed pull request from it, unless another is still open."""
    has_taken_merges: bool = False


class Trace(NamedTuple):
    """What our own account has left on one pull request."""

    pull: PullRef
    comments: tuple[Comment, ...]
    posted: tuple[PostedCheck, ...]


class ExpectedChecks(NamedTuple):
    """The checks that should appear on a head, though no rule or branch need name them."""

    checks: frozenset[NamedCheck]
    since: datetime
    """When CI could first have started on this head."""
    have_appeared: bool


class SentMerge(NamedTuple):
    """A merge that we asked the forge for, and that it did not refuse. Its reply may have been lost."""

    head_sha: str
    base: str
    at: float
