"""Completion and hover help. They go by indentation, since a file that is being typed is seldom valid YAML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from pullwright.authoring.paths import parent, starting_with
from pullwright.config.json_schema import Schema, model_schema
from pullwright.language import globs
from pullwright.language.attributes import ATTRIBUTES, PATH_LISTS, Attribute, Kind, attribute_named
from pullwright.language.patterns import escape
from pullwright.model.text import code, listed

_MOST = 300
_LINE = re.compile(r"( *(?:- +|-$)*)(?:([\w$-]+):(?: +|$))?(.*)")
_CONDITION = re.compile(r"""["']?(?:[-¬+] *)?(#? *)([\w-]*)( *)([!~*<>]?=|[<>!~*])?( *)(.*)""")
_GROUPS = {"or": "At least one of these holds.", "and": "All of these hold.", "not": "This does not hold."}
_OPERATORS = {
    "=": "equals",
    "!=": "differs from",
    "~=": "matches a regular expression",
    "*=": "matches a glob",
    ">=": "is at least",
    "<=": "is at most",
    "<": "is less, or earlier",
    ">": "is greater, or later",
}


class Option(NamedTuple):
    label: str
    text: str
    detail: str = ""
    goes_on: bool = False
    """There is more to complete after it."""


class Completion(NamedTuple):
    typed: str
    """What an option replaces, before the cursor."""
    options: list[Option]


class Help(NamedTuple):
    title: str
    kind: str
    paragraphs: list[str]


class _Spot(NamedTuple):
    """What a line is, going by the keys above it."""

    schema: Schema
    keys: list[str]
    is_item: bool
    key: str | None
    value: str

    @property
    def item(self) -> str:
        """The value, or the last item of a list in brackets."""
        return re.split(r"[\[,] *", self.value)[-1] if self.key and self.value.startswith("[") else self.value

    @property
    def is_condition(self) -> bool:
        return self.schema.get("format") == "conditions" and (self.is_item or self.keys[-1] in ("not", self.key))


def complete(before: str, paths: list[str], labels: Sequence[str]) -> Completion:
    """`before` is the text up to the cursor, and `paths` are sorted."""
    spot = _spot(before)
    typed = spot.item
    if spot.key not in (None, "not") and spot.schema.get("type") == "array" and not spot.value.startswith("["):
        return Completion("", [])
    if spot.is_condition:
        return _in_condition(typed, spot, paths, labels)
    if spot.keys[-2:-1] == ["label"] and spot.schema.get("type") == "array":
        return _among(typed.lstrip("\"'"), (Option(label, label) for label in labels))
    if spot.key:
        return _among(typed, (Option(value, value) for value in _values(spot.schema)))
    properties = _shape(spot.schema.get("items", spot.schema)).get("properties", {})
    return _among(typed, (Option(key, f"{key}:", _shape(it).get("description", "")) for key, it in properties.items()))


def _among(typed: str, options: Iterable[Option]) -> Completion:
    fitting = (option for option in options if typed.casefold() in option.label.casefold())
    return Completion(typed, sorted(fitting, key=lambda option: not option.label.startswith(typed))[:_MOST])


def _in_condition(typed: str, spot: _Spot, paths: list[str], labels: Sequence[str]) -> Completion:
    match = _CONDITION.fullmatch(typed)
    assert match, "every part is optional"
    counted, name, space, operator, _, operand = match.groups()
    if not (space or operator or operand):
        places = (None, "commands") if spot.keys[0] == "commands_restrictions" else (None,)
        rows = [row for row in ATTRIBUTES.values() if row.only_in in places and (row.countable or "#" not in counted)]
        groups = [Option(word, f"{word}:", doc) for word, doc in _GROUPS.items() if typed == name]
        return _among(name, [*(Option(row.name, row.name, row.doc) for row in rows), *groups])
    if (attribute := attribute_named(name)) is None:
        return Completion("", [])
    if operator in (None, "!", "~", "*"):
        names = ATTRIBUTES["number"].operators if "#" in counted else attribute.operators
        options = (Option(each, each + space, _OPERATORS[each], goes_on=True) for each in names)
        return _among((operator or "") + operand, options)
    if attribute.name in PATH_LISTS and "#" not in counted:
        return _paths(operand, operator, paths)
    values = labels if attribute.name == "label" else attribute.choices
    return _among(operand, (Option(value, value) for value in values))


