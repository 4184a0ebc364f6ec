"""Thousands of pull requests at little cost.

Each is one real commit on the base that replaces whole files. So it conflicts exactly when the base has changed one of
those files since, and the stand-in can answer for it without starting git.
"""

import itertools
import time
from dataclasses import dataclass

from ..git import NO_COMMIT, Commit, Git, Person
from . import changes
from .model import Pull

_serial = itertools.count(1)


@dataclass
class Shortcut:
    git: Git
    commit: Commit
    files: list

    def behind(self, tip):
        return changes.distance(self.git, tip, self.commit.parents[0])[0]

    def conflicts_with(self, tip):
        moved = {file.path for file in changes.diff(self.git, self.commit.parents[0], tip)}
        return any(file.path in moved for file in self.files)


def commits(repo, path_lists):
    """One commit on the default branch's tip for each list of paths, on no branch yet."""
    state, author = repo.model, Person("alice", "alice@example.com", int(time.time()))
    tip, script = state.branches[state.default_branch], []
    for mark, paths in enumerate(path_lists, 1):
        script.append(f"commit refs/scratch\nmark :{mark}\ncommitter {author}\ndata 7\nChange\nfrom {tip}\n")
        script += [f"M 100644 inline {path}\ndata 10\n{next(_serial):09}\n" for path in paths]
        script.append(f"\nget-mark :{mark}\n")
    script.append(f"reset refs/scratch\nfrom {NO_COMMIT}\n")
    oids = state.git.text("fast-import", "--quiet", stdin="".join(script).encode()).split()
    for oid, paths in zip(oids, path_lists, strict=True):
        files = [changes.File(path, None, "modified", oid, 1, 1) for path in paths]
        state.shortcuts[oid] = Shortcut(state.git, Commit(oid, NO_COMMIT, [tip], author, author, "Change"), files)
    return oids


def open_many(repo, path_lists, title="A change", announce=True):
    """Gives the stand-in's own pull requests. `driven` makes one of them the driver's."""
    state, hub = repo.model, repo.forge.hub
    with hub.lock:
        pulls = []
        for number in range(len(state.pulls) + 1, len(state.pulls) + 1 + len(path_lists)):
            ends = state.default_branch, state, f"bulk-{number}"
            pulls.append(Pull(state, number, hub.user("alice"), title, "", *ends, False, False))
            state.pulls[number] = pulls[-1]
        _set_heads(repo, pulls, commits(repo, path_lists), announce)
    return pulls


def push(repo, pulls):
    """Gives each a new head, with the same paths, on the base as it is now."""
    with repo.forge.hub.lock:
        paths = [[file.path for file in changes.files(pull)] for pull in pulls]
        _set_heads(repo, pulls, commits(repo, paths), announce=True)


def _set_heads(repo, pulls, oids, announce):
    state, hooks = repo.model, repo.forge.hooks
    updates = "".join(f"update refs/heads/{pull.head} {oid}\n" for pull, oid in zip(pulls, oids, strict=True))
    state.git.call("update-ref", "--stdin", stdin=updates.encode())
    if len(pulls) > 100:
        state.git.call("pack-refs", "--all")
    for pull, oid in zip(pulls, oids, strict=True):
        pull.head_oid, pull.base_oid, state.branches[pull.head] = oid, state.branches[pull.base], oid
        pull.touch()
    meddle, hooks.meddle = hooks.meddle, hooks.meddle if announce else lambda delivery: []
    hooks.notice(pulls[0].author, state, pulls=pulls, checks=())
    hooks.meddle = meddle


def driven(repo, pull):
    return repo._pull(repo.api("GET", f"/pulls/{pull.number}"))
