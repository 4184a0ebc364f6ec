"""What the engine asks of a forge. Calls that GitHub and Gitea spell alike are written here, once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self
from urllib.parse import quote, urlsplit

from pullwright.forge.address import Address
from pullwright.forge.http import Http
from pullwright.git.clone import Clone
from pullwright.git.operations import Rewriter
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import Refused
from pullwright.model.pull import Comment, FileChange, Person, PostedCheck, Pull, PullFields, PullRef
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


class NotFound(PullwrightError):
    pass


class NoRepository(NotFound):
    """The repository does not exist, or the token cannot see it."""


def segment(text: str) -> str:
    """Users' text as one part of a URL's path."""
    return quote(text, safe="").replace(".", "%2E") if text in (".", "..") else quote(text, safe="")


def file_changes(path: str, status: str, previous: str | None) -> list[FileChange]:
    if status == "renamed" and previous:
        return [FileChange(previous, "removed"), FileChange(path, "added")]
    is_new = status in ("added", "copied")
    is_gone = status in ("deleted", "removed")
    return [FileChange(path, "added" if is_new else "removed" if is_gone else "modified")]


def parse_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


class Forge(ABC):
    """One repository. Writes raise the errors of `model.forge_errors`."""

    page_size: ClassVar[tuple[str, int]]
    has_suggestions: ClassVar[bool]
    """A review comment can hold a change that is applied with a click."""
    may_merge_twice: ClassVar[bool]
    """It does not refuse a second merge of a pull request while the first is under way."""

    def __init__(self, address: Address, http: Http) -> None:
        self.address = address
        self.http = http
        self.login = ""
        """Ours. Known once `overview` has been read."""

    def for_repository(self, full_name: str) -> Self:
        other = copy.copy(self)
        other.address = self.address.of(full_name)
        return other

    def acting_as(self, login: str, token: str) -> Self:
        other = copy.copy(self)
        other.http = Http(self.http.client, self.http.api, lambda: token, self.http.paced)
        other.http.max_wait = self.http.max_wait
        other.login = other.who_am_i()
        if other.login.casefold() != login.casefold():
            raise Refused(f"the token that is set for {login} belongs to {other.login}", 403)
        return other

    @property
    def path(self) -> str:
        return f"/repos/{self.address.full_name}"

    def pages(self, path: str, key: str | None = None, **query: Any) -> Iterator[Any]:
        return self.http.pages(path, *self.page_size, key, **query)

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

    def repository_state(self) -> RepositoryState:
        row = self.http.find(self.path)
        if row is None:
            raise self.missing()
        return RepositoryState(str(row["id"]), row["full_name"], bool(row.get("archived")))

    def has_user(self, login: str) -> bool:
        return self.http.find(f"/users/{segment(login)}") is not None

    def branches(self) -> dict[str, str]:
        rows = self.pages(f"{self.path}/branches")
        return {row["name"]: row["commit"].get("sha") or row["commit"]["id"] for row in rows}

    def branch_tip(self, branch: str) -> str | None:
        row = self.http.find(f"{self.path}/branches/{segment(branch)}")
        # GitHub answers for a branch's old name with the renamed branch.
        return (row["commit"].get("sha") or row["commit"]["id"]) if row and row["name"] == branch else None

    def is_merged(self, number: int) -> bool | None:
        row = self.http.find(f"{self.path}/pulls/{number}")
        return None if row is None else bool(row["merged"])

    def link(self, row: Mapping[str, Any]) -> PullRef:
        """From a pull request as REST gives it."""
        head = row["head"]
        base = row["base"]
        from_fork = (head.get("repo") or {}).get("full_name") != base["repo"]["full_name"]
        branch = head["label"] if head["ref"].startswith("refs/pull/") else head["ref"]
        is_open = row["state"] == "open"
        author = (row["user"] or {}).get("login", "ghost")
        return PullRef(row["number"], head["sha"], branch, base["ref"], from_fork, is_open, author, row["body"] or "")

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

    def post_comment(self, number: int, body: str) -> int:
        return int(self.http.write("POST", f"{self.path}/issues/{number}/comments", {"body": body})["id"])

    def edit_comment(self, comment_id: int, body: str) -> None:
        self.http.write("PATCH", f"{self.path}/issues/comments/{comment_id}", {"body": body}, repeatable=True)

    def delete_comment(self, comment_id: int) -> None:
        try:
            self.http.write("DELETE", f"{self.path}/issues/comments/{comment_id}", repeatable=True)
        except Refused as refusal:
            if refusal.status != 404:
                raise

    def post_status(self, commit: str, check: PostedCheck, url: str | None) -> None:
        body = {"state": check.state, "context": check.name, "description": check.title}
        self.http.write(
            "POST", f"{self.path}/statuses/{commit}", body | ({"target_url": url} if url else {}), repeatable=True
        )

    def request_reviews(self, number: int, users: Sequence[str], teams: Sequence[str]) -> None:
        body = {"reviewers": list(users), "team_reviewers": list(teams)}
        self.http.write("POST", f"{self.path}/pulls/{number}/requested_reviewers", body)

    def close(self, number: int) -> None:
        self.http.write("PATCH", f"{self.path}/pulls/{number}", {"state": "closed"}, urgent=True)

    def mark_merged(self, number: int, head: str, commit: str, or_close: bool) -> None:  # noqa: B027
        """For a pull request whose head reached its base as a part of `commit`. GitHub sees that by itself."""

    def why_put_off(self, pull: Pull) -> str | None:
        """The likely cause of a `PutOff` that does not pass, in whole sentences."""
        return None

    def edit_description(self, number: int, body: str) -> None:
        self.http.write("PATCH", f"{self.path}/pulls/{number}", {"body": body}, repeatable=True)

    def open_pull(self, head: str, base: str, title: str, body: str, draft: bool = False) -> PullRef:
        fields = {"head": head, "base": base, "body": body, **self.draft_fields(title, draft)}
        return self.link(self.http.write("POST", f"{self.path}/pulls", fields))

    @abstractmethod
    def draft_fields(self, title: str, draft: bool) -> dict[str, Any]: ...

    def dispatch(self, workflow: str, ref: str, inputs: Mapping[str, str]) -> None:
        path = f"{self.path}/actions/workflows/{segment(workflow)}/dispatches"
        try:
            self.http.write("POST", path, {"ref": ref, "inputs": dict(inputs)})
        except Refused as refusal:
            why = "there is no such workflow, or Actions are switched off" if refusal.status == 404 else refusal
            raise Refused(f"{workflow} could not be started on {ref}: {why}", refusal.status) from None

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