def _paths(operand: str, operator: str, paths: list[str]) -> Completion:
    """One directory at a time, written as the operator needs it."""
    start = re.sub(r"\\(.)", r"\1", operand.removeprefix("^")) if operator == "~=" else operand
    directory = parent(start + "x")
    entries = dict.fromkeys(path[: path.find("/", len(directory)) + 1] or path for path in starting_with(start, paths))

    def option(entry: str) -> Option:
        is_directory = entry.endswith("/")
        written = {"~=": f"^{escape(entry)}{'' if is_directory else '$'}", "*=": globs.escape(entry)}
        return Option(entry[len(directory) :], written.get(operator, entry), goes_on=is_directory)

    everything = [Option("**", f"{operand}**", "every file in here")] * (operator == "*=" and start == directory != "")
    return Completion(operand, [*everything, *map(option, islice(entries, _MOST))] if entries else [])


def explain_word(before: str, after: str) -> Help | None:
    """Of the key or attribute around a position."""
    rest = re.split(r"[^\w$-]", after, maxsplit=1)[0]
    is_key = after[len(rest) : len(rest) + 2].strip() == ":"
    spot = _spot(before + rest + ":" * is_key)
    if is_key and spot.key and not spot.value:
        if spot.key in _GROUPS and spot.is_condition:
            return Help(spot.key, "group", [_GROUPS[spot.key]])
        return _of_key(spot.key, spot.schema)
    match = _CONDITION.fullmatch(spot.item)
    if spot.is_condition and match and not any(match.groups()[2:]) and (attribute := attribute_named(match[2])):
        return of_attribute(attribute)
    return None


def of_attribute(row: Attribute) -> Help:
    paragraphs = [row.doc]
    if row.kind is Kind.BOOLEAN:
        paragraphs.append(f"It stands alone, and `-{row.name}` is its opposite.")
    elif row.kind is Kind.COUNT:
        paragraphs.append(f'Write it with `#` and in quotes, as in `"#{row.name} > 10"`.')
    else:
        counting = f' `"#{row.name}"` counts the items.' if row.is_list else ""
        paragraphs.append(f"Takes {listed(map(code, row.operators))}.{counting}")
    paragraphs += [f"On Gitea: {row.on_gitea}"] * bool(row.on_gitea)
    return Help(row.name, f"list of {row.kind.value}" if row.is_list else row.kind.value, paragraphs)


def _of_key(key: str, schema: Schema) -> Help | None:
    paragraphs = [schema["description"]] if "description" in schema else []
    if "enum" in schema:
        paragraphs.append(f"One of {listed(map(code, _values(schema)), 'or')}.")
    if isinstance(default := schema.get("default"), str | int) and default != "":
        paragraphs.append(f"Default: {code(str(default).lower() if isinstance(default, bool) else str(default))}.")
    return Help(key, "", paragraphs) if paragraphs else None


def _values(schema: Schema) -> list[str]:
    return ["true", "false"] if schema.get("type") == "boolean" else list(map(str, schema.get("enum", ())))


def _spot(before: str) -> _Spot:
    *above, line = before.split("\n")
    lead, key, value = _parts(line)
    keys = [*reversed(list(_keys_above(above, lead))), *filter(None, [key])]
    schema = _root()
    for each in keys:
        if schema.get("format") != "conditions" or each not in _GROUPS:
            owner = _shape(schema.get("items", schema))
            of_any_name: Schema = next(iter(owner.get("patternProperties", {}).values()), {})
            schema = _shape(owner.get("properties", {}).get(each, of_any_name))
    return _Spot(schema, keys, "-" in lead, key, value)


def _parts(line: str) -> tuple[str, str | None, str]:
    match = _LINE.match(line)
    assert match, "every part is optional"
    return match[1], match[2], match[3]


def _keys_above(lines: list[str], lead: str) -> Iterator[str]:
    """The nearest first."""
    depth = _depth(lead)
    for line in reversed(lines):
        lead, key, value = _parts(line)
        if key and len(lead) < depth:
            yield key
            depth = _depth(lead)
        elif "-" in lead and lead.index("-") < depth - 1 and not value.startswith("#"):
            depth = _depth(lead)


def _depth(lead: str) -> int:
    """A list may stand at the same column as its key."""
    return lead.index("-") + 1 if "-" in lead else len(lead)


@cache
def _root() -> Schema:
    return model_schema()


def _shape(schema: Any) -> Schema:
    """Without references, and of several shapes the first."""
    own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
    if "$ref" in schema:
        return _shape(_root()["$defs"][schema["$ref"].rpartition("/")[2]]) | own
    return _shape(schema["anyOf"][0]) | own if "anyOf" in schema else own
