"""Orders a plan's steps so that a crash or a failure between any two of them loses nothing.

A label may be all that keeps a rule matching, and an action may end its own rule's match. What would not be planned
again afterwards goes first.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pullwright.model.effects import ChangeAssignees, ChangeLabels, GiveCommand, Step
from pullwright.rules.actions import ACTIONS
from pullwright.rules.labels.fixed_point import LabelChange, Settled
from pullwright.rules.ruleset import Rule, Ruleset


def in_order(ruleset: Ruleset, settled: Settled, steps: Sequence[Step], holds_labels: bool) -> list[Step]:
    """Returns the actions' steps and the label changes in a safe order, with at most one step that ends the plan.

    With `holds_labels`, the label changes and the steps that need them are left for a later evaluation.
    """
    rules = {rule.name: rule for rule in ruleset.acting_rules}
    position = {name: index for index, name in enumerate(rules)}
    steps = sorted(without_duplicates(steps), key=lambda step: position[step.rule])
    labels = [] if holds_labels else _label_steps(ruleset, settled)
    steps = [step for step in steps if not (holds_labels and step.needs_labels)]

    def can_follow_labels(step: Step) -> bool:
        return step.needs_labels or settled.rounds[-1].truth(rules[step.rule].test) is True

    def may_end_match(step: Step) -> bool:
        return bool(ACTIONS[step.action].changes)

    ordinary = sorted((step for step in steps if not step.effect.ends_plan), key=may_end_match)
    later = [step for step in ordinary if step.needs_labels or (may_end_match(step) and can_follow_labels(step))]
    first = [step for step in ordinary if step not in later]
    last = next((step for step in steps if step.effect.ends_plan), None)
    if last is None or can_follow_labels(last):
        return [*first, *labels, *later, *filter(None, [last])]
    # A command has to be answered while its rule still matches.
    ending_rules = () if isinstance(last.effect, GiveCommand) else (last.rule,)
    return [*first, last, *(replace(step, follows_ending=step.rule in ending_rules) for step in labels), *later]


def without_duplicates(steps: Iterable[Step]) -> Iterator[Step]:
    """Yields the first step for each subject, so that what two rules or commands ask for is done once."""
    seen: set[str] = set()
    for step in steps:
        if (subject := step.effect.subject) not in seen:
            seen.add(subject)
            yield step


def _label_steps(ruleset: Ruleset, settled: Settled) -> list[Step]:
    grouped: dict[tuple[Rule, str], list[LabelChange]] = {}
    for change in settled.changes:
        grouped.setdefault((change.rule, change.kind), []).append(change)
    if not grouped:
        return []
    steps = []
    changes = [("assignee", "assign", ChangeAssignees), ("label", "label", ChangeLabels)]
    # What conditions read goes last: it may end the match that a retry after a crash would need.
    if "assignee" in ruleset.attributes:
        changes.reverse()
    for kind, action, effect_class in changes:
        for rule in ruleset.rules:
            if own_changes := grouped.get((rule, kind)):
                add = tuple(change.name for change in own_changes if change.present)
                remove = tuple(change.name for change in own_changes if not change.present)
                steps.append(Step(rule.name, action, effect_class(add, remove)))
    return steps
