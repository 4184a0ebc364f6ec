"""The patterns with which Gitea's branch protection names required checks.

Gitea rewrites a pattern as a Go regular expression (`modules/glob/glob.go` in its source). It copies classes and
escapes over as they are, so those mean what they mean to Go. This module takes the same first step, and then turns Go's
expression into Python's.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, groupby, islice, product

from pullwright.language.patterns import TimeBudget, TooSlow, escape, regular_expression
from pullwright.model.check_names import CONFIG_CHECK, PROTECTIONS_CHECK
from pullwright.model.protection import Protection

MAX_PATTERN_LENGTH = 1000
"""Characters in a pattern. A longer one is taken to require every check."""
MAX_BRACES = 50
"""Opening braces in a pattern. One with more is taken to require every check."""
MAX_ALTERNATIVES = 64
"""How many patterns without braces one pattern is written out as, to make it quick to match."""

_EVERY_NAME = r"^.*\Z"
_NO_NAME = "^(?!)"
_STAR = ".*"
_ABOUT_OUR_CHECKS = re.compile(f"Mergify|post_check|{CONFIG_CHECK}")
# Unlike the Summary and the queue's check, these count in conditions with a pattern.
_OF_RULES = (PROTECTIONS_CHECK, CONFIG_CHECK, "Rule: a name (post_check)")
_NOT_OF_RULES = rf"^(?!({PROTECTIONS_CHECK}|{CONFIG_CHECK}|.*\(post_check\))\Z)"

_GLOB_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\\\]])*\]|\*+|.", re.DOTALL)
_GO_ESCAPE = r"\\(?:x[0-9A-Fa-f]{2}|0[0-7]{0,2}|[1-7][0-7]{1,2}|.)"
_GO_MEMBER = re.compile(
    rf"\[:(?P<named>\^?[a-z]*):\]|\\(?P<perl>[dswDSW])|(?P<low>{_GO_ESCAPE}|.)(?:-(?P<high>{_GO_ESCAPE}|[^\]]))?",
    re.DOTALL,
)
_GO_ATOM = re.compile(rf"{_GO_ESCAPE}|\.\*|.", re.DOTALL)
_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ANCHORS = {"^": "^", "$": r"\Z", r"\A": "^", r"\z": r"\Z", r"\b": r"(?a:\b)", r"\B": r"(?!(?a:\b))"}
# Each pair of characters is the two ends of a range.
_PERL_CLASSES = {"d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az"}
_NAMED_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}

_Alternatives = list[list["str | _Alternatives"]]
"""The choices of a group. Each is a series of groups, and of expressions for one character, an anchor or a star."""


class _Invalid(Exception):
    """Gitea cannot compile the pattern."""


class _Unsupported(Exception):
    """The pattern uses a part of Go's syntax that is not translated, such as a Unicode class."""


def is_glob(name: str, protection: Protection) -> bool:
    """Whether the name of a required check has to be matched as a pattern."""
    # A condition would read a plain name that starts with `@` as an app's.
    return protection.checks_are_globs and re.search(r"[*?\[{\\]|^\^*@", name) is not None


def is_required(name: str, protection: Protection) -> bool:
    """Whether the branch requires the check with this name, by naming it or through a pattern."""
    return any(_fits(each, name) if is_glob(each, protection) else each == name for each in protection.checks)


def is_asked_for(name: str, protection: Protection) -> bool:
    """Whether the branch requires one of our checks on purpose, and not only through a pattern such as `*`."""
    meant = tuple(each for each in protection.checks if each == name or _ABOUT_OUR_CHECKS.search(each))
    return is_required(name, replace(protection, checks=meant))


def as_regex_for_a_pass(pattern: str) -> str:
    """Returns `as_regex` without the checks that we post, unless the pattern is about them. They test nothing."""
    if _ABOUT_OUR_CHECKS.search(pattern) or not any(_fits(pattern, name) for name in _OF_RULES):
        return as_regex(pattern)
    narrowed = f"{_NOT_OF_RULES}(?:{as_regex(pattern)})"
    return narrowed if _is_within_limits(narrowed) else _NOT_OF_RULES


