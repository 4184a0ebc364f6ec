"""The order of a plan's steps, such that a crash or a failure between any two of them loses nothing.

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
    """With `holds_labels`, labels and all that needs them are left for a later look."""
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
    owed = () if isinstance(last.effect, GiveCommand) else (last.rule,)
    return [*first, last, *(replace(step, follows_ending=step.rule in owed) for step in labels), *later]


def without_duplicates(steps: Iterable[Step]) -> Iterator[Step]:
    """Two rules or commands that ask for the same thing get it once."""
    seen: set[str] = set()
    for step in steps:
        if (subject := step.effect.subject) not in seen:
            seen.add(subject)
            yield step


def _label_steps(ruleset: Ruleset, settled: Settled) -> list[Step]:
    grouped: dict[tuple[Rule, str], list[LabelChange]] = {}
    for change in settled.changes:
        grouped.setdefault((change.rule, change.kind), []).append(change)
    steps = []
    changes = [("assignee", "assign", ChangeAssignees), ("label", "label", ChangeLabels)]
    # What conditions read goes last: it may end the match that a retry after a crash would need.
    for kind, action, effect_class in reversed(changes) if "assignee" in ruleset.attributes else changes:
        for rule in ruleset.rules if grouped else ():
            if wanted_changes := grouped.get((rule, kind)):
                add, remove = (
                    tuple(w.name for w in wanted_changes if w.present is present) for present in (True, False)
                )
                steps.append(Step(rule.name, action, effect_class(add, remove)))
    return steps
