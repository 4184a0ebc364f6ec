"""Finds the labels and assignees that rules must leave alone: those a person removed, and those that are flapping."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from pullwright.model.pull import Event
from pullwright.model.text import code
from pullwright.model.verdict import Unknown
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.labels.fixed_point import Item, LabelChange, Settled, changes_if_matched
from pullwright.rules.plan_input import PlanInput
from pullwright.rules.ruleset import Rule, Ruleset

MAX_REPEATS = 10
"""How often within `WINDOW` we write the same label, assignee or comment on one pull request."""
WINDOW = timedelta(hours=1)


class ManualOverrides:
    """The label and assignee changes that rules may not make, as read from the timeline.

    `(item, is_adding) in overrides` says whether a change is blocked.
    """

    def __init__(self, ruleset: Ruleset, inputs: PlanInput, start: Evaluation) -> None:
        self._ruleset = ruleset
        self._inputs = inputs
        self._start = start
        self._removals: dict[Item, Event] = {}
        self._flapping: set[Item] = set()
        history = inputs.pull.history
        markers = inputs.markers
        self.unknown_history = next((part for part in (history, markers) if isinstance(part, Unknown)), None)
        """Why the timeline or the comments are unknown, if they are. A removal by hand cannot then be ruled out."""
        if not isinstance(history, Unknown) and not isinstance(markers, Unknown) and history:
            self._read(history, markers.notes)

    def _read(self, history: tuple[Event, ...], notes: frozenset[str]) -> None:
        me = self._inputs.me
        facts = self._inputs.facts
        added_by_us: dict[Item, Event] = {}
        last: dict[Item, Event] = {}
        recent: Counter[Item] = Counter()
        for event in history:
            if event.kind == "label" or event.kind == "assignee":
                item: Item = (event.kind, event.name.casefold())
                last[item] = event
                if event.added and (event.login == me.login or me.took_over_from(event.login)):
                    added_by_us[item] = event
                recent[item] += event.login == me.login and facts.now - event.at < WINDOW
        self._flapping = {item for item, count in recent.items() if count >= MAX_REPEATS}
        # Whoever removed it, it was not these rules, since they have nothing that could.
        self._removals = {
            item: event
            for item, event in added_by_us.items()
            if not last[item].added and _note(event) not in notes and not self._is_controlled(item, event.name)
        }

    def _is_controlled(self, item: Item, name: str) -> bool:
        """Whether the rules themselves manage this item, so that its removal is no manual override."""
        if item[0] == "label":
            return self._ruleset.controls_label(name)
        return any(change.item == item and not change.present for change in self._all_changes())

    def _all_changes(self) -> Iterator[LabelChange]:
        return (change for rule in self._ruleset.rules for change in changes_if_matched(rule, self._start, {}))

    def __contains__(self, change: object) -> bool:
        assert isinstance(change, tuple)
        item, adding = change
        return item in self._flapping or (adding and (self.unknown_history is not None or item in self._removals))

    def remarks(self, rule: Rule, settled: Settled) -> Iterator[str]:
        """Yields a sentence for each change that a matching rule asks for and that is blocked."""
        facts = settled.rounds[0].facts
        if self.unknown_history is None and not self._removals and not self._flapping:
            return
        for change in changes_if_matched(rule, self._start, {}):
            present = isinstance(names := facts[change.kind], tuple) and change.item[1] in map(str.casefold, names)
            if present == change.present or (change.item, change.present) not in self:
                continue
            if change.item in self._flapping:
                yield f"{code(change.name)} is left alone for an hour: something keeps undoing this rule's change."
            elif self.unknown_history is not None:
                yield f"{code(change.name)} is not added, since the timeline is unknown: {self.unknown_history.reason}."
            else:
                yield f"{code(change.name)} was removed by hand, and stays off until this rule has stopped matching."

    def notes(self, settled: Settled) -> Iterator[str]:
        """Yields a note that ends an override, once every rule that adds the item has been seen not to match."""
        for item, event in self._removals.items():
            rules = {change.rule for change in self._all_changes() if change.item == item}
            if rules and all(settled.ever(rule) is False for rule in rules):
                yield _note(event)


def _note(addition: Event) -> str:
    return f"spent:{addition.id}"