def in_force(patterns: Sequence[str]) -> tuple[str, ...]:
    """Returns the patterns that count, for a branch whose status checks are switched on.

    With no pattern, Gitea requires every status. It passes over a pattern that it cannot compile, but if that leaves
    none, it allows no merge.
    """
    valid = tuple(pattern for pattern in patterns if as_regex(pattern) != _NO_NAME)
    return valid or tuple(patterns) or ("*",)


@lru_cache(maxsize=1024)
def as_regex(pattern: str) -> str:
    """Returns a regular expression that a search finds in just the names that Gitea matches with the pattern.

    It is always valid in a condition. For a pattern that cannot be translated it matches every name, so that no check
    that Gitea requires is missed.
    """
    if len(pattern) > MAX_PATTERN_LENGTH or pattern.count("{") > MAX_BRACES:
        return _EVERY_NAME
    try:
        tree = _parsed(_atoms(_as_go_regex(pattern)))
    except _Invalid:
        return _NO_NAME
    except _Unsupported:
        return _EVERY_NAME
    forms = [_written(tree)]
    # With more than two stars or many choices, a search could backtrack for long.
    if forms[0].count(_STAR) > 2 or forms[0].count("|") > 10:
        series = list(islice(_without_groups(tree), MAX_ALTERNATIVES + 1))
        if len(series) <= MAX_ALTERNATIVES:
            forms.insert(0, "|".join(dict.fromkeys(map(_without_backtracking, series))))
    return next(filter(_is_within_limits, forms), _EVERY_NAME)


def _fits(pattern: str, name: str) -> bool:
    try:
        return regular_expression(as_regex(pattern)).search(name, TimeBudget()) is not None
    except TooSlow:
        return True


def _is_within_limits(source: str) -> bool:
    try:
        regular_expression(source)
    except ValueError:
        return False
    return True


def _as_go_regex(pattern: str) -> str:
    """Returns the expression that Gitea makes of a pattern."""
    parts: list[str] = []
    open_braces: list[int] = []
    for token in _GLOB_TOKEN.findall(pattern):
        if token in ("[", "\\"):
            raise _Invalid
        if token == "{":
            # A brace that is never closed leaves no group, but its commas still separate choices.
            open_braces.append(len(parts))
            parts.append("")
        elif token == "}" and open_braces:
            parts[open_braces.pop()] = "("
            parts.append(")")
        elif token == "," and open_braces:
            parts.append("|")
        elif token.startswith("[!"):
            parts.append(f"[^{token[2:]}")
        elif token.startswith("*"):
            parts.append(_STAR)
        elif token == "?":
            parts.append(".")
        else:
            parts.append(f"\\{token}" if token in ".+^$()|" else token)
    return f"^{''.join(parts)}$"


def _atoms(source: str) -> Iterator[str]:
    """Yields the pieces of a Go expression, each in Python's syntax."""
    position = 0
    while found := _GO_ATOM.match(source, position):
        atom = found[0]
        position = found.end()
        if atom == "[":
            text, position = _class_at(source, position)
            yield text
        elif atom in _ANCHORS:
            yield _ANCHORS[atom]
        elif atom in ("(", "|", ")", ".", _STAR):
            yield atom
        elif atom[0] == "\\" and atom[1:].lower() in _PERL_CLASSES:
            yield f"[{_ranges(_PERL_CLASSES[atom[1].lower()], atom[1].isupper())}]"
        else:
            yield escape(_character(atom)).replace("@", r"\@")


