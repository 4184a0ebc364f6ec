"""What the engine asks of a forge. Calls that GitHub and Gitea spell alike are written here, once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self
from urllib.parse import urlsplit

from pullwright.forge.address import Address
from pullwright.forge.http import Http
from pullwright.git.clone import Clone
from pullwright.git.operations import Rewriter
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import Refused
from pullwright.model.pull import Comment, Person, PostedCheck, Pull, PullFields, PullRef
from pullwright.model.verdict import Unknown

if TYPE_CHECKING:
    from pullwright.forge.bulk import BulkReader
    from pullwright.forge.history import ForgeHistory


class RemoteFile(NamedTuple):
    path: str
    data: bytes


class RepositoryState(NamedTuple):
    """Which repository an address leads to now."""

    id: str
    full_name: str
    is_archived: bool


@dataclass(frozen=True)
class RepositoryInfo:
    """What has to be known before the first pull request is read."""

    repository: RepositoryState
    login: str
    default_branch: str
    default_sha: str
    merge_methods: tuple[str, ...]
    rule_file: RemoteFile | None
    rules_version: str
    """Changes whenever the rule file does. Each `Pull` carries the one that was current when it was read."""
    head_sha: str | None = None
    """Of the pull request that was asked about, if the forge can tell at no cost."""


class InlineComment(NamedTuple):
    path: str
    line: int
    body: str


class Hook(NamedTuple):
    """A webhook that is set up on a repository."""

    url: str
    is_active: bool
    missing_events: list[str]
    """The events that we need and to which it does not subscribe."""
    last_status: int | None
    """The HTTP status with which its last delivery was answered, if the forge reports that."""


class NotFound(PullwrightError):
    """A repository or a pull request does not exist."""


class NoRepository(NotFound):
    """The repository does not exist, or the token cannot see it."""


class Forge(ABC):
    """One repository. Writes raise the errors of `model.forge_errors`."""

    has_suggestions: ClassVar[bool]
    """A review comment can hold a change that is applied with a click."""
    may_merge_twice: ClassVar[bool]
    """It does not refuse a second merge of a pull request while the first is under way."""

    def __init__(self, address: Address, http: Http) -> None:
        self.address = address
        self.http = http
        self.login = ""
        """The login of the token's account. Empty until `overview` has been called."""

    def for_repository(self, full_name: str) -> Self:
        other = copy.copy(self)
        other.address = self.address.of(full_name)
        return other

    def acting_as(self, login: str, token: str) -> Self:
        other = copy.copy(self)
        other.http = self.http.with_token(token)
        other.login = other.who_am_i()
        if other.login.casefold() != login.casefold():
            raise Refused(f"the token that is set for {login} belongs to {other.login}", 403)
        return other

    def missing(self, number: int | None = None) -> NotFound:
        where = self.address.full_name
        if number is None:
            advice = "Check the address and the token."
            return NoRepository(f"There is no repository {where} that this token can see. {advice}")
        return NotFound(f"{where} has no pull request #{number}. Check the number.")

    @abstractmethod
    def history(self) -> "ForgeHistory": ...

    @abstractmethod
    def bulk(self) -> "BulkReader": ...

    # Reading

    @abstractmethod
    def who_am_i(self) -> str: ...

    @abstractmethod
    def overview(self, number: int | None = None) -> RepositoryInfo: ...

    @abstractmethod
    def read_pull(self, number: int, needs: PullFields, head_sha: str | None = None, final: bool = False) -> Pull:
        """`head_sha` is a guess that can save a request. With `final`, what people can change is read last."""

    @abstractmethod
    def open_pulls(self, base: str | None = None) -> list[PullRef]: ...

    @abstractmethod
    def pulls_from(self, branch: str, base: str) -> list[PullRef]:
        """Open or not, from a branch of this repository."""

    @abstractmethod
    def read_file(self, commit: str, paths: Sequence[str]) -> RemoteFile | None:
        """The first of `paths` that exists."""

    @abstractmethod
    def team(self, slug: str) -> tuple[str, ...] | Unknown: ...

    @abstractmethod
    def permission(self, login: str) -> str | Unknown:
        """One of `language.attributes.PERMISSIONS`."""

    @abstractmethod
    def label_names(self) -> list[str]: ...

    @abstractmethod
    def team_names(self) -> list[str]: ...

    @abstractmethod
    def recent_check_names(self) -> set[str]: ...

    @abstractmethod
    def read_comment(self, number: int, comment_id: int, in_review: bool) -> tuple[Comment, str | None] | None:
        """The comment as it is now, and who last edited it. The editor is empty if the forge does not tell who."""

    @abstractmethod
    def repository_state(self) -> RepositoryState: ...

    @abstractmethod
    def has_user(self, login: str) -> bool: ...

    @abstractmethod
    def branches(self) -> dict[str, str]: ...

    @abstractmethod
    def branch_tip(self, branch: str) -> str | None: ...

    @abstractmethod
    def is_merged(self, number: int) -> bool | None: ...

    # What the token's account may do

    @abstractmethod
    def user_login(self) -> str:
        """Returns the login of the person to whom an OAuth token was issued."""

    @abstractmethod
    def user_repositories(self) -> frozenset[str]:
        """Returns the full names, in lower case, of the repositories that the account belongs to and may read."""

    @abstractmethod
    def user_may_write(self) -> bool | None:
        """Whether the account may change the repository. None if it may not read the pull requests under this name."""

    @abstractmethod
    def may_push(self) -> bool:
        """Whether the account has the permission to push. Raises NoRepository if it cannot see the repository."""

    @abstractmethod
    def hooks(self, needed_events: Sequence[str]) -> list[Hook]:
        """Returns the repository's webhooks. Raises Refused unless the account is an admin."""

    # Writing

    @abstractmethod
    def add_labels(self, number: int, names: Sequence[str]) -> None:
        """Creates those that do not exist."""

    @abstractmethod
    def remove_label(self, number: int, name: str) -> None: ...

    @abstractmethod
    def change_assignees(self, number: int, add: Sequence[str], remove: Sequence[str]) -> list[str]:
        """Gives the logins that cannot be assigned."""

    @abstractmethod
    def post_check(self, commit: str, check: PostedCheck, text: str, replaces: PostedCheck | None) -> bool:
        """As a check run. False where the token or the forge has none."""

    @abstractmethod
    def merge(self, pull: Pull, method: str, title: str | None, body: str | None) -> None:
        """Merges `pull.head_sha` and no other commit. Only `engine.merger` calls this."""

    @abstractmethod
    def review(self, pull: Pull, verdict: str, body: str, comments: Sequence[InlineComment] = ()) -> None:
        """`verdict` is APPROVE, REQUEST_CHANGES or COMMENT."""

    @abstractmethod
    def dismiss_review(self, number: int, review_id: int, message: str) -> None: ...

    @abstractmethod
    def set_draft(self, pull: Pull, draft: bool) -> None: ...

    @abstractmethod
    def react(self, comment_id: int, in_review: bool, reaction: str) -> None: ...

    @abstractmethod
    def post_comment(self, number: int, body: str) -> int: ...

    @abstractmethod
    def edit_comment(self, comment_id: int, body: str) -> None: ...

    @abstractmethod
    def delete_comment(self, comment_id: int) -> None: ...

    @abstractmethod
    def post_status(self, commit: str, check: PostedCheck, url: str | None) -> None: ...

    @abstractmethod
    def request_reviews(self, number: int, users: Sequence[str], teams: Sequence[str]) -> None: ...

    @abstractmethod
    def close(self, number: int) -> None: ...

    def mark_merged(self, number: int, head: str, commit: str, or_close: bool) -> None:  # noqa: B027
        """For a pull request whose head reached its base as a part of `commit`. GitHub sees that by itself."""

    def why_put_off(self, pull: Pull) -> str | None:
        """The likely cause of a `PutOff` that does not pass, in whole sentences."""
        return None

    @abstractmethod
    def edit_description(self, number: int, body: str) -> None: ...

    @abstractmethod
    def open_pull(self, head: str, base: str, title: str, body: str, draft: bool = False) -> PullRef: ...

    @abstractmethod
    def dispatch(self, workflow: str, ref: str, inputs: Mapping[str, str]) -> None: ...

    # Moving the head, with git and a lease

    @property
    def clone(self) -> Clone:
        return Clone(self.address.site, self.address.full_name, self.http.token)

    @property
    def committer(self) -> Person:
        return Person(self.login, f"{self.login}@users.noreply.{urlsplit(self.address.site).hostname}")

    @contextmanager
    def rewriting(self, commits: Mapping[str, str], settings: Mapping[str, str] | None = None) -> Iterator[Rewriter]:
        """`commits` are fetched first; see `Clone.fetch`."""
        with self.clone.in_use():
            self.clone.fetch(commits)
            yield Rewriter(self.clone.git(settings), self.committer)

    def rebase(self, pull: Pull, autosquash: bool) -> None:
        with self.rewriting(ends_of(pull)) as rewriter:
            self._move_head(pull, rewriter.rebase(pull.head_sha, pull.base_sha, autosquash))

    def update(self, pull: Pull) -> None:
        with self.rewriting(ends_of(pull)) as rewriter:
            message = f"Merge branch '{pull.base}' into {pull.head}"
            self._move_head(pull, rewriter.merge(pull.head_sha, pull.base_sha, message))

    def squash(self, pull: Pull, message: str) -> None:
        with self.rewriting(ends_of(pull)) as rewriter:
            self._move_head(pull, rewriter.squash(pull.head_sha, pull.base_sha, message))

    def _move_head(self, pull: Pull, commit: str) -> None:
        self.clone.push(str(pull.head_repository), pull.head, commit, pull.head_sha)


def ends_of(pull: Pull) -> dict[str, str]:
    return {f"branch-{pull.base}": pull.base_sha, f"pull-{pull.number}": pull.head_sha}
