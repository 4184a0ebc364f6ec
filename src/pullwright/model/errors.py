"""Failures that are explained to the user in a sentence, and never with a traceback."""

from collections.abc import Iterable


class PullwrightError(Exception):
    """An input that cannot be read or used. The message says what to do about it."""


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the known name that is most like `word`, ignoring case, or None if none is close enough."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns the end of a sentence that rejects `word`: a suggestion if there is one, or else a full stop."""
    match = nearest(word, known)
    return f"; did you mean `{match}`?" if match else "."
