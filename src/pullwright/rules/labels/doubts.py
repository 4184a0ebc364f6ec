"""Finds the verdicts that rest on a label or an assignee which another rule changes, or may yet change."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pullwright.language.conditions import Group
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.rules.evaluation import Evaluation, Verdicts
from pullwright.rules.labels.fixed_point import ACTION_OF, KINDS, Item, LabelChange, Settled, changes_if_matched, settle
from pullwright.rules.ruleset import Rule, Ruleset

WhyOpen = Callable[[LabelChange, Evaluation], Unknown | None]
"""A function that says why a change which has not been made may still come. None means that it does not count."""


def with_open_changes(
    rules: Iterable[Rule], given: Evaluation, why_open: WhyOpen, doubts: Mapping[str, Any], known: Verdicts
) -> Evaluation:
    """Returns an evaluation in which each label and assignee that these rules may still change is unknown.

    `doubts` has other attributes that are to be unknown, and `known` the verdicts that are not to be worked out again.
    """
    rules = [rule for rule in rules if "label" in rule.actions or "assign" in rule.actions]
    doubts = dict(doubts)
    kinds = [kind for kind in KINDS if isinstance(given.facts[kind], tuple)]
    state: dict[Item, str] = {(kind, name.casefold()): name for kind in kinds for name in given.facts[kind]}
    open_changes: dict[Item, tuple[LabelChange, Unknown]] = {}
    # One doubtful label can leave further rules undecided.
    while True:
        for kind in kinds:
            if changes := [pair for pair in open_changes.values() if pair[0].kind == kind]:
                certain = tuple(name for item, name in state.items() if item[0] == kind and item not in open_changes)
                possible = tuple(state.get(change.item, change.name) for change, _ in changes)
                doubts[kind] = Incomplete(certain, changes[0][1], possible)
        evaluation = Evaluation(given.facts.changed(doubts), known=dict(known)) if doubts else given
        new = {
            change.item: (change, why)
            for change in _unmade(rules, evaluation, state)
            if change.item not in open_changes and (why := why_open(change, evaluation)) is not None
        }
        if not new:
            return evaluation
        open_changes |= new


def _unmade(rules: Iterable[Rule], evaluation: Evaluation, state: Mapping[Item, str]) -> Iterator[LabelChange]:
    """Yields the label changes that have not been made because a rule is undecided, looping, failing or overridden."""
    for rule in rules:
        truth = evaluation.truth(rule.test)
        changes = [] if truth is False else list(changes_if_matched(rule, evaluation, state))
        if truth is not True and "label" in rule.actions:
            changes += [LabelChange(rule, "label", name, False) for name in rule.actions["label"].toggle]
        yield from (change for change in changes if change.present != (change.item in state))


def label_actions_of(rules: Iterable[Rule]) -> set[tuple[str, str]]:
    """Returns these rules' actions that change labels or assignees, in the form that `settle` skips."""
    return {(rule.name, name) for rule in rules for name in ACTION_OF.values() if name in rule.actions}


def settle_certain(
    ruleset: Ruleset,
    start: Evaluation,
    held: Container[tuple[Item, bool]],
    skipped: set[tuple[str, str]],
    may_doubt: bool,
) -> tuple[Settled, dict[Rule, Unknown]]:
    """Does as `settle`, without the changes of the rules that are in doubt. Returns those too, each with the reason."""
    in_doubt: dict[Rule, Unknown] = {}
    while True:
        settled = settle(ruleset, start, held, skipped=skipped)
        in_doubt = (_rules_in_doubt(ruleset, settled, held) if may_doubt else {}) | in_doubt
        if label_actions_of(in_doubt) <= skipped:
            return settled, in_doubt
        skipped = skipped | label_actions_of(in_doubt)


def _rules_in_doubt(ruleset: Ruleset, settled: Settled, held: Container[tuple[Item, bool]]) -> dict[Rule, Unknown]:
    """Returns the rules whose verdict an undecided rule could still change through a label or an assignee."""

    def why_open(change: LabelChange, evaluation: Evaluation) -> Unknown | None:
        truth = evaluation.truth(change.rule.test)
        if not isinstance(truth, Unknown) or (change.item, change.present) in held:
            return None
        reason = f'the rule "{change.rule.name}" could still change the {change.kind}s, and is undecided: '
        return replace(truth, reason=reason + truth.reason)

    views = [with_open_changes(ruleset.rules, each, why_open, {}, {}) for each in settled.rounds]
    if all(view is each for view, each in zip(views, settled.rounds, strict=True)):
        return {}
    found = {}
    for rule in ruleset.rules:
        if rule.test.attributes.isdisjoint(KINDS) or isinstance(settled.ever(rule), Unknown):
            continue
        truths = [view.truth(rule.test) for view in views]
        unknowns = [truth for truth in truths if isinstance(truth, Unknown)]
        if unknowns and not any(truth is True for truth in truths):
            found[rule] = unknowns[0]
    return found


def veto_of(rule: Rule, test: Group, matching: Evaluation, settled: Settled) -> LabelChange | None:
    """Returns a label or an assignee that another rule is adding, and with which this rule would not have matched.

    A rule whose addition ends its own match only marks the pull request as dealt with, and does not count.
    """
    for change in settled.changes:
        if change.present and change.rule is not rule and settled.rounds[-1].truth(change.rule.test) is True:
            facts = matching.facts.changed({change.kind: (*matching.facts[change.kind], change.name)})
            if Evaluation(facts).truth(test) is False:
                return change
    return None
