"""What a merge may need to know beyond the pull request itself. It is read only when a merge rests on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from pullwright.language.facts import Check
from pullwright.model.history import BranchUse, Changes, EarlierChecks, NamedCheck, Trace
from pullwright.model.pull import CheckRun, Pull
from pullwright.model.verdict import Unknown

RECENT_PULLS = 6
"""How many other pull requests tell which checks to expect on a head."""
CLOSED_PULLS_TRACED = 50


class ForgeHistory(ABC):
    """The past of one repository's pull requests and branches."""

    @abstractmethod
    def changes_since(self, pull: Pull, comment_id: int, in_review: bool) -> Changes | None:
        """None if the comment is gone."""

    @abstractmethod
    def earlier_checks(self, pull: Pull) -> EarlierChecks | Unknown: ...

    @abstractmethod
    def other_check_runs(self, pull: Pull) -> tuple[CheckRun, ...]:
        """The runs on the head that are not among `pull.checks`."""

    @abstractmethod
    def branch_use(self, branch: str) -> BranchUse: ...

    @abstractmethod
    def traces(self) -> Iterator[Trace]:
        """What our account has left on each open pull request, and on those that were closed last."""


def of_ci(checks: Iterable[NamedCheck]) -> frozenset[NamedCheck]:
    return frozenset(check for check in checks if Check(*check).is_of_ci)
