"""The rule file as data that can be changed, and the notes on what was."""

from collections.abc import Container, Iterator
from itertools import count
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pullwright.config.yaml.tree import Table
from pullwright.language.attributes import Kind
from pullwright.language.conditions import ConditionError, parse_comparison
from pullwright.model.finding import Finding, Span


class MappingCopy(dict[str, Any]):
    """A mapping's copy for one of its uses, which remembers where its keys stood."""

    def __init__(self, original: Any, place: Span) -> None:
        super().__init__(original or {})
        self.place = place
        self.places: dict[str, Span] = dict(getattr(original, "places", {}))

    def where(self, key: str) -> Span:
        return self.places.get(key, self.place)

    def part(self, key: str, create: bool = False) -> "MappingCopy":
        """The mapping under `key`. If there is none, an empty one that is no part of the file."""
        value = self.get(key)
        if isinstance(value, MappingCopy):
            return value
        if isinstance(value, dict) or (value is None and (create or key in self)):
            part = self[key] = MappingCopy(value, self.where(key))
            return part
        return MappingCopy(None, self.place)

    def parts(self, key: str) -> list["MappingCopy"]:
        """The mappings in the list under `key`."""
        if not isinstance(self.get(key), list):
            return []
        self[key] = [MappingCopy(item, item.place) if isinstance(item, Table) else item for item in self[key]]
        return [item for item in self[key] if isinstance(item, MappingCopy)]

    def add(self, key: str, item: Any) -> None:
        """To the list under `key`."""
        self[key] = [*as_list(self.get(key)), item]

    def rename(self, old: str, new: str) -> None:
        self.places[new] = self.where(old)
        entries = [(new if key == old else key, value) for key, value in self.items() if key != new]
        self.clear()
        self.update(entries)


class EditableFile:
    def __init__(self, document: Table) -> None:
        self.file = MappingCopy(document, document.place)
        self.notes: list[Finding] = []
        self.rules = self.file.parts("pull_request_rules")
        self.extends = self.file.get("extends") is not None

    @property
    def queues(self) -> list[MappingCopy]:
        return self.file.parts("queue_rules")

    @property
    def queue_defaults(self) -> MappingCopy:
        return self.file.part("defaults").part("queue_rule")

    def action_defaults(self, name: str) -> MappingCopy:
        return self.file.part("defaults").part("actions").part(name)

    def uses(self, action: str) -> Iterator[tuple[MappingCopy, MappingCopy]]:
        """Each rule that has this action, with the action's options."""
        for rule in self.rules:
            actions = rule.part("actions")
            if action in actions and isinstance(actions[action], dict | None):
                yield rule, actions.part(action)

    def note(self, place: Span, message: str) -> None:
        self.notes.append(Finding("upgraded", "note", place, message))

    def drop(self, part: MappingCopy, key: str, why: str) -> None:
        if key in part:
            del part[key]
            self.note(part.where(key), f"Removed `{key}`. {why}")


def boolean(value: Any) -> bool | None:
    """As the loader reads one. None if it is no boolean."""
    try:
        return _BOOLEAN.validate_python(value)
    except ValidationError:
        return None


_BOOLEAN = TypeAdapter(bool)


def is_conditions(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and value.lower() == "true")


def as_list(conditions: Any) -> list[Any]:
    return conditions if isinstance(conditions, list) else []


def texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def split_ci(conditions: Any) -> tuple[list[Any], list[Any]]:
    """The conditions that are about CI, and the others. An `or` or `not` with a check in it stays whole."""
    ci: list[Any] = []
    others: list[Any] = []
    for condition in as_list(conditions):
        about_ci = [_is_about_ci(text) for text in texts(condition)]
        if isinstance(condition, dict) and list(condition) == ["and"] and not all(about_ci):
            inner_ci, inner_others = split_ci(condition["and"])
            ci = ci + inner_ci
            others = others + inner_others
        else:
            (ci if any(about_ci) else others).append(condition)
    return ci, others


def _is_about_ci(text: str) -> bool:
    try:
        attribute = parse_comparison(str(text)).attribute
    except ConditionError:
        # A misspelt check must not drop out of the queue's conditions before it is corrected.
        return True
    return attribute.kind is Kind.CHECK or attribute.name.startswith("deployment-")


def unused_name(name: str, taken: Container[Any], separator: str = "-") -> str:
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}{separator}{n}") not in taken)
