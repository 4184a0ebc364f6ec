"""One repository as the forge knows it: its files, checks and pull requests. Nothing here asks the product."""

import copy
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from tests.forges.github import protection
from tests.forges.github.model import Clock

BOT = "pullwright[bot]"
QUEUE_PREFIX = "mergify/merge-queue/"
SHARED = "shared.txt"
"""The one file that changes can disagree on. Every other change adds a file of its own."""


def seconds_since(timestamp):
    return Clock.at - datetime.fromisoformat(timestamp).timestamp()


def is_red(files):
    """What the tests say: `broken` fails alone, and `left` and `right` fail together."""
    kinds = {name.partition("-")[0] for name in files}
    return "broken" in kinds or {"left", "right"} <= kinds


@dataclass(frozen=True)
class Seen:
    """A pull request at one moment."""

    number: int
    base: str
    head: str
    labels: frozenset
    opinions: tuple
    is_draft: bool

    @classmethod
    def of(cls, pull):
        labels = frozenset(label.name for label in pull.labels)
        opinions = tuple(review.state for review in protection.opinions(pull))
        return cls(pull.number, pull.base, pull.head_oid, labels, opinions, pull.draft)


class Scene:
    def __init__(self, repository):
        self.repository = repository
        self.pulls, self.tips = {}, {}
        self.files = cache(self._files)

    def now(self):
        """A copy with the branches and the pull requests as they are at this moment."""
        scene = copy.copy(self)
        scene.tips = dict(self.repository.branches)
        scene.pulls = {number: copy.copy(pull) for number, pull in self.repository.pulls.items()}
        for pull in scene.pulls.values():
            pull.timeline = list(pull.timeline)
        return scene

    def _files(self, commit):
        return frozenset(self.repository.git.text("ls-tree", "--name-only", commit).split()) - {SHARED}

    def has_conflict_markers(self, commit):
        return b"<<<<<<<" in self.repository.git.read(f"{commit}:{SHARED}")[2]

    def changes(self, state="open"):
        """The pull requests but for the queue's drafts."""
        return [pull for pull in self.pulls.values() if pull.state == state and not pull.head.startswith(QUEUE_PREFIX)]

    def results(self, commit):
        """The newest run of each CI job: its conclusion, or None while it runs."""
        runs = self.repository.check_runs_of(commit)
        return {run.name: run.conclusion for run in runs if run.app.login != BOT}

    def builds(self):
        """Each push to one of the queue's branches."""
        return [move for move in self.repository.activity if move.branch.startswith(QUEUE_PREFIX) and move.after]

    def last_push(self, pull):
        """The push that gave it its head, unless that is its first."""
        moves = (move for move in reversed(pull.head_repo.activity) if move.branch == pull.head)
        return next((move for move in moves if move.after == pull.head_oid and move.moment > pull.moment), None)

    def is_protected(self, branch):
        return bool(self.repository.protections_of(branch))

    def pulls_from(self, branch):
        return [pull for pull in self.pulls.values() if pull.head == branch and pull.head_repo is self.repository]

    def has_taken_merges(self, branch):
        return any(pull.base == branch and pull.merged_by for pull in self.pulls.values())

    def said_on(self, number, after=0):
        comments = self.repository.pulls[number].comments
        return [comment.body for comment in comments if comment.author.login == BOT and comment.moment > after]
