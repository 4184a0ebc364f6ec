"""The globs of minimatch, which actions/labeler uses, as our globs or as regular expressions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import bracex

from pullwright.language import globs
from pullwright.language.patterns import MAX_LENGTH, escape

_TOKEN = re.compile(r"\\.|[?*+@!]\(|\[[!^]?+\]?+(?:\[:[a-z]+:\]|\\.|[^\]]){0,100}+\]|.", re.DOTALL)
_SAME_IN_OURS = re.compile(r"(?:[^\\\[\]{}()]|\[[!^]?\w[\w.-]*\]|(?<![?*+@!])\([^()\\\[\]{}]*\))+")
_POSIX = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z", "space": r"\s"}
_POSIX |= {"xdigit": "0-9a-fA-F", "word": r"\w", "blank": r" \t"}
_NO_DOT = r"(?!\.)"
_MOST_EXTGLOBS = 8
_MOST_ALTERNATIVES = 500


@dataclass(frozen=True)
class Glob:
    """Its properties raise ValueError for a glob that is over a limit or has no counterpart."""

    pattern: str
    """Without the `!` that negates it."""
    negated: bool

    @classmethod
    def parse(cls, text: str) -> "Glob":
        pattern = text.lstrip("!")
        return cls(pattern, (len(text) - len(pattern)) % 2 == 1)

    def __str__(self) -> str:
        return "!" * self.negated + self.pattern

    @cached_property
    def alternatives(self) -> list[str]:
        if len(self.pattern) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
        try:
            expanded = bracex.expand(self.pattern, keep_escapes=True, limit=_MOST_ALTERNATIVES)
        except (bracex.ExpansionLimitException, RecursionError):
            raise ValueError(f"its braces give more than {_MOST_ALTERNATIVES} alternatives") from None
        return list(dict.fromkeys(re.sub("/+", "/", text) for text in expanded if text))

    @cached_property
    def as_ours(self) -> list[str] | None:
        """Globs for `*=` that together match the same with dot files included, if there are any."""
        for text in self.alternatives:
            if not _SAME_IN_OURS.fullmatch(text) or text != text.strip(" '\"") or re.search(r"\*{3}|(^|/)\.\.?/", text):
                return None
        try:
            return [self.pattern] if globs.expand_braces(self.pattern) == self.alternatives else self.alternatives
        except ValueError:
            return self.alternatives

    def expression(self, dot: bool) -> str:
        """To be matched at the start of a path. Without `dot`, a wildcard skips the names that start with one."""
        parts = [_path(text.split("/"), dot) for text in self.alternatives]
        return parts[0] if len(parts) == 1 else f"({'|'.join(parts) or '(?!)'})"


def _path(segments: list[str], dot: bool) -> str:
    *directories, last = segments
    any_depth = "(.*/)?" if dot else "([^./][^/]*/)*"
    start = ""
    for segment in directories:
        if segment != "**":
            start += _segment(segment, dot) + "/"
        elif not start.endswith(any_depth):
            start += any_depth
    if last == "**" or (last == "*" and start.endswith(any_depth)):
        return start.removesuffix(any_depth) + ("" if dot else r"(?!(.*/)?\.)")
    return f"{start}{_segment(last, dot)}$"


def _segment(text: str, dot: bool) -> str:
    tokens = _TOKEN.findall(text)
    if sum(map(_opens, tokens)) > _MOST_EXTGLOBS:
        raise ValueError(f"a name in it has more than {_MOST_EXTGLOBS} groups")
    return _sequence(tokens, "(/|$)", guard="" if dot else _NO_DOT)


def _opens(token: str) -> bool:
    return len(token) == 2 and token[1] == "(" and token[0] != "\\"


def _sequence(tokens: list[str], after: str, guard: str) -> str:
    """`after` is what follows up to the end of the name, which `!(…)` has to know. `guard` leads a first wildcard."""
    done = ""
    for position, token in enumerate(tokens):
        first = "" if position else guard
        if _opens(token) and (split := _branches(tokens[position + 1 :])):
            rest = _sequence(split[1], after, "")
            return done + _extglob(token[0], split[0], rest + after, first) + rest
        done += "".join(_atoms(token, first))
    return re.sub(r"(\[\^/\]\*)+", "[^/]*", done)


def _atoms(token: str, guard: str) -> Iterator[str]:
    if _opens(token):  # and is never closed
        yield from (*_atoms(token[0], guard), r"\(")
    elif token in ("*", "?"):
        yield guard + ("[^/]*" if token == "*" else "[^/]")
    elif token[0] == "[" and len(token) > 1:
        yield ("" if token == "[.]" else guard) + _class(token[1:-1])
    else:
        yield escape(token[-1])


def _branches(tokens: list[str]) -> tuple[list[list[str]], list[str]] | None:
    """The alternatives of a group, and what follows it."""
    branches: list[list[str]] = [[]]
    depth = 0
    for position, token in enumerate(tokens):
        if token == ")" and not depth:
            return branches, tokens[position + 1 :]
        if token == "|" and not depth:
            branches.append([])
        else:
            depth += _opens(token) - (token == ")")
            branches[-1].append(token)
    return None


def _extglob(kind: str, branches: list[list[str]], after: str, guard: str) -> str:
    def either(guard: str) -> str:
        return f"({'|'.join(_sequence(branch, after, guard) for branch in branches)})"

    if kind == "!":
        return f"(?!{either(guard)}{after}){guard}[^/]*"
    if kind in "*+" and either(guard) != either(""):
        return f"({either(guard)}{either('')}*)" + "?" * (kind == "*")
    return either(guard) + kind.replace("@", "")


def _class(inside: str) -> str:
    negated = inside[0] in "!^"
    members = ""
    for member in re.findall(r"\[:[a-z]+:\]|\\.|.", inside[negated:], re.DOTALL):
        if member.startswith("[:") and member[2:-2] not in _POSIX:
            raise ValueError(f"`{member}` has no counterpart")
        members += _POSIX[member[2:-2]] if member.startswith("[:") else "-" if member == "-" else re.escape(member[-1])
    return f"[^{members}/]".replace("-/]", r"\-/]") if negated else f"[{members}]"
