"""Applies the rule file's `retry_rules` to a failed check."""

from collections.abc import Sequence
from contextlib import suppress

from pullwright.config.schema import RetryRule, Settings
from pullwright.language.patterns import TimeBudget, TooSlow
from pullwright.model.pull import CheckRun


def rule_for(settings: Settings, check: str) -> RetryRule | None:
    """Returns the first of the `retry_rules` that matches a check's name."""
    budget = TimeBudget()
    with suppress(TooSlow):
        return next((rule for rule in settings.retry_rules if rule.checks.search(check, budget)), None)
    return None


def is_workflow_running(run: CheckRun, runs: Sequence[CheckRun]) -> bool:
    """Whether another job of this run's workflow has yet to end. GitHub re-runs no job until then."""
    together = (run.app, run.workflow, run.event)
    return run.workflow is not None and any(
        other.state == "pending" and (other.app, other.workflow, other.event) == together for other in runs
    )
