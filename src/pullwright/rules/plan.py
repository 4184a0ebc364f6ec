"""A plan: what became of each rule, and the effects that would change something."""

from dataclasses import dataclass, field
from datetime import datetime

from pullwright.language.conditions import Group, decided_requirement
from pullwright.model.effects import Step
from pullwright.model.permits import Reason, Refusal
from pullwright.model.text import moment
from pullwright.model.verdict import Truth, Unknown, Verdict
from pullwright.rules import waits
from pullwright.rules.commands.planner import CommandPlan
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.queue.eligibility import QueueDecision
from pullwright.rules.ruleset import Rule
from pullwright.rules.waits import Wait

_SHOWN_AS = {
    Reason.CHECKS_EXPECTED: "the expected checks have started",
    Reason.CHECKS_UNMET: "the conditions hold with every check of the commit",
    Reason.FINISHED_BRANCH: "the base is not a finished topic branch",
    Reason.UNFINISHED_COPY: "the copy has been given its labels",
    Reason.UNRESOLVED_CONFLICT: "no conflict is left unresolved",
    Reason.ALREADY_LANDED: "it is not in the base branch yet",
}
"""The refusals that no condition in the Summary shows, each as the requirement that is unmet."""


@dataclass
class RuleOutcome:
    """What became of one rule."""

    rule: Rule
    truth: Truth
    """The verdict of the user's conditions on the facts as given."""
    conditions: Group
    """Those conditions and the ones that its actions add."""
    remarks: list[str] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    """An action's name, and why it failed."""
    refusal: Refusal | None = None
    """Why its merge may not land, if the conditions do not show that."""

    def hold(self, refusal: Refusal, action: str) -> None:
        if refusal.reason in (Reason.NOT_ASKED, Reason.CONDITION_UNMET):
            return
        self.refusal = refusal
        self.remarks.append(waits.as_remark(refusal.text, refusal.advice))
        if refusal.reason in _SHOWN_AS:
            unmet = decided_requirement(action, "base", _SHOWN_AS[refusal.reason], Verdict(False))
            self.conditions = Group("and", (*self.conditions.members, unmet))


@dataclass
class Plan:
    inputs: PlanInput
    given: Evaluation
    settled: Evaluation
    """With the plan's labels and assignees in place."""
    commands: CommandPlan
    outcomes: list[RuleOutcome] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    """In the order in which to carry them out. After one that ends the plan, only what `is_owed` is."""
    notes: list[str] = field(default_factory=list)
    """To be added to our memory of the pull request."""
    waiting: list[Unknown] = field(default_factory=list)
    """Unknown facts that an action depends on."""
    must_replan: bool = False
    """Carrying out the plan stops a rule from matching, which has to be seen to be recorded."""
    next_flip: datetime | None = None
    """When time alone could next change a verdict."""
    queue_decision: QueueDecision | None = None
    """What the merge queue is to be told, on the server."""
    watched: list[Group] = field(default_factory=list)
    """The conditions of queues, protections and freezes that were consulted."""
    is_queue_draft: bool = False
    """No rule runs on it, and it gets no Summary."""
    waits: list[Wait] = field(default_factory=list)
    """What keeps a merge that has been asked for from happening."""

    @property
    def awaits_forge(self) -> bool:
        """An action depends on something that the forge is still working out."""
        return any(unknown.computing for unknown in self.waiting)

    def remark_on(self, wait: Wait, since: datetime | None) -> None:
        """Adds to the Summary what only carrying out the plan can tell of a wait."""
        for outcome in (outcome for outcome in self.outcomes if outcome.rule.name == wait.rule):
            if wait.is_put_off:
                outcome.remarks.append(waits.as_remark(wait.text, wait.advice))
            if since and wait.report_after >= waits.PUT_OFF:
                outcome.remarks.append(f"It has waited since {moment(since)}.")

    def matches(self, outcome: RuleOutcome) -> bool:
        """As the pull request is, or with the plan's labels and assignees."""
        return outcome.truth is True or self.settled.truth(outcome.rule.test) is True
