"""The syntax tree of a YAML file as it was typed. Unlike `config.yaml.tree`, it keeps aliases and `<<` as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import yaml

from pullwright.config.yaml.edits import Layout
from pullwright.config.yaml.tree import is_null


@dataclass(eq=False)
class SyntaxNode:
    """A scalar, list, mapping or alias, with its offsets in the text."""

    kind: Literal["scalar", "list", "mapping", "alias"]
    start: int
    """The offset at which the node starts, after any anchor. For an omitted value, where it would go."""
    end: int
    anchor: str | None = None
    flow: bool = False
    text: str | None = None
    style: str = ""
    children: list["SyntaxNode"] = field(default_factory=list)
    """A list's items, a mapping's keys and values in turn, or what an alias names."""

    @property
    def target(self) -> "SyntaxNode":
        """The node that an alias names, or else this node."""
        return self.children[0] if self.kind == "alias" else self

    @property
    def own_entries(self) -> list["SyntaxEntry"]:
        """The entries that are written in this mapping, including any `<<` entry."""
        return [SyntaxEntry(self, *pair) for pair in zip(self.children[::2], self.children[1::2], strict=True)]

    @property
    def entries(self) -> dict[str, "SyntaxEntry"]:
        """The mapping's entries by key, including those that `<<` brings in."""
        own = self.own_entries
        entries = {str(entry.key.target.text): entry for entry in own if not entry.merges}
        for value in (entry.value.target for entry in own if entry.merges):
            for origin in value.children if value.kind == "list" else [value]:
                entries |= {key: entry for key, entry in origin.target.entries.items() if key not in entries}
        return entries

    @property
    def data(self) -> Any:
        """The node's value as plain dicts, lists and text, with aliases resolved."""
        node = self.target
        if node.kind == "mapping":
            return {key: entry.value.data for key, entry in node.entries.items()}
        return [item.data for item in node.children] if node.kind == "list" else node.text

    def walk(self) -> Iterator["SyntaxNode"]:
        yield self
        if self.kind != "alias":
            for child in self.children:
                yield from child.walk()


class SyntaxEntry(NamedTuple):
    """A key and its value, with the mapping in which they are written."""

    owner: SyntaxNode
    key: SyntaxNode
    value: SyntaxNode

    @property
    def merges(self) -> bool:
        """Whether this is a `<<` entry."""
        return self.key.text == "<<" and not self.key.style


def read(layout: Layout) -> SyntaxNode:
    """Returns a file's root mapping. `config.yaml.tree` must have accepted the file, since it enforces the limits."""
    stack = [SyntaxNode("list", 0, 0)]
    anchors: dict[str, SyntaxNode] = {}
    for event in yaml.parse(layout.text, yaml.CSafeLoader):
        last = layout.token(layout.index(layout.at(event.end_mark)) - 1)
        end = last.end if last else 0
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop().end = end
        elif isinstance(event, yaml.AliasEvent):
            start = layout.at(event.start_mark)
            stack[-1].children.append(SyntaxNode("alias", start, end, children=[anchors[str(event.anchor)]]))
        elif isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            node = _node(layout, event, end)
            stack[-1].children.append(node)
            if node.anchor:
                anchors[node.anchor] = node
            if node.kind != "scalar":
                stack.append(node)
    return next(node for node in stack[0].children if node.kind == "mapping")


def _node(layout: Layout, event: Any, end: int) -> SyntaxNode:
    index = layout.index(layout.at(event.start_mark))
    if event.anchor:
        index += 1
    if event.tag:
        index += 1
    first = layout.token(index)
    start = first.start if first else end
    if isinstance(event, yaml.ScalarEvent):
        text = None if is_null(event) else event.value
        return SyntaxNode("scalar", min(start, end), end, event.anchor, text=text, style=event.style or "")
    kind: Literal["mapping", "list"] = "mapping" if isinstance(event, yaml.MappingStartEvent) else "list"
    return SyntaxNode(kind, start, end, event.anchor, flow=bool(event.flow_style))
