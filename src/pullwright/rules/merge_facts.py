"""The facts as a merge must see them: whatever another rule could still change is unknown."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pullwright.language.conditions import Group, leaves
from pullwright.model.verdict import Incomplete, Unknown, Verdict
from pullwright.rules.evaluation import Evaluation, Verdicts
from pullwright.rules.labels.fixed_point import KINDS, Item, LabelChange, changes_if_matched
from pullwright.rules.ruleset import Rule, Ruleset


def merge_facts(
    ruleset: Ruleset, rule: Rule, test: Group, settled: Evaluation, unsteady: Mapping[str, Rule]
) -> Evaluation:
    """Returns an evaluation in which all that a rule other than `rule` could still change is unknown.

    `settled` leaves out `rule`'s own label changes. `unsteady` has the attributes that other actions may change.
    """
    doubts: dict[str, Any] = {name: _because_of(other) for name, other in unsteady.items()}
    # A requirement that its action has decided does not read the facts again.
    decided = [leaf.comparison for leaf in leaves(test) if leaf.comparison.given]
    undone: Verdicts = {c: Verdict(doubts[c.attribute.name]) for c in decided if c.attribute.name in doubts}
    kinds = [kind for kind in KINDS if isinstance(settled.facts[kind], tuple)]
    state: dict[Item, str] = {(kind, name.casefold()): name for kind in kinds for name in settled.facts[kind]}
    open_changes: dict[Item, LabelChange] = {}
    # One doubtful label can leave further rules undecided.
    while True:
        for kind in kinds:
            if changes := [change for change in open_changes.values() if change.kind == kind]:
                certain = tuple(name for item, name in state.items() if item[0] == kind and item not in open_changes)
                possible = tuple(state.get(change.item, change.name) for change in changes)
                doubts[kind] = Incomplete(certain, _because_of(changes[0].rule), possible)
        evaluation = Evaluation(settled.facts.changed(doubts), known=dict(undone)) if doubts else settled
        others = (other for other in ruleset.rules if other is not rule)
        new = {change.item: change for change in _unmet(others, evaluation, state) if change.item not in open_changes}
        if not new:
            return evaluation
        open_changes |= new


def _unmet(rules: Iterable[Rule], evaluation: Evaluation, state: Mapping[Item, str]) -> Iterator[LabelChange]:
    """Yields the label changes that have not been made because a rule is undecided, looping, failing or overridden."""
    for rule in rules:
        truth = evaluation.truth(rule.test)
        changes = [] if truth is False else list(changes_if_matched(rule, evaluation, state))
        if truth is not True and "label" in rule.actions:
            changes += [LabelChange(rule, "label", name, False) for name in rule.actions["label"].toggle]
        yield from (change for change in changes if change.present != (change.item in state))


def _because_of(rule: Rule) -> Unknown:
    return Unknown(f'the rule "{rule.name}" could still change it')
