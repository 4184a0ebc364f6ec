"""Feeds the labels and assignees that rules change back into the rules, in memory, until nothing changes."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pullwright.language.templates.filters import TemplateFailed
from pullwright.language.templates.template import logins_in
from pullwright.model.verdict import Truth, Unknown, any_of
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.ruleset import Rule, Ruleset

MAX_ROUNDS = 100
Kind = Literal["label", "assignee"]
KINDS: tuple[Kind, ...] = ("label", "assignee")
ACTION_OF: dict[Kind, str] = {"label": "label", "assignee": "assign"}
Item = tuple[Kind, str]
"""A label or an assignee, its name case-folded."""


class LabelChange(NamedTuple):
    """A rule's request that one label or assignee be present, or absent."""

    rule: Rule
    kind: Kind
    name: str
    present: bool

    @property
    def item(self) -> Item:
        return self.kind, self.name.casefold()


@dataclass
class Settled:
    """The result of applying the rules' label and assignee changes until nothing changes."""

    rounds: list[Evaluation]
    """An evaluation for each round, from the pull request as it is to how it will be.

    Rounds that no rule can tell apart are one.
    """
    changes: list[LabelChange]
    """The net changes from the first round to the last."""
    looping: dict[Rule, list[LabelChange]] = field(default_factory=dict)
    """The rules that never settle, and so do nothing, with the changes that they disagree on."""

    def ever(self, rule: Rule) -> Truth:
        """Returns whether the rule matches in any round. That is enough to act, as it may remove its own trigger."""
        return any_of(evaluation.truth(rule.test) for evaluation in self.rounds)


def settle(
    ruleset: Ruleset,
    start: Evaluation,
    held: Container[tuple[Item, bool]] = (),
    kinds: Sequence[Kind] = KINDS,
    skipped: Container[tuple[str, str]] = (),
) -> Settled:
    """Applies the rules' label and assignee changes until nothing changes, leaving out rules that loop.

    `held` has the items that may not be added (True) or removed (False). `skipped` has the actions to ignore, as pairs
    of a rule's name and an action's.
    """
    kinds = [kind for kind in kinds if isinstance(start.facts[kind], tuple)]

    def may_be_granted(change: LabelChange) -> bool:
        return (change.item, change.present) not in held and (change.rule.name, ACTION_OF[change.kind]) not in skipped

    looping: dict[Rule, list[LabelChange]] = {}
    while True:
        rules = [rule for rule in ruleset.rules if rule not in looping]
        rounds, changes, flipping = _run(rules, start, may_be_granted, kinds, bool(ruleset.volatile))
        if not flipping:
            return Settled(rounds, changes, looping)
        for change in flipping:
            looping.setdefault(change.rule, []).append(change)


def _run(
    rules: Sequence[Rule],
    start: Evaluation,
    may_be_granted: Callable[[LabelChange], bool],
    kinds: Sequence[Kind],
    feeds_back: bool,
) -> tuple[list[Evaluation], list[LabelChange], list[LabelChange]]:
    """Returns the rounds, the net changes, and the changes that keep something flipping."""
    before = {(kind, name.casefold()): name for kind in kinds for name in start.facts[kind]}
    state = dict(before)
    rounds = [start]
    history: list[tuple[frozenset[Item], list[LabelChange]]] = []
    while True:
        requested = [change for rule in rules for change in _changes_of(rule, rounds[-1], state, kinds)]
        granted, contested = _grant(list(filter(may_be_granted, requested)), state)
        if not granted:
            last = {change.item: change for _, some in history for change in some}
            changes = [
                change if change.present else change._replace(name=before[item])
                for item, change in last.items()
                if change.present != (item in before)
            ]
            return rounds, changes, contested
        history.append((frozenset(state), granted))
        for change in granted:
            if change.present:
                state[change.item] = before.get(change.item, change.name)
            else:
                del state[change.item]
        now = frozenset(state)
        repeat = next((index for index, (earlier, _) in enumerate(history) if earlier == now), None)
        if repeat is not None or len(history) >= MAX_ROUNDS:
            return rounds, [], [change for _, some in history[repeat or 0 :] for change in some]
        if feeds_back:
            rounds.append(start.after(as_facts(state, kinds)))


def as_facts(state: Mapping[Item, str], kinds: Iterable[Kind]) -> dict[str, tuple[str, ...]]:
    """Returns a set of labels and assignees as the values of the `label` and `assignee` attributes."""
    return {kind: tuple(name for (of, _), name in state.items() if of == kind) for kind in kinds}


def _grant(requested: list[LabelChange], state: Mapping[Item, str]) -> tuple[list[LabelChange], list[LabelChange]]:
    """Returns the first change for each item that would change, and all changes for items that rules disagree on."""
    by_item: dict[Item, list[LabelChange]] = {}
    for change in requested:
        by_item.setdefault(change.item, []).append(change)
    granted = []
    contested = []
    for item, (first, *others) in by_item.items():
        if any(other.present != first.present for other in others):
            contested += [first, *others]
        elif first.present != (item in state):
            granted.append(first)
    return granted, contested


def _changes_of(
    rule: Rule, evaluation: Evaluation, state: Mapping[Item, str], kinds: Sequence[Kind]
) -> Iterable[LabelChange]:
    truth = evaluation.truth(rule.test)
    if truth is True:
        return [
            change
            for change in changes_if_matched(rule, evaluation, state, "assignee" in kinds)
            if change.kind in kinds
        ]
    if truth is False and "label" in rule.actions and "label" in kinds:
        return [LabelChange(rule, "label", name, False) for name in rule.actions["label"].toggle]
    return ()


def changes_if_matched(
    rule: Rule, evaluation: Evaluation, state: Mapping[Item, str], with_assignees: bool = True
) -> Iterator[LabelChange]:
    """Yields the label and assignee changes that a rule asks for when it matches."""
    if label := rule.actions.get("label"):
        yield from (LabelChange(rule, "label", name, True) for name in label.added)
        yield from (LabelChange(rule, "label", name, False) for name in label.remove)
        if label.remove_all:
            kept = {name.casefold() for name in label.added}
            present = [name for (kind, folded), name in state.items() if kind == "label" and folded not in kept]
            yield from (LabelChange(rule, "label", name, False) for name in present)
    if with_assignees and (assign := rule.actions.get("assign")):
        for templates, wanted in (((*assign.users, *assign.add_users), True), (assign.remove_users, False)):
            for template in templates:
                try:
                    text = template.render(evaluation.facts)
                except TemplateFailed:
                    continue  # the `assign` action reports it
                if not isinstance(text, Unknown):
                    yield from (LabelChange(rule, "assignee", login, wanted) for login in logins_in(text))
