"""Translates globs into regular expressions that are simple enough for the fast paths of `Pattern`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pullwright.language.patterns import MAX_LENGTH, Pattern

MAX_ALTERNATIVES = 128
MAX_BRACE_DEPTH = 32
_TOKEN = re.compile(r"\\.|\[[!^]?\]?[^\]/]{0,100}\]|[^\\\[{},]+|.", re.DOTALL)

_PART = re.compile(
    r"(?<![^/])(?:(?P<segments>\*\*(?:/\*\*)*(?:/|\Z))|(?P<segment>\*+)(?![^/]))"
    r"|\*+|\[(?P<negated>[!^]?+)(?P<members>[^/][^\]/]{0,100})\]|\\.|[^\w/]",
    re.DOTALL,
)


@lru_cache(maxsize=8192)
def glob(source: str) -> Pattern:
    """Returns the pattern for a glob, which must match a whole text. Raises ValueError."""
    if len(source) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
    alternatives = expand_braces(source)
    if sum(map(len, alternatives)) > MAX_LENGTH:
        raise ValueError(f"with its braces written out, it is longer than {MAX_LENGTH:,} characters")
    return Pattern(rf"(?s)^(?:{'|'.join(map(_translate, alternatives))})\Z", max_length=50 * MAX_LENGTH)


def _translate(source: str) -> str:
    def translate(part: re.Match[str]) -> str:
        if part["members"]:
            members = "-".join(map(re.escape, part["members"].split("-")))
            return f"(?!/)[^{members}]" if part["negated"] else f"(?!/)[{members}]"
        if part["segments"]:
            return "(?:.*/)?" if part[0].endswith("/") else ".*"
        if part[0].startswith("*"):
            return "[^/]+" if part["segment"] else "[^/]*"
        return "[^/]" if part[0] == "?" else re.escape(part[0][-1])

    return _PART.sub(translate, source)


def escape(text: str) -> str:
    """Returns a glob that matches exactly `text`."""
    return re.sub(r"[*?\[\]{},\\]", r"\\\g<0>", text)


def expand_braces(source: str) -> list[str]:
    """Returns the globs that `{a,b}` braces stand for. Drops empty branches. Raises ValueError for a stray brace."""
    return _expand(iter(_TOKEN.findall(source)), depth=0)


def _expand(tokens: Iterator[str], depth: int) -> list[str]:
    """Expands the tokens up to the brace that closes this group or, at depth 0, up to the end."""
    if depth > MAX_BRACE_DEPTH:
        raise ValueError(f"its braces nest more than {MAX_BRACE_DEPTH} deep")
    finished: list[str] = []
    branch = [""]
    for token in tokens:
        if token == "}" and not depth:
            raise ValueError("it has a `}` without a `{`; write `\\}` for the character")
        if token == "}":
            return [text for text in finished + branch if text] or [""]
        if token == "," and depth:
            finished = finished + branch
            branch = [""]
        else:
            endings = _expand(tokens, depth + 1) if token == "{" else [token]
            branch = [start + ending for start in branch for ending in endings]
        if len(finished) + len(branch) > MAX_ALTERNATIVES:
            raise ValueError(f"its braces give more than {MAX_ALTERNATIVES} alternatives")
    if depth:
        raise ValueError("it has a `{` without a `}`; write `\\{` for the character")
    return branch
