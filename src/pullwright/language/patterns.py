"""Users' regular expressions: Python's own `re` wherever it is sure to finish, and a time limit elsewhere."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]  # the only way to Python's own reading of a pattern
from time import thread_time
from typing import Any

MAX_LENGTH = 20_000
MAX_REPEATS = 20_000
SECONDS_FOR_A_SEARCH = 0.25
SECONDS_FOR_AN_EVALUATION = 1.0
_SAFE_STEPS = 2e7
# Searches quicker than this are ordinary work, however many there are, and are not charged to the budget.
_ORDINARY_SECONDS = 0.0005


class TooSlow(Exception):
    """A search ran out of time, so its result is unknown."""


class Budget:
    """The time that all the slow searches of one evaluation share."""

    def __init__(self) -> None:
        self.seconds = SECONDS_FOR_AN_EVALUATION


def parse(source: str) -> Any:
    """Python's syntax tree for a pattern: a sequence of (operation, argument)."""
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(source)


class Pattern:
    """Raises ValueError for a pattern that Python refuses or that is over a limit."""

    def __init__(self, source: str, max_length: int = MAX_LENGTH) -> None:
        if len(source) > max_length:
            raise ValueError(f"it is longer than {max_length:,} characters")
        try:
            tree = parse(source)
            if _unrolled_size(tree) > MAX_REPEATS + len(source):
                raise ValueError(f"its counted repeats multiply to more than {MAX_REPEATS:,}")
            self._plain: re.Pattern[str] = _compiler.compile(tree)
            choices, degree = _cost(tree)
        except (re.error, OverflowError) as error:
            raise ValueError(str(error)) from None
        except RecursionError:
            raise ValueError("its groups are nested too deeply") from None
        self.source, self.groups = source, self._plain.groups
        self._ignores_case = bool(tree.state.flags & re.IGNORECASE)
        self.literal = _required_literal(tree, self._ignores_case)
        # A search from each start tries at most choices * length^degree ways.
        self._safe_length = (_SAFE_STEPS / choices) ** (1 / (degree + 1)) if choices <= _SAFE_STEPS else -1.0

    def search(self, text: str, budget: Budget) -> re.Match[str] | None:
        """Raises TooSlow."""
        return self._plain.search(text) if len(text) <= self._safe_length else self._timed_search(text, budget)

    def candidates(self, texts: Sequence[str]) -> Sequence[str]:
        """Drops the texts that lack a word which every match has: many times quicker than searching them."""
        literal = self.literal
        if not literal:
            return texts
        if self._ignores_case:
            # Outside ASCII, `lower` and `re` disagree on case (the long s matches `s`).
            return [text for text in texts if literal in text.lower() or not text.isascii()]
        return [text for text in texts if literal in text]

    def select(self, texts: Sequence[str], budget: Budget | None = None) -> Iterator[str]:
        """The texts that match. Raises TooSlow."""
        budget = budget or Budget()
        return (text for text in self.candidates(texts) if self.search(text, budget))

    def _timed_search(self, text: str, budget: Budget) -> re.Match[str] | None:
        search: Callable[..., re.Match[str] | None] = self._timed.search
        started = thread_time()
        try:
            return search(text, timeout=min(SECONDS_FOR_A_SEARCH, max(budget.seconds, _ORDINARY_SECONDS)))
        except (TimeoutError, MemoryError):
            raise TooSlow from None
        finally:
            budget.seconds -= max(0.0, thread_time() - started - _ORDINARY_SECONDS)

    @cached_property
    def _timed(self) -> Any:
        import regex

        try:
            return regex.compile(_without_extensions(self.source), regex.VERSION0)
        except (regex.error, RecursionError):
            raise TooSlow from None


def _without_extensions(source: str) -> str:
    """Escapes what is plain text to `re`, but fuzzy matching (`{e}`) or a POSIX class (`[:alpha:]`) to `regex`."""
    tokens = r"\\N\{|\\.|(\{(?!\d*,?\d*\})|\[(?=:\^?\w+:\]))"
    return re.sub(tokens, lambda m: "\\" + m[0] if m[1] and _in_effect(source, m) else m[0], source, flags=re.DOTALL)


def _in_effect(source: str, match: re.Match[str]) -> bool:
    before = re.sub(r"\\.", "", source[: match.start()])
    return match[0] == "{" or before.rfind("[") > before.rfind("]")


@lru_cache(maxsize=8192)
def regular_expression(source: str) -> Pattern:
    return Pattern(source)


def _parts(operation: Any, argument: Any) -> Iterable[Any]:
    """The sequences nested in one item of a syntax tree."""
    match operation.name:
        case "BRANCH":
            return list(argument[1])
        case "ATOMIC_GROUP":
            return [argument]
        case "GROUPREF_EXISTS":
            return [part for part in argument[1:] if part is not None]
        case "SUBPATTERN" | "ASSERT" | "ASSERT_NOT" | "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            return [argument[-1]]
    return ()


def _unrolled_size(tree: Any) -> int:
    """`regex` unrolls counted repeats while it compiles, which no timeout covers."""
    size = 0
    for operation, argument in tree:
        inner = sum(map(_unrolled_size, _parts(operation, argument))) or 1
        size += inner * max(argument[0], 1) if operation.name.endswith("_REPEAT") else inner
    return size


def _cost(tree: Any) -> tuple[float, int]:
    """Bounds backtracking from one start as choices * length^degree. Infinite where it may be exponential."""
    choices, degree = 1.0, 0
    for operation, argument in tree:
        if operation.name == "GROUPREF":
            degree += 1
        inner = [_cost(part) for part in _parts(operation, argument)]
        if not inner:
            continue
        ways, power = sum(ways for ways, _ in inner), max(power for _, power in inner)
        if operation.name.endswith("_REPEAT"):
            least, most, _ = argument
            if most > 1 and (ways, power) != (1, 0):
                return float("inf"), 0
            if most - least > 16:
                power += 1
            else:
                ways *= most - least + 1
        choices, degree = choices * ways, degree + power
    return choices, degree


def _required_literal(tree: Any, ignores_case: bool) -> str:
    """A run of plain characters that every match contains. One after the start is preferred: prefixes are common."""
    runs = [""]
    for operation, argument in tree:
        if operation.name == "LITERAL" and (argument < 128 or not ignores_case):
            runs[-1] += chr(argument)
        else:
            runs.append("")
    anchored = len(runs) > 1 and tree[0][0].name == "AT"
    later = max(runs[2:], key=len, default="")
    literal = later if anchored and len(later) > 3 else max(runs, key=len)
    return literal.lower() if ignores_case else literal
