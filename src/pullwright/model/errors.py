"""Failures that are explained to the user in a sentence, and never with a traceback."""

from collections.abc import Iterable


class PullwrightError(Exception):
    """An input that cannot be read or used. The message says what to do about it."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a sentence that refuses `word`."""
    match = nearest(word, known)
    return f"; did you mean `{match}`?" if match else "."
