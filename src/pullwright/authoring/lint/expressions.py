"""Reads and rewrites the text of conditions and patterns, keeping the author's spelling."""

import re

from pullwright.language.conditions import Condition

_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_FLAGS = re.compile(r"(?:\(\?[aimsux]+\))*")
_HEAD = re.compile(r"(?:[-¬+]\s*)?([^=!<>~:≠≥≤\[*]*(?:\[[^\]]*\][\w.]*\s*)?)(?:==|!=|>=|<=|~=|\*=|.)(\s*)")
QUANTIFIERS = ("*", "+", "?", "{")


def tokens(pattern: str) -> list[str]:
    """An escape or a character class is one token."""
    return _TOKEN.findall(pattern)


def split_flags(pattern: str) -> tuple[str, str]:
    """A leading `(?i)`, and the rest."""
    rest = _FLAGS.sub("", pattern, count=1)
    return pattern.removesuffix(rest), rest


def branches(pattern: str) -> list[str]:
    """The alternatives outside any group."""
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
    return f"(?:{pattern})" if len(branches(pattern)) > 1 else pattern


def as_typed(token: str) -> str:
    """The character that a token spells in a path, where a bare dot is nearly always meant as one. Else NUL."""
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return token if len(token) == 1 and token not in "^$*+?{}|()" else "\0"


def rewritten(condition: Condition, operand: str, operator: str | None = None) -> str:
    """The condition with another value. A new operator is `=`, `~=` or `*=`, and any negation carries over."""
    old = condition.comparison
    head = _HEAD.match(condition.text)
    assert head, "it has an operator"
    if operator in (None, old.operator) or (operator, old.operator) == ("=", "!="):
        return head[0] + operand
    sign = "-" if old.negated != (old.operator == "!=") else ""
    return f"{sign}{head[1]}{operator}{head[2]}{operand}"
