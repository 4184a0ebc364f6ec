"""Puts names into a workflow so that they stay text: in YAML, in filter patterns and in expressions."""

import json
import re
from collections.abc import Sequence

MAX_NAMES_IN_CONDITION = 40
"""How many labels or checks an `if` lists. With more, it lets every one through."""


def pattern(name: str, is_prefix: bool = False) -> str:
    """Returns the YAML scalar for a filter that matches this branch or workflow, or all whose names start so.

    GitHub reads workflows' names as patterns too, and refuses the whole file for a bare `C++`.
    """
    escaped = re.sub(r"[\\*+?\[\]!]", r"\\\g<0>", name)
    # Nothing escapes an expression's opening or a control character, so a wildcard takes its place.
    escaped = "".join(each if each.isprintable() else "*" for each in escaped).replace("${{", "$*{")
    return json.dumps(f"{escaped}**" if is_prefix else escaped, ensure_ascii=False)


def matches(filter_pattern: str, name: str) -> bool:
    """Whether a filter pattern with no `!` before it takes in a name. Character classes are taken to match."""
    parts = {"*": ".*", "**": ".*", "?": "?", "+": "+"}
    tokens = re.findall(r"\\.|\*\*|\[[^\]]*\]|.", re.sub(r"\*{2,}", "**", filter_pattern))
    text = "".join(parts.get(each) or ("." if each[0] == "[" else re.escape(each[-1])) for each in tokens)
    try:
        return text.count(".*") > 4 or re.fullmatch(text, name, re.IGNORECASE | re.DOTALL) is not None
    except re.error:
        return False


def literal(text: str) -> str:
    """Returns a string for an expression."""
    return "'" + text.replace("'", "''") + "'"


def is_one_of(value: str, names: Sequence[str] | None) -> list[str]:
    """Returns the comparisons of which one holds if `value` is among the names. Empty if they cannot be listed."""
    if not names or len(names) > MAX_NAMES_IN_CONDITION:
        return []
    if not all(name.isprintable() and "${{" not in name and "}}" not in name for name in names):
        return []
    return [f"{value} == {literal(name)}" for name in names]
