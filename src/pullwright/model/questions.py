"""What the rules ask about things other than the pull request, and only when they need to know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from pullwright.model.effects import PostCheck
from pullwright.model.history import BranchUse, Changes, ExpectedChecks
from pullwright.model.pull import CheckRun, Comment, PullLink
from pullwright.model.verdict import Unknown

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Question(Generic[Answer]):
    offline: ClassVar[Any]
    """The answer where there is no forge to ask."""

    def is_lasting(self, answer: Answer) -> bool:
        """Whether this answer stays true, so that the question need not be asked again."""
        return False


_NO_FORGE = Unknown("there is no forge to ask")


@dataclass(frozen=True)
class Team(Question[tuple[str, ...]]):
    """Its members."""

    name: str
    offline = _NO_FORGE


@dataclass(frozen=True)
class Permission(Question[str]):
    login: str
    offline = _NO_FORGE


@dataclass(frozen=True)
class DefaultBranch(Question[str]):
    offline = "main"


@dataclass(frozen=True)
class MergeMethods(Question[tuple[str, ...]]):
    """Those that the repository allows."""

    offline = ("merge", "squash", "rebase")


@dataclass(frozen=True)
class Branches(Question[Mapping[str, str]]):
    """Each branch's commit."""

    offline = _NO_FORGE


@dataclass(frozen=True)
class BranchTip(Question[str | None]):
    """None if there is no such branch."""

    branch: str
    offline = ""


@dataclass(frozen=True)
class PullsFrom(Question[Sequence[PullLink]]):
    branch: str
    base: str
    offline = ()


@dataclass(frozen=True)
class OpenPulls(Question[Sequence[PullLink]]):
    offline = ()


@dataclass(frozen=True)
class IsMerged(Question[bool]):
    repository: str
    number: int
    offline = _NO_FORGE


@dataclass(frozen=True)
class RuleFileErrors(Question[int]):
    """How many errors the rule file would have once the pull request is merged."""

    base_sha: str
    head_sha: str
    offline = _NO_FORGE


@dataclass(frozen=True)
class IsSameChange(Question[bool]):
    """Whether the head is exactly an earlier head, brought up to date with the base branch."""

    before: str
    head_sha: str
    offline = False


@dataclass(frozen=True)
class CurrentComment(Question[tuple[Comment, str | None] | None]):
    """The comment as it is now and who last edited it, or None if it is gone."""

    id: int
    in_review: bool
    offline = None


@dataclass(frozen=True)
class RuleReview(Question[str]):
    """What the pull request does to the rules, as Markdown."""

    head_sha: str
    offline = _NO_FORGE


@dataclass(frozen=True)
class ChangesSince(Question[Changes | None]):
    """What has happened to the pull request since a comment was made, or None if the comment is gone."""

    comment: int
    in_review: bool
    head_sha: str
    offline = _NO_FORGE


@dataclass(frozen=True)
class ChecksExpected(Question[ExpectedChecks | None]):
    """The checks that should appear on the head. None where there is no forge."""

    number: int
    head_sha: str
    offline = None

    def is_lasting(self, answer: ExpectedChecks | None) -> bool:
        return answer is None or answer.have_appeared


@dataclass(frozen=True)
class OtherCheckRuns(Question[tuple[CheckRun, ...]]):
    """The runs on the head that the forge leaves out when a pull request is read."""

    head_sha: str
    offline = ()


@dataclass(frozen=True)
class UseOfBranch(Question[BranchUse]):
    branch: str
    offline = BranchUse()

    def is_lasting(self, answer: BranchUse) -> bool:
        return answer.has_taken_merges


@dataclass(frozen=True)
class UnresolvedPaths(Question[tuple[str, ...]]):
    """The paths at the head that still hold a conflict which a backport or a copy left."""

    base_sha: str
    head_sha: str
    offline = ()

    def is_lasting(self, answer: tuple[str, ...]) -> bool:
        return True


@dataclass(frozen=True)
class SameHead(Question[Sequence[int]]):
    """The other open pull requests with this head commit."""

    head_sha: str
    offline = ()


@dataclass(frozen=True)
class ChecksOf(Question[Mapping[str, PostCheck]]):
    """The checks that the rules would post for another pull request, if it had its head commit to itself."""

    number: int
    offline = _NO_FORGE
