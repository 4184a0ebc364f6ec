"""What the editor works on. `edit` and `serve` each have their own kind."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pullwright.editor.analysis import RepositoryAnalysis
from pullwright.model.errors import PullwrightError
from pullwright.model.finding import Source
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.ruleset import Ruleset
from pullwright.web.auth import Visitor


class Opened(NamedTuple):
    source: Source
    """With no text where there is no rule file yet."""
    version: str
    """Tells this content from any other. It comes back with the text to save."""


class Choice(NamedTuple):
    """A pull request to try the rules on."""

    key: str
    """Searching for it finds this one first."""
    title: str
    author: str


class Saved(NamedTuple):
    message: str
    version: str
    link: str | None = None


class ChangedElsewhere(PullwrightError):
    def __init__(self, now: Opened) -> None:
        super().__init__(f"`{now.source.name}` was changed elsewhere since you opened it, so nothing was saved.")
        self.now = now


class Workspace(ABC):
    """Its methods run in worker threads. Keep a study for each repository, since it takes time to make."""

    name: str
    """The repository's."""
    analysis: RepositoryAnalysis
    no_evaluation: str | None = None
    """Why the rules are not run for this visitor. A run can take seconds, which a mere reader must not spend."""

    @abstractmethod
    def open(self) -> Opened:
        """Called when the page loads, which is also the time to replace a `study` that is out of date."""

    @abstractmethod
    def saving(self, visitor: Visitor) -> str | None:
        """The words on the button, such as "Save". None for someone who may only download."""

    @abstractmethod
    def save(self, text: str, version: str, visitor: Visitor) -> Saved:
        """Raises ChangedElsewhere if `version` is not the latest."""

    def pulls(self, query: str, most: int) -> list[Choice]:
        """The best first. Those from git history, unless a forge has more to offer."""
        return list(islice(self._past(query), most))

    def inputs(self, key: str, ruleset: Ruleset) -> PlanInput:
        """Of one of `pulls`."""
        return PlanInput(self.analysis.facts(self.analysis.positions[key], ruleset))

    def _past(self, query: str) -> Iterator[Choice]:
        pulls = self.analysis.project.pulls
        positions = self.analysis.positions
        words = query.casefold().split()
        exact = positions.get(query, positions.get(f"#{query}"))
        if exact is not None:
            yield Choice(query if query in positions else f"#{query}", pulls[exact].title, pulls[exact].author)
            return
        for position, pull in enumerate(pulls):
            text = f"{pull.name} {pull.title} {pull.author}".casefold()
            if all(word in text for word in words) or pull.commit.startswith(query):
                yield Choice(self.analysis.key(position), pull.title, pull.author)
