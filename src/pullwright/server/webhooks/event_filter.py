"""The filter for webhooks: which events can matter to a rule file. When in doubt, an event matters."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from typing import Any

from pullwright.forge.deliveries import Delivery
from pullwright.language.attributes import ATTRIBUTES, EQUALITY, Kind, Trigger
from pullwright.language.conditions import Condition, parse_comparison
from pullwright.language.facts import Check
from pullwright.language.matching import could_fit
from pullwright.language.templates.template import Template
from pullwright.model.pull import PullFields
from pullwright.rules.actions import ACTIONS
from pullwright.rules.ruleset import Ruleset, attributes_in, parts_of

_ALWAYS = Trigger.PUSH | Trigger.STATE
"""The triggers that always matter: a new head needs its Summary, and a waiting command its merge."""
_STORED_NAMES = {
    "PUSH": Trigger.PUSH,
    "BASE_PUSH": Trigger.BASE_PUSH,
    "EDIT": Trigger.EDIT,
    "STATE": Trigger.STATE,
    "LABEL": Trigger.LABEL,
    "ASSIGN": Trigger.ASSIGN,
    "REVIEW": Trigger.REVIEW,
    "CHECK": Trigger.CHECK,
    "COMMENT": Trigger.COMMENT,
    "QUEUE": Trigger.QUEUE,
    "TIME": Trigger.TIME,
}


@dataclass(frozen=True)
class EventFilter:
    """The kinds of event, the labels and the checks that one rule file depends on."""

    changes: Trigger = _ALWAYS
    labels: tuple[str, ...] | None = ()
    """The conditions on labels. None if any label matters."""
    named_labels: tuple[str, ...] = ()
    """The labels that actions add or remove."""
    checks: tuple[str, ...] = ()
    """The conditions on checks."""
    any_check: bool = False
    access: bool = False
    """Whether changes to teams or to branch protection matter."""

    @classmethod
    def of(cls, ruleset: Ruleset) -> "EventFilter":
        conditions = ruleset.written_conditions
        parts = parts_of([ruleset.settings])
        in_templates = {ATTRIBUTES[name] for part in parts if isinstance(part, Template) for name in part.attributes}
        actions = {name for rule in ruleset.acting_rules for name in rule.actions}
        actions |= {"queue"} if ruleset.has_queue or ruleset.protections else set()
        needs = reduce(or_, (ACTIONS[name].needs for name in actions), PullFields.NOTHING)
        read = {ATTRIBUTES[name] for name in attributes_in([ruleset.settings])}
        changes = [row.changed_by for row in ATTRIBUTES.values() if row in read or (row.need and row.need in needs)]
        changes += [ACTIONS[name].triggers for name in actions]
        gates = bool(actions & {"merge", "queue"})
        labels = [name for a in ruleset.label_actions for name in a.named]
        any_label = ATTRIBUTES["updated-at"] in read or ATTRIBUTES["label"] in in_templates
        any_label |= any(action.remove_all for action in ruleset.label_actions)
        return cls(
            changes=reduce(or_, changes, _ALWAYS),
            labels=None if any_label else _texts(c for c in conditions if c.comparison.attribute.name == "label"),
            named_labels=tuple(sorted({name.casefold() for name in labels})),
            checks=_texts(c for c in conditions if c.comparison.attribute.kind is Kind.CHECK),
            any_check=gates or any(row.kind is Kind.CHECK for row in in_templates),
            access=gates or bool(ruleset.teams) or any(PullFields.REVIEW_DECISION in row.need for row in read),
        )

    def as_json(self) -> dict[str, Any]:
        """Returns the form in which it is stored."""
        return {
            "changes": [name for name, change in _STORED_NAMES.items() if change in self.changes],
            "labels": None if self.labels is None else list(self.labels),
            "named_labels": list(self.named_labels),
            "checks": list(self.checks),
            "any_check": self.any_check,
            "access": self.access,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "EventFilter":
        return cls(
            changes=reduce(or_, (_STORED_NAMES[name] for name in data["changes"])),
            labels=None if data["labels"] is None else tuple(data["labels"]),
            named_labels=tuple(data["named_labels"]),
            checks=tuple(data["checks"]),
            any_check=data["any_check"],
            access=data["access"],
        )

    def covers(self, delivery: Delivery) -> bool:
        if not delivery.change & self.changes:
            return False
        if delivery.change is Trigger.LABEL and delivery.label and self.labels is not None:
            label = delivery.label
            return label.casefold() in self.named_labels or any(_could_fit(text, label) for text in self.labels)
        if delivery.change is Trigger.CHECK and delivery.check:
            return self._covers_check(delivery.check)
        return True

    def _covers_check(self, check: Check) -> bool:
        names = (check.name, f"@{check.app}/{check.name}")
        if check.is_ours:
            return any(parse_comparison(text).operand in names for text in self.checks)
        return self.any_check or any(_could_fit(text, name) for text in self.checks for name in names)


def _texts(conditions: Iterable[Condition]) -> tuple[str, ...]:
    return tuple(sorted({condition.text for condition in conditions}))


@lru_cache(maxsize=16_384)
def _could_fit(condition: str, name: str) -> bool:
    comparison = parse_comparison(condition)
    is_named = comparison.operator in EQUALITY and comparison.operand.casefold() == name.casefold()
    return is_named or could_fit(comparison, [name])
