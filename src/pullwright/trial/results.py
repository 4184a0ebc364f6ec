"""What became of a trial and of each of its steps."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from pullwright.model.text import counted, listed

Outcome = Literal["held", "limited", "failed", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("held", "limited", "failed", "skipped")


class StepEnded(Exception):
    """Ends a step that has not held, with the cause and what to change."""

    outcome: ClassVar[Outcome]

    def __init__(self, cause: str, change: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.change = change


class Failed(StepEnded):
    """Something that Pullwright depends on does not work."""

    outcome = "failed"


class Limited(StepEnded):
    """The forge, a setting or the token rules something out, and Pullwright works without it."""

    outcome = "limited"


class Skipped(StepEnded):
    """The step cannot be tried here."""

    outcome = "skipped"


class Request(NamedTuple):
    """One request to the forge's API. It holds no header, query or body, which is where secrets would be."""

    method: str
    path: str
    status: int
    messages: tuple[str, ...]
    """The forge's error messages. GraphQL sends them with status 200 too."""


@dataclass
class StepResult:
    """One row of the table."""

    name: str
    title: str
    outcome: Outcome
    cause: str = ""
    change: str = ""
    requests: list[Request] = field(default_factory=list)
    blocked_by: str | None = None
    """The step for whose failure this one was skipped."""

    def as_json(self) -> dict[str, Any]:
        return {
            "step": self.name,
            "title": self.title,
            "result": self.outcome,
            "cause": self.cause or None,
            "change": self.change or None,
            "requests": [request._asdict() for request in self.requests],
        }


@dataclass
class TrialReport:
    """The results of a trial, with the versions and the kind of token."""

    about: dict[str, str]
    steps: list[StepResult] = field(default_factory=list)
    is_interrupted: bool = False

    @property
    def has_passed(self) -> bool:
        return not self.is_interrupted and all(step.outcome != "failed" for step in self.steps)

    @property
    def tally(self) -> str:
        """The number of steps with each outcome, as a sentence."""
        outcomes = [step.outcome for step in self.steps]
        counts = (f"{outcomes.count(outcome)} {outcome}" for outcome in OUTCOMES if outcome in outcomes)
        return f"{counted(len(outcomes), 'step')}: {listed(counts)}."

    def as_json(self) -> dict[str, Any]:
        steps = [step.as_json() for step in self.steps]
        return {**self.about, "passed": self.has_passed, "interrupted": self.is_interrupted, "steps": steps}
