"""Small pieces of English, and users' text made safe to show."""

import re
from collections.abc import Iterable

# Control characters drive terminals, and the bidirectional ones reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]~|]|(?<![^\W_])_|_(?![^\W_])")


def printable(text: str) -> str:
    """One line of text in which nothing is invisible."""
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def code(text: str) -> str:
    """A Markdown code span that `text` cannot break out of."""
    text = printable(text)
    if "`" not in text:
        return f"`{text or ' '}`"
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"


def plain(text: str) -> str:
    """Markdown that shows `text` as it is."""
    return _MARKUP.sub(r"\\\g<0>", printable(text)).replace("<", "&lt;")


def listed(words: Iterable[str], joiner: str = "and") -> str:
    *most, last = list(words) or [""]
    return f"{', '.join(most)} {joiner} {last}" if most else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
