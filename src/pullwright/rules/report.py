"""What a look at one pull request found and did."""

from dataclasses import dataclass, field

from pullwright.model.effects import Step
from pullwright.rules.plan import Plan


@dataclass
class Report:
    plan: Plan
    """The verdicts."""
    steps: list[Step] = field(default_factory=list)
    failures: list[tuple[str, str, str]] = field(default_factory=list)
    """The rule, the action and the reason."""
    applied: bool = False

    @classmethod
    def without_acting(cls, plan: Plan) -> "Report":
        return cls(plan, plan.steps, failures_in(plan))

    @property
    def steps_in_file_order(self) -> list[Step]:
        position = {outcome.rule.name: index for index, outcome in enumerate(self.plan.outcomes)}
        return sorted(self.steps, key=lambda step: (position.get(step.rule, len(position)), step.action != "label"))


def failures_in(plan: Plan) -> list[tuple[str, str, str]]:
    return [(outcome.rule.name, action, why) for outcome in plan.outcomes for action, why in outcome.failures]
