"""Runs users' own tests of their rules, with the same plan that `simulate` shows and `run` carries out."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from pullwright.config.ruletests import ActionPattern, Contains, Expectation, Names, RuleTest
from pullwright.model.effects import ChangeLabels, Effect, Step
from pullwright.model.finding import Span
from pullwright.model.text import listed, shorten
from pullwright.model.verdict import Truth, Unknown, any_of
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.labels.fixed_point import settle
from pullwright.rules.plan import RuleOutcome
from pullwright.rules.planner import preview
from pullwright.rules.ruleset import Ruleset

_VERDICTS = {True: ("match", "matches"), False: ("not match", "does not match"), None: ("be undecided", "is undecided")}


class RuleTestFailure(NamedTuple):
    """One unmet expectation of a test, with the outcomes of the rules that may be to blame."""

    message: str
    place: Span
    responsible: list[RuleOutcome]


def names_in(ruleset: Ruleset) -> Names:
    """Returns the labels, rules and action keys that a test file may name."""
    keys = (part.name for kind in _kinds_of(Effect) for part in fields(kind) if not part.metadata.get("internal"))
    return Names(
        labels=[label for rule in ruleset.rules for label in rule.added_labels],
        rules={rule.name: list(rule.actions) for rule in ruleset.rules},
        action_keys=list(dict.fromkeys(keys)),
    )


def _kinds_of(effect: type[Any]) -> Iterator[type[Effect]]:
    for kind in effect.__subclasses__():
        yield from (kind, *_kinds_of(kind))


@dataclass
class Trial:
    """One test, run against the rules. Creating one runs it, and `failures` is empty if it passes."""

    ruleset: Ruleset
    test: RuleTest

    def __post_init__(self) -> None:
        self.plan = preview(self.ruleset, self.test.facts)
        # A plan keeps only the first and the last round, and a rule may match in one between.
        self._rounds = settle(self.ruleset, self.plan.given).rounds
        self.failures = [
            failure for expectation in self.test.expectations for failure in self._failures_of(expectation)
        ]
        self.failures += [
            RuleTestFailure(f"The action `{action}` fails: {why}", self.test.place, [outcome])
            for outcome in self.plan.outcomes
            for action, why in outcome.failures
        ]

    def truth(self, outcome: RuleOutcome) -> Truth:
        """Returns a rule's verdict. It matches even if only another rule's label makes it so, since it then acts."""
        return any_of(evaluation.truth(outcome.rule.test) for evaluation in self._rounds)

    def evaluation(self, outcome: RuleOutcome) -> Evaluation:
        """Returns the round of evaluation in which the rule got its verdict."""
        matching = (each for each in self._rounds if each.truth(outcome.rule.test) is True)
        undecided = (each for each in self._rounds if isinstance(each.truth(outcome.rule.test), Unknown))
        return next(matching, None) or next(undecided, self._rounds[-1])

    def _failures_of(self, expectation: Expectation) -> Iterator[RuleTestFailure]:
        kind, subject, wanted, place = expectation
        if kind == "label":
            yield from self._label(subject, bool(wanted), place)
        elif kind == "only labels":
            for extra in sorted(self._labels.keys() - {label.casefold() for label in subject}):
                yield from self._label(self._labels[extra], False, place)
        elif kind == "rule":
            yield from self._rule(subject, wanted, place)
        elif kind == "action" and wanted:
            yield from self._missing_action(subject, place)
        else:
            unwanted = [step for step in self.plan.steps if kind == "no action" or _step_matches(subject, step)]
            for step in unwanted:
                yield RuleTestFailure(f"Did not expect this: {step.effect.describe()}.", place, self._outcomes([step]))

    @property
    def _labels(self) -> dict[str, str]:
        """The labels on the pull request after the plan, by their case-folded names."""
        labels = {name.casefold(): name for name in self.test.facts["label"]}
        for step in self.plan.steps:
            if isinstance(step.effect, ChangeLabels):
                labels |= {name.casefold(): name for name in step.effect.add}
                for name in step.effect.remove:
                    labels.pop(name.casefold(), None)
        return labels

    def _label(self, label: str, wanted: bool, place: Span) -> Iterator[RuleTestFailure]:
        if (label.casefold() in self._labels) == wanted:
            return
        changing_steps = [step for step in self.plan.steps if _changes(step.effect, label)]
        expected = f"Expected the label `{label}`" if wanted else f"Did not expect the label `{label}`"
        if changing_steps:
            yield RuleTestFailure(
                f"{expected}, but it is {'removed' if wanted else 'added'}.", place, self._outcomes(changing_steps)
            )
        else:
            involved = [outcome for outcome in self.plan.outcomes if self._could_change(outcome, label, wanted)]
            yield RuleTestFailure(
                f"{expected}, but no rule {'adds' if wanted else 'removes'} it here.", place, involved
            )

    def _could_change(self, outcome: RuleOutcome, label: str, adding: bool) -> bool:
        """Whether the rule could have made the expected label change, or matches and opposes it."""
        if not (action := outcome.rule.actions.get("label")):
            return False
        adds = _has(outcome.rule.added_labels, label)
        removes = action.remove_all or _has((*action.remove, *action.toggle), label)
        return bool((adds if adding else removes) or ((adds or removes) and self.truth(outcome) is True))

    def _rule(self, name: str, wanted: bool | None, place: Span) -> Iterator[RuleTestFailure]:
        outcome = next(outcome for outcome in self.plan.outcomes if outcome.rule.name == name)
        truth = self.truth(outcome)
        found = None if isinstance(truth, Unknown) else truth
        if found is not wanted:
            message = f"Expected the rule `{name}` to {_VERDICTS[wanted][0]}, but it {_VERDICTS[found][1]}."
            yield RuleTestFailure(message, place, [outcome])

    def _missing_action(self, pattern: ActionPattern, place: Span) -> Iterator[RuleTestFailure]:
        if any(_step_matches(pattern, step) for step in self.plan.steps):
            return
        origin = {key: pattern[key] for key in ("rule", "action") if pattern.get(key)}
        near = [step for step in self.plan.steps if _step_matches(origin, step)]
        expected = f"Expected the action {_written(pattern)}"
        if near:
            found = listed(_written({key: step.as_json().get(key) for key in pattern}) for step in near[:3])
            yield RuleTestFailure(f"{expected}, but found {found}.", place, self._outcomes(near))
            return
        candidates = [
            outcome
            for outcome in self.plan.outcomes
            if origin.get("rule") in (None, outcome.rule.name) and origin.get("action") in (None, *outcome.rule.actions)
        ]
        yield RuleTestFailure(f"{expected}, but it is not done.", place, candidates)

    def _outcomes(self, steps: Iterable[Step]) -> list[RuleOutcome]:
        names = {step.rule for step in steps}
        return [outcome for outcome in self.plan.outcomes if outcome.rule.name in names]


def _has(labels: Iterable[str], label: str) -> bool:
    return label.casefold() in map(str.casefold, labels)


def _changes(effect: Effect, label: str) -> bool:
    return isinstance(effect, ChangeLabels) and _has((*effect.add, *effect.remove), label)


def _step_matches(pattern: ActionPattern, step: Step) -> bool:
    actual = step.as_json()
    return all(key in actual and _value_matches(wanted, actual[key]) for key, wanted in pattern.items())


def _value_matches(wanted: str | list[str] | Contains | None, actual: Any) -> bool:
    """Whether an action's value is as expected. Expected values are text; in lists, order and case do not count."""
    members = [_as_text(member) for member in actual] if isinstance(actual, list) else None
    if isinstance(wanted, Contains):
        return wanted.text.strip() in _as_text(actual) if members is None else _has(members, wanted.text)
    if members is None and not isinstance(wanted, list):
        return (wanted or "").strip() == _as_text(actual)
    listing = wanted or []
    if isinstance(listing, str):
        listing = [listing]
    return members is not None and set(map(str.casefold, listing)) == set(map(str.casefold, members))


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value)


def _written(action: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        plain = {"contains": value.text} if isinstance(value, Contains) else value
        return shorten(json.dumps(plain, ensure_ascii=False), 500)

    return "{" + ", ".join(f"{key}: {shown(value)}" for key, value in action.items()) + "}"
