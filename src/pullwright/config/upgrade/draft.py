"""A rule file as data that the upgrade can change, with notes on each change."""

from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pullwright.config.yaml.tree import Table
from pullwright.language.attributes import Kind
from pullwright.language.conditions import ConditionError, parse_comparison
from pullwright.model.finding import Finding, Span


class MappingCopy(dict[str, Any]):
    """An editable copy of a mapping, which remembers its keys' positions. Each alias gets its own copy."""

    def __init__(self, original: Any, place: Span) -> None:
        super().__init__(original or {})
        self.place = place
        self.places: dict[str, Span] = dict(getattr(original, "places", {}))

    def where(self, key: str) -> Span:
        """Returns a key's position in the original file, or else the mapping's own."""
        return self.places.get(key, self.place)

    def part(self, key: str, create: bool = False) -> "MappingCopy":
        """Returns the editable mapping under `key`. If there is none, an empty one that only `create` attaches."""
        value = self.get(key)
        if isinstance(value, MappingCopy):
            return value
        if isinstance(value, dict) or (value is None and (create or key in self)):
            part = MappingCopy(value, self.where(key))
            self[key] = part
            return part
        return MappingCopy(None, self.place)

    def parts(self, key: str) -> list["MappingCopy"]:
        """Returns the editable mappings in the list under `key`."""
        if not isinstance(self.get(key), list):
            return []
        self[key] = [MappingCopy(item, item.place) if isinstance(item, Table) else item for item in self[key]]
        return [item for item in self[key] if isinstance(item, MappingCopy)]

    def add(self, key: str, item: Any) -> None:
        """Appends an item to the list under `key`."""
        self[key] = [*as_list(self.get(key)), item]

    def rename(self, old: str, new: str) -> None:
        """Renames a key, keeping its place among the others."""
        self.places[new] = self.where(old)
        entries = [(new if key == old else key, value) for key, value in self.items() if key != new]
        self.clear()
        self.update(entries)


class EditableFile:
    """The data of a rule file that is being upgraded, and the notes on what has been changed."""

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
        """Yields each rule that has this action, with the action's options."""
        for rule in self.rules:
            actions = rule.part("actions")
            if action in actions and isinstance(actions[action], dict | None):
                yield rule, actions.part(action)

    def note(self, place: Span, message: str) -> None:
        self.notes.append(Finding("upgraded", "note", place, message))

    def drop(self, part: MappingCopy, key: str, why: str) -> None:
        """Removes a key if it is present, with a note that says why."""
        if key in part:
            del part[key]
            self.note(part.where(key), f"Removed `{key}`. {why}")


def boolean(value: Any) -> bool | None:
    """Returns a value as the loader would read a boolean, or None if it is not one."""
    try:
        return _BOOLEAN.validate_python(value)
    except ValidationError:
        return None


_BOOLEAN = TypeAdapter(bool)


def is_conditions(value: Any) -> bool:
    """Whether a value is a list of conditions, or `true`, which stands for an empty list."""
    return isinstance(value, list) or (isinstance(value, str) and value.lower() == "true")


def as_list(conditions: Any) -> list[Any]:
    return conditions if isinstance(conditions, list) else []


def texts(value: Any) -> Iterator[str]:
    """Yields every text among a value's nested items and mapping values."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def split_ci(conditions: Any) -> tuple[list[Any], list[Any]]:
    """Returns the conditions that are about CI, and the others. An `or` or `not` with a check in it counts as CI."""
    ci: list[Any] = []
    others: list[Any] = []
    for condition in as_list(conditions):
        about_ci = [_is_about_ci(text) for text in texts(condition)]
        if isinstance(condition, dict) and list(condition) == ["and"] and not all(about_ci):
            inner_ci, inner_others = split_ci(condition["and"])
            ci += inner_ci
            others += inner_others
        elif any(about_ci):
            ci.append(condition)
        else:
            others.append(condition)
    return ci, others


def _is_about_ci(text: str) -> bool:
    try:
        attribute = parse_comparison(str(text)).attribute
    except ConditionError:
        # A misspelt check must not drop out of the queue's conditions before it is corrected.
        return True
    return attribute.kind is Kind.CHECK or attribute.name.startswith("deployment-")