def _class_at(source: str, position: int) -> tuple[str, int]:
    """Returns the class whose members start at `position`, and the position after its end."""
    negation = "^" if source.startswith("^", position) else ""
    position += len(negation)
    members: list[str] = []
    # The first member may be a `]`.
    while not (members and source.startswith("]", position)):
        member = _GO_MEMBER.match(source, position)
        if member is None:
            raise _Invalid
        position = member.end()
        if (name := member["named"]) is not None:
            if name.removeprefix("^") not in _NAMED_CLASSES:
                raise _Invalid
            members.append(_ranges(_NAMED_CLASSES[name.removeprefix("^")], name.startswith("^")))
        elif letter := member["perl"]:
            members.append(_ranges(_PERL_CLASSES[letter.lower()], letter.isupper()))
        else:
            low = _character(member["low"])
            high = _character(member["high"] or member["low"])
            if high < low:
                raise _Invalid
            members.append(_ranges(low + high, is_negated=False))
    return f"[{negation}{''.join(members)}]", position + 1


def _ranges(ends: str, is_negated: bool) -> str:
    """Returns the members of a class for the ranges between pairs of characters, or for all other characters."""
    codes = [ord(end) for end in ends]
    if is_negated:
        codes = [0, *(code + (1 if index % 2 else -1) for index, code in enumerate(codes)), 0x10FFFF]
    pairs = ((low, high) for low, high in zip(codes[::2], codes[1::2], strict=True) if low <= high)
    return "".join(_member(low) if low == high else f"{_member(low)}-{_member(high)}" for low, high in pairs)


def _member(code: int) -> str:
    return f"\\{chr(code)}" if chr(code) in "-&~" else escape(chr(code))


def _character(text: str) -> str:
    """Returns the character that a Go expression means by a plain character, or by an escape."""
    if len(text) == 1:
        return text
    escaped = text[1:]
    if escaped in ("p", "P", "Q", "x"):
        raise _Unsupported
    if escaped[0] == "x":
        return chr(int(escaped[1:], 16))
    if escaped[0] == "0" or len(escaped) > 1:
        return chr(int(escaped, 8))
    if escaped in _CONTROLS:
        return _CONTROLS[escaped]
    if escaped.isalnum() or not escaped.isascii():
        raise _Invalid
    return escaped


def _parsed(atoms: Iterator[str]) -> _Alternatives:
    groups: list[_Alternatives] = [[[]]]
    for atom in atoms:
        if atom == "(":
            groups.append([[]])
        elif atom == "|":
            groups[-1].append([])
        elif atom != ")":
            groups[-1][-1].append(atom)
        elif len(groups) == 1:
            raise _Invalid
        else:
            group = groups.pop()
            groups[-1][-1].append(group)
    if len(groups) > 1:
        raise _Invalid
    return groups[0]


def _written(tree: _Alternatives) -> str:
    choices = ("".join(item if isinstance(item, str) else f"({_written(item)})" for item in choice) for choice in tree)
    return "|".join(dict.fromkeys(choices))


def _without_groups(tree: _Alternatives) -> Iterator[list[str]]:
    """Yields each series of atoms that results from picking one choice in every group."""
    for choice in tree:
        options = (
            [[item]] if isinstance(item, str) else list(islice(_without_groups(item), MAX_ALTERNATIVES + 1))
            for item in choice
        )
        yield from (list(chain.from_iterable(picked)) for picked in product(*options))


def _without_backtracking(atoms: list[str]) -> str:
    """Returns an expression that takes the text between two stars at its first occurrence, and tries no later one."""
    pieces = [""]
    may_cross_lines = [False]
    for is_star, run in groupby(atoms, _STAR.__eq__):
        if is_star:
            pieces.append("")
            may_cross_lines.append(False)
        else:
            some = list(run)
            pieces[-1] = "".join(some)
            may_cross_lines[-1] = any(re.fullmatch(atom, "\n") for atom in some)
    # A star matches no line break, so the first occurrence is not always the right one for text that does.
    middle = (
        f"{_STAR}{piece}" if crosses else f"(?>{_STAR}?{piece})"
        for piece, crosses in zip(pieces[1:-1], may_cross_lines[1:-1], strict=True)
    )
    return pieces[0] + "".join(middle) + (_STAR + pieces[-1] if len(pieces) > 1 else "")
