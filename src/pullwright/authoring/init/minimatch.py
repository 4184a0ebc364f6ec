"""Translates minimatch globs, which actions/labeler uses, to our globs or to regular expressions."""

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
_MAX_EXTGLOBS = 8
_MAX_ALTERNATIVES = 500


@dataclass(frozen=True)
class Glob:
    """A minimatch glob. Its properties raise ValueError if it is over a limit or cannot be translated."""

    pattern: str
    """The glob without any leading `!`."""
    negated: bool

    @classmethod
    def parse(cls, text: str) -> "Glob":
        pattern = text.lstrip("!")
        return cls(pattern, (len(text) - len(pattern)) % 2 == 1)

    def __str__(self) -> str:
        return f"!{self.pattern}" if self.negated else self.pattern

    @cached_property
    def alternatives(self) -> list[str]:
        """The globs that result from expanding the braces."""
        if len(self.pattern) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
        try:
            expanded = bracex.expand(self.pattern, keep_escapes=True, limit=_MAX_ALTERNATIVES)
        except (bracex.ExpansionLimitException, RecursionError):
            raise ValueError(f"its braces give more than {_MAX_ALTERNATIVES} alternatives") from None
        return list(dict.fromkeys(re.sub("/+", "/", text) for text in expanded if text))

    @cached_property
    def as_ours(self) -> list[str] | None:
        """Globs for `*=` that together match the same paths plus dot files, or None if our syntax cannot say it."""
        for text in self.alternatives:
            if not _SAME_IN_OURS.fullmatch(text) or text != text.strip(" '\"") or re.search(r"\*{3}|(^|/)\.\.?/", text):
                return None
        try:
            return [self.pattern] if globs.expand_braces(self.pattern) == self.alternatives else self.alternatives
        except ValueError:
            return self.alternatives

    def expression(self, dot: bool) -> str:
        """Returns a regular expression to match at the start of a path. Without `dot`, wildcards skip dot files."""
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
    if sum(map(_opens_group, tokens)) > _MAX_EXTGLOBS:
        raise ValueError(f"a name in it has more than {_MAX_EXTGLOBS} groups")
    return _sequence(tokens, "(/|$)", guard="" if dot else _NO_DOT)


def _opens_group(token: str) -> bool:
    return len(token) == 2 and token[1] == "(" and token[0] != "\\"


def _sequence(tokens: list[str], after: str, guard: str) -> str:
    """Translates the tokens of one file or directory name to a regular expression.

    `after` matches the rest of the name, which `!(…)` needs to know. `guard` goes before a leading wildcard.
    """
    done = ""
    for position, token in enumerate(tokens):
        first = "" if position else guard
        if _opens_group(token) and (split := _branches(tokens[position + 1 :])):
            rest = _sequence(split[1], after, "")
            return done + _extglob(token[0], split[0], rest + after, first) + rest
        done += "".join(_atoms(token, first))
    return re.sub(r"(\[\^/\]\*)+", "[^/]*", done)


def _atoms(token: str, guard: str) -> Iterator[str]:
    if _opens_group(token):  # a group that is never closed
        yield from (*_atoms(token[0], guard), r"\(")
    elif token in ("*", "?"):
        yield guard + ("[^/]*" if token == "*" else "[^/]")
    elif token[0] == "[" and len(token) > 1:
        yield ("" if token == "[.]" else guard) + _character_class(token[1:-1])
    else:
        yield escape(token[-1])


def _branches(tokens: list[str]) -> tuple[list[list[str]], list[str]] | None:
    """Returns a group's alternatives and the tokens after it, or None if it is never closed."""
    branches: list[list[str]] = [[]]
    depth = 0
    for position, token in enumerate(tokens):
        if token == ")" and not depth:
            return branches, tokens[position + 1 :]
        if token == "|" and not depth:
            branches.append([])
        else:
            depth += _opens_group(token) - (token == ")")
            branches[-1].append(token)
    return None


def _extglob(kind: str, branches: list[list[str]], after: str, guard: str) -> str:
    def either(guard: str) -> str:
        return f"({'|'.join(_sequence(branch, after, guard) for branch in branches)})"

    if kind == "!":
        return f"(?!{either(guard)}{after}){guard}[^/]*"
    if kind in "*+" and either(guard) != either(""):
        repeated = f"({either(guard)}{either('')}*)"
        return f"{repeated}?" if kind == "*" else repeated
    return either(guard) + kind.replace("@", "")


def _character_class(inside: str) -> str:
    negated = inside[0] in "!^"
    members = ""
    for member in re.findall(r"\[:[a-z]+:\]|\\.|.", inside[negated:], re.DOTALL):
        if member.startswith("[:") and member[2:-2] not in _POSIX:
            raise ValueError(f"`{member}` has no counterpart")
        if member.startswith("[:"):
            members += _POSIX[member[2:-2]]
        elif member == "-":
            members += member
        else:
            members += re.escape(member[-1])
    return f"[^{members}/]".replace("-/]", r"\-/]") if negated else f"[{members}]"
