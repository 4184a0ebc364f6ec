"""What an action is, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pullwright.language.conditions import Node
from pullwright.language.facts import MERGIFY_LOGIN, Facts
from pullwright.language.templates import Template
from pullwright.model.effects import Effect
from pullwright.model.landing import Permit
from pullwright.model.pull import NOT_READ, Need, Pull
from pullwright.model.questions import Answer, Question
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.memory import Memory
from pullwright.rules.quoting import quoted
from pullwright.rules.ruleset import Rule, Ruleset
from pullwright.rules.situation import Situation

T = TypeVar("T")


class Undecided(Exception):
    """The action needs a fact that is unknown, and so does nothing."""

    def __init__(self, why: Unknown) -> None:
        self.why = why


class ActionFailed(Exception):
    """The action cannot be carried out as written. The message is Markdown, and ends with a full stop."""


def known(value: T | Incomplete | Unknown) -> T:
    if isinstance(value, Unknown | Incomplete):
        raise Undecided(value if isinstance(value, Unknown) else value.why)
    return value


def account_in(text: str) -> str | None:
    """The login in a rendered `bot_account`. None stands for ourselves, as `mergify[bot]` does."""
    login = text.strip().removeprefix("@")
    return None if login.casefold() in ("", MERGIFY_LOGIN) else login


def require(situation: Situation, needs: Need) -> None:
    """Parts of the pull request that no rule needs are read on demand."""
    if not situation.has_read(needs):
        raise Undecided(NOT_READ)


@dataclass
class Turn:
    """One rule's turn to act."""

    ruleset: Ruleset
    rule: Rule
    situation: Situation
    evaluation: Evaluation
    remarks: list[str] = field(default_factory=list)
    """Markdown for the rule's part of the Summary."""
    failures: list[str] = field(default_factory=list)
    permit: Permit | None = None
    """For an action that merges."""
    refresh: int | None = None
    """The comment of a `refresh` command that is being carried out."""

    def fail(self, reason: str) -> None:
        """One part of the action cannot be done, and the rest goes on. See ActionFailed."""
        self.failures.append(reason)

    @property
    def facts(self) -> Facts:
        return self.evaluation.facts

    @property
    def pull(self) -> Pull:
        return self.situation.pull

    @property
    def memory(self) -> Memory:
        return known(self.situation.memory)

    def fact(self, name: str) -> Any:
        return known(self.facts[name])

    def ask(self, question: Question[Answer]) -> Answer:
        return known(self.situation.ask(question))

    def text(self, template: Template, extra: Mapping[str, Any] | None = None) -> str:
        return known(template.render(self.facts, extra))

    def markdown(self, template: Template, extra: Mapping[str, Any] | None = None) -> str:
        return known(template.render(self.facts, extra, quoted))

    def login(self, bot_account: Template | None) -> str | None:
        return None if bot_account is None else account_in(self.text(bot_account))


def _nothing(*_: Any) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Action:
    plan: Callable[[Any, Turn], Iterable[Effect]] = _nothing
    """What would change, given the options, now that the rule matches and the requirements hold."""
    otherwise: Callable[[Any, Turn], Iterable[Effect]] = _nothing
    """The same, for a rule that does not match."""
    requires: Callable[[Any, Situation], Iterable[Node]] = _nothing
    needs: Need = Need.NOTHING
    changes: tuple[str, ...] = ()
    """Attributes that it changes. Nothing is merged on them while the action is undecided, due or failing."""
    notes: Callable[[Any, Turn], Iterable[str]] = _nothing
    """What to remember when the rule does not match."""
