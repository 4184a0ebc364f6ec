"""Extracts the words in names, and the literal names in patterns."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pullwright.language.conditions import Comparison
from pullwright.language.globs import expand_braces
from pullwright.language.patterns import parse

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]+|[^\W\d_]\d+")
_ENDING = re.compile(r"(?<=...)s$|(?<=....)(?:ings?|ions?|ive|ors?|ers?|ed|es?)$")
_EXTENSION = re.compile(r"(?<=.)\.[a-z]{1,4}$")
_JOINERS = frozenset({"and", "for", "from", "in", "of", "on", "the", "to", "with"})
_MAX_SPELLINGS = 128
GAP = "\0"
"""The placeholder for a part of a pattern that is not literal text."""


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    return _ENDING.sub("", word.lower())


def stems(text: str) -> list[str]:
    """Returns the words in a text, in lower case and without their common endings."""
    return list(map(_stem, _WORD.findall(text)))


def terms(name: str) -> dict[str, str]:
    """Maps a name's terms to their spelling in it. A term is the stem of a word, or of two neighbouring words."""
    found = {}
    previous = None
    for word in _WORD.finditer(_EXTENSION.sub("", name)):
        if word[0].lower() in _JOINERS:
            previous = None
            continue
        found[_stem(word[0])] = word[0]
        if previous and GAP not in (both := name[previous.start() : word.end()]):
            found[f"{_stem(previous[0])} {_stem(word[0])}"] = both
        previous = word
    return found


def spellings(comparison: Comparison) -> list[str]:
    """Returns the literal text of each alternative: `src/…a` and `src/…b` for `^src/.*(a|b)`."""
    if comparison.operator == "~=":
        return _spell(parse(comparison.operand))
    if comparison.operator == "*=":
        return [re.sub(r"[*?]+|\[.*?\]", GAP, text).replace("\\", "") for text in expand_braces(comparison.operand)]
    return [comparison.operand]


def ruled_out(comparison: Comparison) -> Iterator[str]:
    """Yields the texts that a regular expression excludes on purpose, as `^(?!.*legacy)` does `legacy`."""
    for operation, argument in parse(comparison.operand) if comparison.operator == "~=" else ():
        if operation.name == "ASSERT_NOT":
            longest = (max(text.split(GAP), key=len) for text in _spell(argument[1]))
            yield from (text for text in longest if _WORD.search(text))


def _spell(tree: Any) -> list[str]:
    texts = [""]
    for operation, argument in tree:
        match operation.name:
            case "LITERAL":
                endings = [chr(argument)]
            case "ANY":
                endings = ["."]
            case "SUBPATTERN":
                endings = _spell(argument[-1])
            case "BRANCH":
                endings = [text for branch in argument[1] for text in _spell(branch)]
            case "AT" | "ASSERT" | "ASSERT_NOT":
                continue
            case "MAX_REPEAT" if argument[1] == 1:
                endings = _spell(argument[2])
            case "IN" if all(kind.name == "LITERAL" and chr(code) in "-_ ." for kind, code in argument):
                endings = ["_"]
            case _:
                endings = [GAP]
        texts = [text + ending for text in texts for ending in endings][:_MAX_SPELLINGS]
    return texts
