"""Everything that a plan is made from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

from pullwright.language.facts import MERGIFY_LOGIN, Facts
from pullwright.model.effects import Failure, PostCheck
from pullwright.model.history import SentMerge
from pullwright.model.lookups import Answer, Lookup
from pullwright.model.pull import NOT_READ, CommentRef, Protection, Pull, PullFields
from pullwright.model.verdict import Unknown
from pullwright.rules.markers import Markers
from pullwright.rules.queue.types import QueueView

ACTIONS_LOGIN = "github-actions[bot]"

_NO_FORGE = Pull(
    base="main",
    comments=(),
    commits=(),
    history=(),
    reviews=(),
    requested_reviewers=(),
    protection=Protection(),
    code_owners="",
)


@dataclass(frozen=True)
class Identity:
    login: str = ""
    bot_accounts: frozenset[str] = frozenset()
    """The other logins, in lower case, that the operator has given us a token for."""
    job: str | None = None
    """The id of the CI job that we run in."""
    workflow: str | None = None
    run_id: str | None = None
    previous_bot: str = MERGIFY_LOGIN

    @property
    def is_app(self) -> bool:
        """An App of our own, as opposed to an account that other tools share."""
        return self.login.endswith("[bot]") and self.login != ACTIONS_LOGIN

    def took_over_from(self, login: str) -> bool:
        """It may have run these rules before us. What it said and added is not said or added again."""
        return login in (self.previous_bot, MERGIFY_LOGIN, ACTIONS_LOGIN)

    def owns(self, login: str) -> bool:
        return login == self.login or login.casefold() in self.bot_accounts


@dataclass
class LookupResults:
    """What has been looked up beside the pull request, and what a plan missed, to be read before the next plan."""

    answers: dict[Lookup[Any], Any] = field(default_factory=dict)
    unanswered: dict[Lookup[Any], None] = field(default_factory=dict)
    unread: PullFields = PullFields.NOTHING
    is_first_plan: bool = False
    """Another look confirms this one before anything is merged."""
    left_for_last: dict[Lookup[Any], None] = field(default_factory=dict)
    """What a first look has left for the look that confirms it."""
    came_after_read: bool = False
    """Something was looked up after the pull request was read, which is then no longer the freshest fact."""

    def ask(self, question: Lookup[Answer]) -> Answer | Unknown:
        if question not in self.answers:
            self.unanswered[question] = None
        return cast("Answer | Unknown", self.answers.get(question, NOT_READ))


@dataclass(frozen=True)
class PlanInput:
    facts: Facts
    pull: Pull = _NO_FORGE
    me: Identity = field(default_factory=Identity)
    lookups: LookupResults | None = None
    """None where there is no forge."""
    failed: tuple[Failure, ...] = ()
    """What has failed since the event that we are handling. It is not planned again."""
    comments: tuple[CommentRef, ...] = ()
    """New comments, which may be commands."""
    queue: QueueView = field(default_factory=QueueView)
    sent_merge: SentMerge | None = None
    """The last merge of this pull request that we asked for."""
    unanswered_merge: SentMerge | None = None
    """The same, if it may still be under way on a forge that would carry out a second one too."""
    is_alone: bool = False
    """Other pull requests with the same head are left out of account."""
    wanted_checks: dict[str, PostCheck] = field(default_factory=dict)
    """Filled in by planning: the checks that this pull request's own rules come to."""

    @cached_property
    def markers(self) -> Markers | Unknown:
        comments = self.pull.comments
        if isinstance(comments, Unknown):
            return comments
        logins = {comment.login for comment in comments}
        return Markers(comments, filter(self.me.owns, logins), filter(self.me.took_over_from, logins))

    def ask(self, question: Lookup[Answer]) -> Answer | Unknown:
        return self.lookups.ask(question) if self.lookups else cast("Answer | Unknown", question.offline)

    def ask_last(self, question: Lookup[Answer]) -> Answer | Unknown:
        """As `ask`, but a first look makes do with the answer for no forge, which saves a request."""
        if self.lookups and self.lookups.is_first_plan and question not in self.lookups.answers:
            self.lookups.left_for_last[question] = None
            return cast("Answer", question.offline)
        return self.ask(question)

    def has_read(self, needs: PullFields) -> bool:
        """Asks for these parts of the pull request if it has not."""
        if self.lookups and needs not in self.pull.parts:
            self.lookups.unread |= needs
            return False
        return True
