"""The report of what an evaluation of one pull request found and did."""

from dataclasses import dataclass, field
from typing import Any

from pullwright.model.effects import Step
from pullwright.model.text import unescaped
from pullwright.model.verdict import Unknown
from pullwright.rules.plan import Plan


@dataclass
class Report:
    """The verdicts on one pull request, with the steps that were planned or taken and their failures."""

    plan: Plan
    """The plan that holds the verdicts."""
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    """Each failure, as its rule, its action and its reason."""
    applied: bool = False

    @classmethod
    def without_acting(cls, plan: Plan) -> "Report":
        return cls(plan, plan.steps, failures_in(plan))

    @property
    def steps_in_file_order(self) -> list[Step]:
        """The steps in the order of the file's rules, and within a rule in the order of its actions."""
        rules = [outcome.rule for outcome in self.plan.outcomes]
        position = {key: index for index, key in enumerate((r.name, name) for r in rules for name in r.actions)}
        return sorted(self.steps, key=lambda step: position.get((step.rule, step.action), len(position)))

    def as_json(self) -> dict[str, Any]:
        plan = self.plan
        number = self.plan.given.facts["number"]
        result = {
            "number": None if isinstance(number, Unknown) else number,
            "matched": [outcome.rule.name for outcome in plan.outcomes if outcome.truth is True],
            "undecided": [outcome.rule.name for outcome in plan.outcomes if isinstance(outcome.truth, Unknown)],
            "actions": [step.as_json() for step in self.steps_in_file_order],
        }
        if self.failures:
            result["failed"] = [{"rule": r, "action": a, "error": unescaped(why)} for r, a, why in self.failures]
        if held := [{"rule": o.rule.name, **o.refusal.as_json()} for o in plan.outcomes if o.refusal]:
            result["held"] = held
        if plan.next_flip:
            result["next-change"] = plan.next_flip.isoformat()
        return result


def failures_in(plan: Plan) -> list[tuple[str, str, str]]:
    of_rules = [(outcome.rule.name, action, why) for outcome in plan.outcomes for action, why in outcome.failures]
    return of_rules + plan.commands.failures
