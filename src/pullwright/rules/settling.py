"""Feeds the labels and assignees that rules change back into the rules, in memory, until nothing changes."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pullwright.language.filters import TemplateFailed
from pullwright.language.templates import logins_in
from pullwright.model.verdict import Truth, Unknown, any_of
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.ruleset import Rule, Ruleset

MAX_ROUNDS = 100
Kind = Literal["label", "assignee"]
KINDS: tuple[Kind, ...] = ("label", "assignee")
ACTION_OF: dict[Kind, str] = {"label": "label", "assignee": "assign"}
Item = tuple[Kind, str]
"""A label or an assignee, its name case-folded."""


class Wish(NamedTuple):
    rule: Rule
    kind: Kind
    name: str
    present: bool

    @property
    def item(self) -> Item:
        return self.kind, self.name.casefold()


@dataclass
class Settled:
    rounds: list[Evaluation]
    """The first is the pull request as it is, the last as it will be. Rounds that no rule can tell apart are one."""
    changes: list[Wish]
    """The net difference."""
    looping: dict[Rule, list[Wish]] = field(default_factory=dict)
    """Rules that never settle, and so do nothing, with what they disagree on."""

    def ever(self, rule: Rule) -> Truth:
        """A rule acts if it matches in any round: it may be the one that removes the label which set it off."""
        return any_of(evaluation.truth(rule.test) for evaluation in self.rounds)


def settle(
    ruleset: Ruleset,
    start: Evaluation,
    held: Container[tuple[Item, bool]] = (),
    kinds: Sequence[Kind] = KINDS,
    skipped: Container[tuple[str, str]] = (),
) -> Settled:
    """`held` lists what may not be added (True) or removed (False); `skipped`, rules' actions that do nothing."""
    kinds = [kind for kind in kinds if isinstance(start.facts[kind], tuple)]

    def may_be_granted(wish: Wish) -> bool:
        return (wish.item, wish.present) not in held and (wish.rule.name, ACTION_OF[wish.kind]) not in skipped

    looping: dict[Rule, list[Wish]] = {}
    while True:
        rules = [rule for rule in ruleset.rules if rule not in looping]
        rounds, changes, flipping = _run(rules, start, may_be_granted, kinds, bool(ruleset.volatile))
        if not flipping:
            return Settled(rounds, changes, looping)
        for wish in flipping:
            looping.setdefault(wish.rule, []).append(wish)


def _run(
    rules: Sequence[Rule],
    start: Evaluation,
    may_be_granted: Callable[[Wish], bool],
    kinds: Sequence[Kind],
    feeds_back: bool,
) -> tuple[list[Evaluation], list[Wish], list[Wish]]:
    """The rounds, the net changes, and the wishes that keep something flipping."""
    before = {(kind, name.casefold()): name for kind in kinds for name in start.facts[kind]}
    state, rounds = dict(before), [start]
    history: list[tuple[frozenset[Item], list[Wish]]] = []
    while True:
        wishes = [wish for rule in rules for wish in _wishes(rule, rounds[-1], state, kinds)]
        granted, contested = _grant(list(filter(may_be_granted, wishes)), state)
        if not granted:
            last = {wish.item: wish for _, some in history for wish in some}
            changes = [
                wish if wish.present else wish._replace(name=before[item])
                for item, wish in last.items()
                if wish.present != (item in before)
            ]
            return rounds, changes, contested
        history.append((frozenset(state), granted))
        for wish in granted:
            if wish.present:
                state[wish.item] = before.get(wish.item, wish.name)
            else:
                del state[wish.item]
        now = frozenset(state)
        repeat = next((index for index, (earlier, _) in enumerate(history) if earlier == now), None)
        if repeat is not None or len(history) >= MAX_ROUNDS:
            return rounds, [], [wish for _, some in history[repeat or 0 :] for wish in some]
        if feeds_back:
            rounds.append(start.after(as_facts(state, kinds)))


def as_facts(state: Mapping[Item, str], kinds: Iterable[Kind]) -> dict[str, tuple[str, ...]]:
    return {kind: tuple(name for (of, _), name in state.items() if of == kind) for kind in kinds}


def _grant(wishes: list[Wish], state: Mapping[Item, str]) -> tuple[list[Wish], list[Wish]]:
    """The first wish for each item that would change, and all wishes for items that rules disagree on."""
    by_item: dict[Item, list[Wish]] = {}
    for wish in wishes:
        by_item.setdefault(wish.item, []).append(wish)
    granted, contested = [], []
    for item, (first, *others) in by_item.items():
        if any(other.present != first.present for other in others):
            contested += [first, *others]
        elif first.present != (item in state):
            granted.append(first)
    return granted, contested


def _wishes(rule: Rule, evaluation: Evaluation, state: Mapping[Item, str], kinds: Sequence[Kind]) -> Iterable[Wish]:
    truth = evaluation.truth(rule.test)
    if truth is True:
        return [wish for wish in wishes_if_matched(rule, evaluation, state, "assignee" in kinds) if wish.kind in kinds]
    if truth is False and "label" in rule.actions and "label" in kinds:
        return [Wish(rule, "label", name, False) for name in rule.actions["label"].toggle]
    return ()


def wishes_if_matched(
    rule: Rule, evaluation: Evaluation, state: Mapping[Item, str], with_assignees: bool = True
) -> Iterator[Wish]:
    if label := rule.actions.get("label"):
        yield from (Wish(rule, "label", name, True) for name in label.added)
        yield from (Wish(rule, "label", name, False) for name in label.remove)
        if label.remove_all:
            kept = {name.casefold() for name in label.added}
            present = [name for (kind, folded), name in state.items() if kind == "label" and folded not in kept]
            yield from (Wish(rule, "label", name, False) for name in present)
    if with_assignees and (assign := rule.actions.get("assign")):
        for templates, wanted in (((*assign.users, *assign.add_users), True), (assign.remove_users, False)):
            for template in templates:
                try:
                    text = template.render(evaluation.facts)
                except TemplateFailed:
                    continue  # the `assign` action reports it
                if not isinstance(text, Unknown):
                    yield from (Wish(rule, "assignee", login, wanted) for login in logins_in(text))
