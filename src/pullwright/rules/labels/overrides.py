"""Finds the labels and assignees that rules must leave alone: removed by a person, displaced, or flapping."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from pullwright.model.pull import Event
from pullwright.model.text import code
from pullwright.model.verdict import Unknown
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.labels.exclusive import holder_of, would_be_displaced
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
        self._displaced_by: dict[Item, Event] = {}
        """The exclusive labels that stay off, each with the addition of the label that has its place."""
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
                if event.added and self._is_by_rules(event):
                    added_by_us[item] = event
                recent[item] += event.login == me.login and facts.now - event.at < WINDOW
        self._flapping = {item for item, count in recent.items() if count >= MAX_REPEATS}
        for item, event in added_by_us.items():
            if last[item].added:
                continue
            # Whoever removed it, it was not these rules, since they have nothing that could.
            is_overridden = _note(event) not in notes and not self._is_controlled(item, event.name)
            if last[item].is_displaced:
                self._read_displacement(item, event, history, is_overridden)
            elif is_overridden:
                self._removals[item] = event

    def _read_displacement(self, item: Item, addition: Event, history: tuple[Event, ...], is_overridden: bool) -> None:
        """Keeps a displaced label off if a person chose another, or if the rules would only displace it again."""
        holder = holder_of(addition.exclusive_scope, history, self._inputs.pull.labels)
        if holder is None:
            return
        if self._is_by_rules(holder):
            if would_be_displaced(addition, holder, history, self._ruleset, self._start):
                self._displaced_by[item] = holder
        elif is_overridden:
            self._displaced_by[item] = holder
            self._removals[item] = addition

    def _is_by_rules(self, event: Event) -> bool:
        me = self._inputs.me
        return event.login == me.login or me.took_over_from(event.login)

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
        stays_off = self.unknown_history is not None or item in self._removals or item in self._displaced_by
        return item in self._flapping or (adding and stays_off)

    def remarks(self, rule: Rule, settled: Settled) -> Iterator[str]:
        """Yields a sentence for each change that a matching rule asks for and that is blocked."""
        facts = settled.rounds[0].facts
        if self.unknown_history is None and not (self._removals or self._displaced_by or self._flapping):
            return
        for change in changes_if_matched(rule, self._start, {}):
            present = isinstance(names := facts[change.kind], tuple) and change.item[1] in map(str.casefold, names)
            if present == change.present or (change.item, change.present) not in self:
                continue
            if change.item in self._flapping:
                yield f"{code(change.name)} is left alone for an hour: something keeps undoing this rule's change."
            elif self.unknown_history is not None:
                yield f"{code(change.name)} is not added, since the timeline is unknown: {self.unknown_history.reason}."
            elif holder := self._displaced_by.get(change.item):
                yield self._displacement_remark(change.name, holder)
            else:
                yield f"{code(change.name)} was removed by hand, and stays off until this rule has stopped matching."

    def _displacement_remark(self, name: str, holder: Event) -> str:
        scope = code(f"{holder.exclusive_scope}/")
        what = f"{code(name)} was displaced by {code(holder.name)}, since labels in {scope} are exclusive."
        if self._is_by_rules(holder):
            return f"{what} It stays off while the rules ask for both."
        return f"{what} That was the choice of {code(holder.login)}, and stands until this rule has stopped matching."

    def notes(self, settled: Settled) -> Iterator[str]:
        """Yields a note that ends an override, once every rule that adds the item has been seen not to match."""
        for item, event in self._removals.items():
            rules = {change.rule for change in self._all_changes() if change.item == item}
            if rules and all(settled.ever(rule) is False for rule in rules):
                yield _note(event)


def _note(addition: Event) -> str:
    return f"spent:{addition.id}"
