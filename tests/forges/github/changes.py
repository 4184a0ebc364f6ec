"""What a pull request changes: its files and commits, as far as GitHub lists them."""

import re
from dataclasses import dataclass
from functools import lru_cache

MAX_FILES, MAX_COMMITS = 3000, 250  # [spec]
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}


@dataclass(frozen=True)
class File:
    path: str
    previous_path: str | None
    status: str
    oid: str
    additions: int
    deletions: int


def files(pull):
    if shortcut := pull.repo.shortcuts.get(pull.head_oid):
        return shortcut.files
    return diff(pull.repo.git, pull.base_oid, pull.head_oid)


def commits(pull):
    if shortcut := pull.repo.shortcuts.get(pull.head_oid):
        return [shortcut.commit]
    return log(pull.repo.git, f"{pull.base_oid}..{pull.head_oid}")


@lru_cache(256)
def log(git, *revisions):
    return git.log(*revisions)


@lru_cache(256)
def diff(git, base, head):
    words = iter(git.text("diff", "-M", "-z", "--raw", "--numstat", "--no-abbrev", f"{base}...{head}").split("\0")[:-1])
    entries, counts = [], []
    for word in words:
        if word.startswith(":"):
            *_, old, new, letter = word.split()
            previous = next(words) if letter[0] == "R" else None
            entries.append((next(words), previous, STATUSES[letter[0]], old if letter == "D" else new))
        else:
            added, deleted, path = word.split("\t", 2)
            if not path:  # a rename: its two paths follow
                next(words), next(words)
            counts.append((int(added.replace("-", "0")), int(deleted.replace("-", "0"))))
    return [File(*entry, *count) for entry, count in zip(entries, counts, strict=True)]


@lru_cache(32)
def patches(git, base, head):
    """The hunks of each path. Binary files and pure renames have none."""
    sections = iter(re.split(r"(?m)^diff --git ", git.text("diff", "-M", f"{base}...{head}"))[1:])
    result = {}
    for file in diff(git, base, head):
        if file.status == "changed":  # git prints a change of type as a removal and an addition
            next(sections)
        if hunks := re.search(r"(?ms)^@@ .*", next(sections)):
            result[file.path] = hunks[0].removesuffix("\n")
    return result


def shows_line(pull, path, line, side):
    patch = patches(pull.repo.git, pull.base_oid, pull.head_oid).get(path, "")
    hunks = re.findall(r"(?m)^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", patch)
    spans = [hunk[:2] if side == "LEFT" else hunk[2:] for hunk in hunks]
    return any(0 <= line - int(start) < int(length or 1) for start, length in spans)


def pulls_with(repo, oid):
    pulls = repo.pulls.values()
    return [pull for pull in pulls if oid == pull.merge_commit or any(commit.oid == oid for commit in commits(pull))]


@lru_cache(4096)
def distance(git, base, head):
    """How far the head is behind, and how far ahead."""
    return tuple(map(int, git.text("rev-list", "--left-right", "--count", f"{base}...{head}").split()))


@lru_cache(4096)
def file_at(git, commit, path):
    return git.read(f"{commit}:{path}")


def relation(ahead, behind):
    return "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical"
