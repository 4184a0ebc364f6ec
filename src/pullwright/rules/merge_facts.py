"""The facts as a merge must see them: whatever another rule could still change is unknown."""

from collections.abc import Mapping

from pullwright.language.conditions import Group, leaves
from pullwright.model.verdict import Unknown, Verdict
from pullwright.rules.evaluation import Evaluation, Verdicts
from pullwright.rules.labels.doubts import with_open_changes
from pullwright.rules.ruleset import Rule, Ruleset


def merge_facts(
    ruleset: Ruleset, rule: Rule, test: Group, settled: Evaluation, unsteady: Mapping[str, Rule]
) -> Evaluation:
    """Returns an evaluation in which all that a rule other than `rule` could still change is unknown.

    `settled` leaves out `rule`'s own label changes. `unsteady` has the attributes that other actions may change.
    """
    doubts = {name: _because_of(other) for name, other in unsteady.items()}
    # A requirement that its action has decided does not read the facts again.
    decided = [leaf.comparison for leaf in leaves(test) if leaf.comparison.given]
    undone: Verdicts = {c: Verdict(doubts[c.attribute.name]) for c in decided if c.attribute.name in doubts}
    others = (other for other in ruleset.rules if other is not rule)
    return with_open_changes(others, settled, lambda change, _: _because_of(change.rule), doubts, undone)


def _because_of(rule: Rule) -> Unknown:
    return Unknown(f'the rule "{rule.name}" could still change it')
