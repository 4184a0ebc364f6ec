"""The interface between the editor and the place where a rule file lives. `edit` and `serve` each implement it."""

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
    """A rule file as it was read from its workspace."""

    source: Source
    """The file's content, which is empty if there is no rule file yet."""
    version: str
    """An identifier of this content. It comes back with the text to save, to detect changes made elsewhere."""


class Choice(NamedTuple):
    """A pull request to try the rules on."""

    key: str
    """The search query that finds this pull request first."""
    title: str
    author: str


class Saved(NamedTuple):
    """The result of saving: a message for the user, the new version, and perhaps a link to the change."""

    message: str
    version: str
    link: str | None = None


class ChangedElsewhere(PullwrightError):
    """Saving was refused because the file has changed since it was opened. `now` is its present content."""

    def __init__(self, now: Opened) -> None:
        super().__init__(f"`{now.source.name}` was changed elsewhere since you opened it, so nothing was saved.")
        self.now = now


class Workspace(ABC):
    """A repository's rule file, which the editor opens, tries on pull requests and saves.

    The methods run in worker threads. Keep one analysis for each repository, since it takes time to make.
    """

    name: str
    """The repository's name."""
    analysis: RepositoryAnalysis
    no_evaluation: str | None = None
    """Why the rules are not run for this visitor, if so. A run can take seconds, which a reader must not spend."""

    @abstractmethod
    def open(self) -> Opened:
        """Reads the rule file when the page loads. This is also the time to replace an outdated `analysis`."""

    @abstractmethod
    def saving(self, visitor: Visitor) -> str | None:
        """Returns the save button's text, such as "Save", or None for someone who may only download."""

    @abstractmethod
    def save(self, text: str, version: str, visitor: Visitor) -> Saved:
        """Saves the text. Raises ChangedElsewhere if `version` is not the latest."""

    def pulls(self, query: str, most: int) -> list[Choice]:
        """Returns the pull requests that match a search, best first. By default they come from git history."""
        return list(islice(self._past(query), most))

    def inputs(self, key: str, ruleset: Ruleset) -> PlanInput:
        """Returns what is needed to plan the pull request with this `Choice.key`."""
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
