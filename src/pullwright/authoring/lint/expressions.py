"""Reads and rewrites the text of conditions and patterns, keeping the author's spelling."""

import re

from pullwright.language.conditions import Condition

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_FLAGS = re.compile(r"(?:\(\?[aimsux]+\))*")
_HEAD = re.compile(r"(?:[-¬+]\s*)?([^=!<>~:≠≥≤\[*]*(?:\[[^\]]*\][\w.]*\s*)?)(?:==|!=|>=|<=|~=|\*=|.)(\s*)")
QUANTIFIERS = ("*", "+", "?", "{")


def tokens(pattern: str) -> list[str]:
    """Splits a regular expression into characters, keeping each escape and character class as one token."""
    return _TOKEN.findall(pattern)


def split_flags(pattern: str) -> tuple[str, str]:
    """Splits a regular expression into its leading flags, such as `(?i)`, and the rest."""
    rest = _FLAGS.sub("", pattern, count=1)
    return pattern.removesuffix(rest), rest


def branches(pattern: str) -> list[str]:
    """Returns a regular expression's top-level alternatives."""
    found: list[list[str]] = [[]]
    depth = 0
    for token in tokens(pattern):
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            found.append([])
        else:
            found[-1].append(token)
    return list(map("".join, found))


def grouped(pattern: str) -> str:
    """Returns the pattern, in a group if it has top-level alternatives."""
    return f"(?:{pattern})" if len(branches(pattern)) > 1 else pattern


def as_typed(token: str) -> str:
    """Returns the literal character that a token stands for in a path, or NUL. A bare dot counts as a dot."""
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return token if len(token) == 1 and token not in "^$*+?{}|()" else "\0"


def rewritten(condition: Condition, operand: str, operator: str | None = None) -> str:
    """Returns the condition's text with another value. `operator` may be `=`, `~=` or `*=`; any negation is kept."""
    old = condition.comparison
    head = _HEAD.match(condition.text)
    assert head, "it has an operator"
    if operator in (None, old.operator) or (operator, old.operator) == ("=", "!="):
        return head[0] + operand
    sign = "-" if old.negated != (old.operator == "!=") else ""
    return f"{sign}{head[1]}{operator}{head[2]}{operand}"
