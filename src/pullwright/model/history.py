"""Values that describe a pull request's past: its pushes, earlier checks, and what we have done to it."""

from datetime import datetime
from typing import NamedTuple

from pullwright.model.pull import Comment, Event, PostedCheck, PullRef
from pullwright.model.verdict import Unknown


class Push(NamedTuple):
    """A push to a pull request's head branch."""

    pusher: str | None
    """The login that the forge reports for the push, which need not be the committer. None if it reports nobody."""
    head_sha: str
    is_by_bot: bool = False
    may_be_earlier: bool = False
    """Whether the push may precede the comment it is compared with: their times are equal, and the order unknown."""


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
    """The checks that CI reported on earlier commits, which predict the checks to expect on this head."""

    previous: frozenset[NamedCheck]
    """The checks on this pull request's last earlier head that had any."""
    recent: tuple[RecentHead, ...]
    since: datetime
    """When CI could first have started on this head."""


class BranchUse(NamedTuple):
    """How pull requests have used a branch, which shows whether it is a finished topic branch."""

    ended_pull: PullRef | None = None
    """A merged or closed pull request from the branch. None if there is none, or if another is still open."""
    has_taken_merges: bool = False


class Trace(NamedTuple):
    """The comments and checks that our own account has left on one pull request."""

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
