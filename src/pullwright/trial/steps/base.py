"""The declaration of one step of a trial."""

from collections.abc import Callable
from typing import NamedTuple

from pullwright.trial.workspace import Workspace


class TrialStep(NamedTuple):
    """One thing that a trial tries."""

    name: str
    title: str
    """What is true if the step holds."""
    run: Callable[[Workspace], None]
    """Returns if the step holds. Otherwise it raises a `results.StepEnded`, or any error."""
    needs: tuple[str, ...] = ("open",)
    """The earlier steps that must not have failed."""
    advice: str = ""
    """What to change if the step fails, and the failure does not say."""
    provokes_errors: bool = False
    """Whether the step sends a request that the forge should refuse."""
