"""Translates a Python regular expression for the `regex` package, which unlike `re` can be given a time limit.

The two read the same text differently: `regex` has fuzzy matching and POSIX classes, and its own idea of `\\w`, `\\s`,
`\\b` and case. So the translation starts from Python's syntax tree, and uses only plain sets, groups and repeats.
"""

import re
from functools import cache, lru_cache
from typing import Any

_ANYTHING = "(?s:.)"
_CATEGORIES = {"DIGIT": r"\p{Nd}", "SPACE": r"\s\x1c-\x1f", "WORD": r"\p{L}\p{N}_"}
_ASCII_CATEGORIES = {"DIGIT": "0-9", "SPACE": r"\t-\r\x20", "WORD": "0-9A-Za-z_"}
_REPEAT_ENDINGS = {"MAX_REPEAT": "", "MIN_REPEAT": "?", "POSSESSIVE_REPEAT": "+"}
_UNBOUNDED = 2**32 - 1


def translate(tree: Any, flags: int) -> str:
    """Returns source for the `regex` package that matches as this `re` syntax tree does under `flags`."""
    return "".join(_translate_item(operation.name, argument, flags) for operation, argument in tree)


def _translate_item(name: str, argument: Any, flags: int) -> str:
    match name:
        case "LITERAL" | "NOT_LITERAL":
            members = _with_other_cases(_character(argument), flags)
            return _brackets(members, negated=name == "NOT_LITERAL")
        case "ANY":
            return _ANYTHING if flags & re.DOTALL else r"[^\n]"
        case "IN":
            return _translate_set(argument, flags)
        case "AT":
            return _translate_anchor(argument.name, flags)
        case "BRANCH":
            return f"(?:{'|'.join(translate(branch, flags) for branch in argument[1])})"
        case "SUBPATTERN":
            number, added, removed, inner = argument
            kept = flags & ~removed & ~(re.ASCII if added & re.UNICODE else 0)
            return f"({'' if number else '?:'}{translate(inner, kept | added)})"
        case "ATOMIC_GROUP":
            return f"(?>{translate(argument, flags)})"
        case "ASSERT" | "ASSERT_NOT":
            direction, inner = argument
            behind = "<" if direction < 0 else ""
            return f"(?{behind}{'=' if name == 'ASSERT' else '!'}{translate(inner, flags)})"
        case "GROUPREF":
            return f"(?{'i' if flags & re.IGNORECASE else ''}:\\g<{argument}>)"
        case "GROUPREF_EXISTS":
            return f"(?({argument[0]}){translate(argument[1], flags)}|{translate(argument[2] or (), flags)})"
        case "FAILURE":
            return "(?!)"
    least, most, inner = argument
    return f"(?:{translate(inner, flags)}){{{least},{'' if most == _UNBOUNDED else most}}}{_REPEAT_ENDINGS[name]}"


def _character(code: int) -> str:
    return f"\\U{code:08x}"


def _brackets(members: str, negated: bool) -> str:
    return f"[^{members}]" if negated else f"[{members}]"


def _categories(flags: int) -> dict[str, str]:
    return _ASCII_CATEGORIES if flags & re.ASCII else _CATEGORIES


def _translate_set(items: Any, flags: int) -> str:
    characters = ""
    categories = ""
    complements = []
    negated = False
    for operation, argument in items:
        if operation.name == "NEGATE":
            negated = True
        elif operation.name != "CATEGORY":
            characters += "-".join(map(_character, argument if operation.name == "RANGE" else [argument]))
        elif "_NOT_" in argument.name:
            complements.append(_categories(flags)[argument.name.rpartition("_")[2]])
        else:
            categories += _categories(flags)[argument.name.rpartition("_")[2]]
    members = _with_other_cases(characters, flags) + categories
    if not complements:
        return _brackets(members, negated)
    if not members and len(complements) == 1:
        return _brackets(complements[0], not negated)
    sets = [f"[^{complement}]" for complement in complements]
    if members:
        sets.append(f"[{members}]")
    return f"(?:(?{'!' if negated else '='}{'|'.join(sets)}){_ANYTHING})"


@lru_cache(maxsize=1024)
def _with_other_cases(members: str, flags: int) -> str:
    """Returns a set's members, plus the characters that `re` also matches with them if case is ignored."""
    if not members or not flags & re.IGNORECASE:
        return members
    others = re.findall(f"(?![{members}])(?i:[{members}])", _cased_characters(), flags & re.ASCII)
    return members + "".join(_character(ord(other)) for other in others)


@cache
def _cased_characters() -> str:
    return "".join(letter for letter in map(chr, range(0x1F000)) if letter.lower() != letter.upper())


def _translate_anchor(name: str, flags: int) -> str:
    word = f"[{_categories(flags)['WORD']}]"
    by_line = flags & re.MULTILINE
    boundary = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
    # Before Python 3.14, `\B` does not match an empty text.
    unless_empty = "" if re.match(r"\B", "") else r"|\A\Z"
    return {
        "AT_BEGINNING": r"(?<![^\n])" if by_line else r"\A",
        "AT_BEGINNING_STRING": r"\A",
        "AT_END": r"(?![^\n])" if by_line else r"(?=\n?\Z)",
        "AT_END_STRING": r"\Z",
        "AT_BOUNDARY": f"(?:{boundary})",
        "AT_NON_BOUNDARY": f"(?!{boundary}{unless_empty})",
    }[name]
