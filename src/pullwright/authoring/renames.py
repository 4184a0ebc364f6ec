"""Finds out where files moved, from git history.

History is read without rename detection, which needs the files' contents. git is asked for renames only in the commits
that removed a file in question, so a clone without blobs fetches just the files that those commits added and removed.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from pullwright.authoring.replay.history import PastPull
from pullwright.git.command import GitError
from pullwright.git.repository import LocalRepository

UNCOMMITTED = -1
"""The position in history of changes in the work tree."""
_RENAMES = ("-z", "--name-status", "--diff-filter=R", "--no-rename-empty", "--no-relative", "-l3000")
_COMMON_NAMES = ("__init__", "index", "mod", "main", "readme", "makefile", "cmakelists", "conftest", "utils")


class Move(NamedTuple):
    """The new path of a moved file."""

    to: str
    is_certain: bool = True
    """Whether git detected the rename. False if only the file's name suggests it."""


class Fate(NamedTuple):
    """What became of a file that is no longer at its path."""

    path: str
    position: int
    """The position of the commit that removed the file, counted from the newest."""
    move: Move | None
    """Where the file is today. None if it was deleted, at once or after moving."""


class Renames:
    """Follows files through the renames in a history, reading each commit's renames on demand."""

    def __init__(
        self, repository: LocalRepository, pulls: Sequence[PastPull], positions: Mapping[str, list[int]]
    ) -> None:
        """`positions` maps each path to the positions in `pulls` that changed it."""
        self._repository = repository
        self._pulls = pulls
        self._positions = positions
        self._moves: dict[int, dict[str, Move]] = {}
        self._arrivals: dict[int, set[str]] = {}
        self._removed: dict[int, frozenset[str]] = {}

    @cached_property
    def _present(self) -> frozenset[str]:
        return frozenset(self._repository.paths)

    @cached_property
    def _committed(self) -> LocalRepository:
        repository = self._repository
        return repository.at("HEAD") if repository.rev is None and not repository.is_empty else repository

    @cached_property
    def former_paths(self) -> list[str]:
        """Every path that once had a file and has none now."""
        return sorted({*self._positions, *self._committed.paths} - self._present)

    def fates(self, paths: Iterable[str]) -> list[Fate]:
        """Returns what became of some of `former_paths`, following any chain of renames."""
        removed_at = {path: removals[0] for path in paths if (removals := self.removals(path))}
        final_moves: dict[str, Move] = {}
        pending = {path: (Move(path), position) for path, position in removed_at.items()}
        while pending:
            self._read_moves({position for _, position in pending.values()})
            steps = pending
            pending = {}
            for path, (at, position) in steps.items():
                step = self._moves[position].get(at.to)
                if step:
                    at = Move(step.to, at.is_certain and step.is_certain)
                later = [removal for removal in self.removals(at.to) if removal < position]
                if step and later:
                    pending[path] = at, later[-1]
                elif at.to in self._present:
                    final_moves[path] = at
        return [Fate(path, position, final_moves.get(path)) for path, position in removed_at.items()]

    def removals(self, path: str) -> list[int]:
        """Returns the positions at which a file at this path was removed, newest first."""
        return [at for at in (UNCOMMITTED, *self._positions.get(path, ())) if path in self._removed_at(at)]

    def is_older_than(self, position: int, path: str) -> bool:
        """Whether a present file existed before the commit at `position`, or was moved to its path by that commit."""
        if position not in self._arrivals:
            self._arrivals[position] = {move.to for move in self._moves.get(position, {}).values()}
        if path in self._arrivals[position]:
            return True
        if path not in self._positions:
            return path in self._committed_paths  # older than a shallow clone's history
        first = self._positions[path][-1]
        return first > position or path not in self._pulls[first].paths_in("added-files")

    @cached_property
    def _committed_paths(self) -> frozenset[str]:
        return frozenset(self._committed.paths)

    def _removed_at(self, position: int) -> frozenset[str]:
        if position not in self._removed:
            if position == UNCOMMITTED:
                self._removed[position] = self._committed_paths - self._present
            else:
                self._removed[position] = frozenset(self._pulls[position].paths_in("removed-files"))
        return self._removed[position]

    def _read_moves(self, positions: set[int]) -> None:
        positions = positions - self._moves.keys()
        if UNCOMMITTED in positions:
            self._moves[UNCOMMITTED] = moves_between(self._committed, self._repository)
        added = {at: self._pulls[at].paths_in("added-files") for at in positions - {UNCOMMITTED}}
        commits = "".join(f"{self._pulls[at].commit}\n" for at in added if added[at])
        log = ("log", "--no-walk", "--stdin", "--diff-merges=first-parent", "--no-color", "--format=%x00%x00%H")
        output = _git_renames(self._repository, log, (), commits.encode()) if commits else ""
        by_commit = dict(record.partition("\0")[::2] for record in ("\0" + output).split("\0\0\0"))
        for at, paths in added.items():
            self._moves[at] = _moves(by_commit.get(self._pulls[at].commit, ""), self._removed_at(at), paths)


def moves_between(before: LocalRepository, after: LocalRepository) -> dict[str, Move]:
    """Returns the moves between two revisions of a repository, by old path. `after` may be the work tree."""
    old = set(before.paths)
    new = set(after.paths)
    if old <= new or new <= old:
        return {}
    if after.rev is None:
        output = _git_renames(after, ("diff-index", "--cached"), (before.commit, "--"))
    else:
        output = _git_renames(after, ("diff-tree", "-r"), (before.commit, after.commit, "--"))
    return {path: move for path, move in _moves(output, old - new, new - old).items() if move.to in new}


def _git_renames(
    repository: LocalRepository, command: Sequence[str], revisions: Sequence[str], stdin: bytes | None = None
) -> str:
    def run(similarity: str) -> str:
        return repository.git(
            *command, *_RENAMES, similarity, *revisions, stdin=stdin, env={"GIT_TERMINAL_PROMPT": "0"}
        )

    try:
        return run("-M50%")
    except GitError:
        # A partial clone that cannot reach its remote still has the ids, which tell the files that moved unchanged.
        return run("-M100%")


def _moves(output: str, removed: Iterable[str], added: Iterable[str]) -> dict[str, Move]:
    """Parses git's renames, and adds the files that changed too much for git but kept a distinctive name."""
    fields = output.split("\0")
    moves = {old: Move(new) for old, new in zip(fields[1::3], fields[2::3], strict=False)}
    by_name: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((set(removed) - moves.keys(), set(added) - {move.to for move in moves.values()})):
        for path in paths:
            by_name[path.rpartition("/")[2]][side].append(path)
    for name, (old, new) in by_name.items():
        if len(old) == len(new) == 1 and name.partition(".")[0].lower() not in _COMMON_NAMES:
            moves[old[0]] = Move(new[0], is_certain=False)
    return moves
