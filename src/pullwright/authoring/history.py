"""The pull requests in git history: one for each first-parent commit."""

import re
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from pullwright.authoring.repository import Repository
from pullwright.forge.git import GitError
from pullwright.model.errors import PullwrightError

TOLD_BY_GIT = frozenset(
    {"number", "title", "author", "created-at", "updated-at", "current-datetime", "schedule"}
    | {"files", "added-files", "modified-files", "removed-files", "scope", "mergify-configuration-changed"}
    | {"added-lines", "deleted-lines", "modified-lines"}
)

# A message holds no NUL and a path is never empty, so three NULs in a row can only be the start of a commit.
_FORMAT = "--format=%x00%x00%H%n%P%n%ct%n%ae%n%an%n%s%n%b"
_LOG = ("log", "-z", "--first-parent", "--diff-merges=first-parent", "--root", "--no-relative", "--no-color")
_STATUS = {"A": "added-files", "D": "removed-files"}
_SQUASHED = re.compile(r"\s*\(#(\d{1,18})\)$")
_GITHUB_MERGE = re.compile(r"Merge pull request #(\d{1,18}) from \S+")
_GITEA_MERGE = re.compile(r"Merge pull request '(.*)' \([#!](\d{1,18})\) from .* into \S+")
_NOREPLY = re.compile(r"(?:\d+\+)?(.+)@users\.noreply\.github\.com")


class PastPull(NamedTuple):
    commit: str
    number: int | None
    title: str
    author: str
    timestamp: int
    files: list[str]
    """A renamed file is there at both paths."""
    statuses: list[str]
    """git's letter for each of `files`."""

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.timestamp, UTC)

    def paths_in(self, attribute: str) -> list[str]:
        if attribute == "files":
            return self.files
        pairs = zip(self.files, self.statuses, strict=True)
        return [path for path, status in pairs if _STATUS.get(status, "modified-files") == attribute]


class History:
    """git starts at once and works beside us, so create this before loading the rules."""

    def __init__(self, repository: Repository, last: int | None = None) -> None:
        self._repository = repository
        self._range = (*([f"--max-count={last}"] if last else []), repository.commit, "--")
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it is read
        arguments = (*_LOG, "--encoding=UTF-8", "--no-renames", "--name-status", _FORMAT, *self._range)
        self._process = repository.git.start(*arguments, stdout=self._output)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()

    @cached_property
    def pulls(self) -> list[PastPull]:
        """Newest first. A shallow clone's oldest commit is left out, since it only seems to add every file."""
        return self._read[0][:-1] if self.is_cut_short else self._read[0]

    @property
    def is_cut_short(self) -> bool:
        return self._read[1] and self._repository.is_shallow

    def require_whole(self) -> None:
        if self.is_cut_short:
            raise PullwrightError(
                "This is a shallow clone, so its history is cut short: run `git fetch --unshallow`"
                " (in GitHub Actions, check out with `fetch-depth: 0`)."
            )

    @cached_property
    def _read(self) -> tuple[list[PastPull], bool]:
        """The pull requests, and whether the last has no parent."""
        errors = self._process.stderr.read() if self._process.stderr else b""
        if self._process.wait():
            raise GitError("log", errors.decode(errors="replace"))
        self._output.seek(0)
        records = self._output.read().decode(errors="replace")[2:-1].split("\0\0\0")
        self._output.close()
        return list(map(_past_pull, records)), not records[-1].split("\n", 2)[1]

    def facts(self, index: int, attributes: frozenset[str]) -> dict[str, Any]:
        """What git can tell of one pull request. `attributes` may hold `#files`, and saves reading what is not used."""
        pull = self.pulls[index]
        facts: dict[str, Any] = {"number": pull.number or 0, "title": pull.title, "author": pull.author}
        facts |= {"files": tuple(pull.files), "created-at": pull.time}
        for name in attributes & {"added-files", "modified-files", "removed-files"}:
            facts[name] = tuple(pull.paths_in(name))
        if attributes & {"#files", "added-lines", "deleted-lines", "modified-lines"}:
            facts["#files"], facts["#added-lines"], facts["#deleted-lines"] = self._sizes[index]
        return facts

    @cached_property
    def _sizes(self) -> list[tuple[int, ...]]:
        """Files, added and deleted lines. This takes git much longer, since it has to read the files."""
        output = self._repository.git(*_LOG, "--find-renames", "--shortstat", "--format=%x01", *self._range)
        return [tuple(_numbers(record)) for record in output.split("\x01")[1:]]


def _numbers(shortstat: str) -> Iterator[int]:
    for word in ("file", "insertion", "deletion"):
        yield int(match[1]) if (match := re.search(rf"(\d+) {word}", shortstat)) else 0


def _past_pull(record: str) -> PastPull:
    header, _, changes = record.partition("\0")
    commit, _, timestamp, email, author, title, body = header.split("\n", 6)
    number = None
    if match := _SQUASHED.search(title, max(0, len(title) - 40)):
        number, title = match[1], title[: match.start()]
    elif title.startswith("Merge "):
        if match := _GITEA_MERGE.fullmatch(title):
            title, number = match[1], match[2]
        elif match := _GITHUB_MERGE.fullmatch(title):
            number, title = match[1], body.strip().partition("\n")[0] or title
    # Rules match logins, and this kind of address is the only place where git has one.
    if email.endswith("github.com") and (match := _NOREPLY.fullmatch(email)):
        author = match[1]
    fields = changes[1:].split("\0") if changes else []
    return PastPull(
        commit, int(number) if number else None, title, author, int(timestamp or 0), fields[1::2], fields[::2]
    )


def facts_of_commit(repository: Repository, attributes: frozenset[str]) -> dict[str, Any]:
    """The repository's revision as one pull request."""
    history = History(repository, last=1)
    history.require_whole()
    return history.facts(0, attributes | {"#files"})
