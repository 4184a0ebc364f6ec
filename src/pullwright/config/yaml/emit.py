"""Writes new YAML in the style of the file that it goes into."""

import re
from collections import Counter
from collections.abc import Container
from typing import Any

from pullwright.config.yaml.edits import Layout, scalar
from pullwright.config.yaml.syntax import SyntaxNode
from pullwright.config.yaml.tree import Items, Table, Text


class YamlWriter:
    """Formats values with a file's own indentation, and reuses its anchors.

    In each method, `at` is the offset at which the text will be inserted. Only anchors before it can be used.
    """

    def __init__(self, layout: Layout, root: SyntaxNode) -> None:
        self.layout = layout
        nodes = list(root.walk())
        entries = [entry for node in nodes if node.kind == "mapping" and not node.flow for entry in node.own_entries]
        depths: dict[str, int] = {}
        for _, key, value in entries:
            if value.kind != "alias" and not value.flow:
                depths.setdefault(value.kind, layout.column(value.start) - layout.column(key.start))
        self.step = depths.get("mapping", 2)
        self.dash = depths.get("list", 2)
        self._anchors = {f"&{node.anchor}": node for node in nodes if node.anchor}
        self._names = {node.anchor for node in nodes}

    def _alias(self, value: Any, at: int) -> str | None:
        """Returns an alias for a value that was copied from this file, if it has an anchor before `at`."""
        if not isinstance(value, Text | Items | Table) or value.place.source is not self.layout.source:
            return None
        first = self.layout.token(self.layout.index(self.layout.start(value.place)))
        node = self._anchors.get(self.layout.text[first.start : first.end]) if first else None
        return f"*{node.anchor}" if node and node.end <= at and node.data == value else None

    def flow(self, value: Any, at: int, in_flow: bool = True) -> str:
        """Returns a value on one line, with brackets and braces."""
        if alias := self._alias(value, at):
            return alias
        if isinstance(value, dict):
            return "{" + ", ".join(self.flow_entry(key, each, at) for key, each in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(self.flow(each, at) for each in value) + "]"
        return "null" if value is None else scalar(value, getattr(value, "style", ""), in_flow)

    def flow_entry(self, key: str, value: Any, at: int) -> str:
        return f"{scalar(key, in_flow=True)}: {self.flow(value, at)}"

    def value(self, value: Any, at: int) -> tuple[str, list[str]]:
        """Returns the text that follows a key's colon, and the lines below it, indented relative to the key."""
        if value and not self._alias(value, at) and not getattr(value, "flow", False):
            if isinstance(value, dict):
                return "", indented(self._entries(value, at), self.step)
            if isinstance(value, list):
                return "", indented([line for each in value for line in self.item(each, at)], self.dash)
            if "\n" in value and re.fullmatch(r"\S.*\S\n?", value, re.DOTALL) and value.replace("\n", "").isprintable():
                head = " |" if value.endswith("\n") else " |-"
                return head, indented(value.removesuffix("\n").split("\n"), self.step)
        return f" {self.flow(value, at, in_flow=False)}", []

    def entry(self, key: str, value: Any, at: int) -> list[str]:
        """Returns the lines of one entry of a block mapping."""
        head, lines = self.value(value, at)
        return [f"{scalar(key)}:{head}", *lines]

    def _entries(self, mapping: dict[str, Any], at: int) -> list[str]:
        """Returns the lines of a block mapping. A new list that occurs twice is written once, with an anchor."""
        lines: list[str] = []
        lists = Counter(id(value) for value in mapping.values() if value and type(value) is list)
        anchors: dict[int, str] = {}
        for key, value in mapping.items():
            if id(value) in anchors:
                lines.append(f"{scalar(key)}: *{anchors[id(value)]}")
                continue
            head, *rest = self.entry(key, value, at)
            if lists[id(value)] > 1:
                anchors[id(value)] = unused_name("checks", self._names)
                self._names.add(anchors[id(value)])
                head += f" &{anchors[id(value)]}"
            lines += [head, *rest]
        return lines

    def item(self, value: Any, at: int) -> list[str]:
        """Returns the lines of one item of a block list."""
        if not value or not isinstance(value, dict) or self._alias(value, at):
            return [f"- {self.flow(value, at, in_flow=False)}"]
        first, *rest = self._entries(value, at)
        return [f"- {first}", *indented(rest, 2)]


def indented(lines: list[str], columns: int) -> list[str]:
    return [" " * columns + line if line else "" for line in lines]


def unused_name(name: str, taken: Container[Any], separator: str = "-") -> str:
    """Returns `name` or, if that is taken, the first of `name-2`, `name-3` and so on that is free."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{separator}{number}"
    return candidate
