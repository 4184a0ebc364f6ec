"""Labels and assignees that rules must leave alone: those a person took off, and those in a tug of war."""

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
    def __init__(self, ruleset: Ruleset, inputs: PlanInput, start: Evaluation) -> None:
        self._ruleset = ruleset
        self._situation = inputs
        self._start = start
        self._removals: dict[Item, Event] = {}
        self._worn_out: set[Item] = set()
        history = inputs.pull.history
        markers = inputs.markers
        self.blind = next((part for part in (history, markers) if isinstance(part, Unknown)), None)
        """Set if the timeline could not be read, so that a removal by a person cannot be ruled out."""
        if not isinstance(history, Unknown) and not isinstance(markers, Unknown) and history:
            self._read(history, markers.notes)

    def _read(self, history: tuple[Event, ...], notes: frozenset[str]) -> None:
        me = self._situation.me
        facts = self._situation.facts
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
        self._worn_out = {item for item, count in recent.items() if count >= MAX_REPEATS}
        # Whoever removed it, it was not these rules, since they have nothing that could.
        self._removals = {
            item: event
            for item, event in added_by_us.items()
            if not last[item].added and _note(event) not in notes and not self._is_controlled(item, event.name)
        }

    def _is_controlled(self, item: Item, name: str) -> bool:
        if item[0] == "label":
            return self._ruleset.controls_label(name)
        return any(wanted.item == item and not wanted.present for wanted in self._all_wishes())

    def _all_wishes(self) -> Iterator[LabelChange]:
        return (wanted for rule in self._ruleset.rules for wanted in changes_if_matched(rule, self._start, {}))

    def __contains__(self, change: object) -> bool:
        assert isinstance(change, tuple)
        item, adding = change
        return item in self._worn_out or (adding and (self.blind is not None or item in self._removals))

    def remarks(self, rule: Rule, settled: Settled) -> Iterator[str]:
        """Why a rule that matches does not get its way."""
        facts = settled.rounds[0].facts
        if self.blind is None and not self._removals and not self._worn_out:
            return
        for wanted in changes_if_matched(rule, self._start, {}):
            present = isinstance(names := facts[wanted.kind], tuple) and wanted.item[1] in map(str.casefold, names)
            if present == wanted.present or (wanted.item, wanted.present) not in self:
                continue
            if wanted.item in self._worn_out:
                yield f"{code(wanted.name)} is left alone for an hour: something keeps undoing this rule's change."
            elif self.blind is not None:
                yield f"{code(wanted.name)} is not added, since the timeline is unknown: {self.blind.reason}."
            else:
                yield f"{code(wanted.name)} was removed by hand, and stays off until this rule has stopped matching."

    def notes(self, settled: Settled) -> Iterator[str]:
        """A removal is spent once every rule that adds the item has been seen not to match."""
        for item, event in self._removals.items():
            rules = {wanted.rule for wanted in self._all_wishes() if wanted.item == item}
            if rules and all(settled.ever(rule) is False for rule in rules):
                yield _note(event)


def _note(addition: Event) -> str:
    return f"spent:{addition.id}"
