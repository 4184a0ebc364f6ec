"""Works out which CI a rule file waits for: which of the repository's workflows, and which checks from elsewhere."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pullwright.authoring.action.installed import action_jobs
from pullwright.authoring.action.presence import FOLDER
from pullwright.authoring.workflows import Workflow, table_of, texts_of
from pullwright.language.attributes import EQUALITY
from pullwright.language.conditions import Comparison, parse_comparison
from pullwright.language.facts import Check
from pullwright.language.matching import could_fit
from pullwright.model.text import in_code
from pullwright.rules.relay import RELAY, REVIEW_RELAY
from pullwright.rules.triggers import Triggers

NAME = "Pullwright"
"""The name of the workflow that runs the Action."""
_ACTIONS_APP = "@github-actions/"


class AwaitedCI(NamedTuple):
    """The CI whose end can change a verdict."""

    workflows: tuple[str, ...] = ()
    others: tuple[str, ...] | None = ()
    """The names of the checks and statuses that other services report. None if any may matter."""
    names_others: bool = False
    """Whether a condition names a check that no workflow reports."""
    left_out: tuple[str, ...] = ()
    """A sentence for each workflow whose checks may matter, and that cannot be listened to."""


def awaited_ci(triggers: Triggers, workflows: Sequence[Workflow]) -> AwaitedCI:
    """Returns the CI that the conditions read. A merge reads all of it, since branch protection may require any."""
    ours = {NAME, RELAY, REVIEW_RELAY, *(job.workflow.run_name for job in action_jobs(workflows))}
    own_names = {name.casefold() for name in ours}
    theirs = [each for each in workflows if each.path.startswith(FOLDER) and each.run_name.casefold() not in own_names]
    comparisons = [each for each in map(parse_comparison, triggers.checks) if Check(each.operand).is_of_ci]
    named = [each for each in comparisons if not each.counted and each.value is not None]
    reads_all = triggers.any_check or len(named) < len(comparisons)
    awaited = {each.run_name for each in theirs if reads_all and each.jobs and _checks_heads(each)}
    others: set[str] = set()
    has_pattern = False
    for comparison in named:
        found = [each for each in theirs if each.can_run_on_pulls and _reports(each, comparison)]
        is_exact = comparison.operator in EQUALITY
        if not found or not is_exact:
            awaited |= {each.run_name for each in theirs if _checks_heads(each) and _may_report(each, is_exact)}
        awaited |= {each.run_name for each in found}
        has_pattern |= not is_exact
        if is_exact and not found and not comparison.operand.startswith(_ACTIONS_APP):
            name = comparison.operand
            others.add(name.partition("/")[2] if name.startswith("@") and "/" in name else name)
    left_out = tuple(_left_out(workflows)) if reads_all or comparisons else ()
    other_names = None if reads_all or has_pattern else tuple(sorted(others))
    return AwaitedCI(tuple(sorted(awaited)), other_names, bool(others), left_out)


def _left_out(workflows: Sequence[Workflow]) -> Iterator[str]:
    ours = [job.workflow for job in action_jobs(workflows)]
    for each in (each for each in workflows if each.path.startswith(FOLDER) and each not in ours):
        # Our own are written afresh.
        if not each.document and not each.path.startswith(f"{FOLDER}pullwright"):
            yield f"{in_code(each.path)} is not a valid workflow, so its end starts no run. Mend it."
        elif each.run_name.casefold() == NAME.casefold() and _checks_heads(each):
            yield f"{in_code(each.path)} has the same name as the Action's, so its end starts no run. Rename it."


def _reports(workflow: Workflow, comparison: Comparison) -> bool:
    if comparison.operator not in EQUALITY:
        names = [name for job in workflow.jobs for name in job.names]
        return could_fit(comparison, [*names, *(_ACTIONS_APP + name for name in names)])
    name = comparison.operand.removeprefix(_ACTIONS_APP)
    return any(not job.is_vague and (job.may_report(name) or job.title == name) for job in workflow.jobs)


def _may_report(workflow: Workflow, is_exact: bool) -> bool:
    """Whether a job whose name is known only when it runs could be the one that a condition is about."""
    return any(job.is_vague if is_exact else not job.is_known for job in workflow.jobs)


def _checks_heads(workflow: Workflow) -> bool:
    """Whether it usually puts checks on a pull request's head: it starts on one, or on a push to any branch."""
    if workflow.runs_on_pulls or "push" not in workflow.events:
        return workflow.runs_on_pulls
    push = table_of(workflow.events["push"])
    if "branches" in push:
        return any("*" in pattern for pattern in texts_of(push["branches"]))
    return "branches-ignore" in push or not {"tags", "tags-ignore"} & push.keys()
