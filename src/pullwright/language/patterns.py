"""Runs users' regular expressions safely: with Python's `re` if it is sure to finish, and else with a time limit.

To know which, this module analyses the syntax tree from the private `re._parser`, the only way to get Python's own
reading of a pattern. tests/language/test_re_internals.py fails if a new Python changes what we rely on.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]  # private: see the docstring
from time import thread_time
from typing import Any

MAX_LENGTH = 20_000
MAX_REPEATS = 20_000
SECONDS_FOR_A_SEARCH = 0.25
SECONDS_FOR_AN_EVALUATION = 1.0
MAX_GROUP_DEPTH = 100
"""Levels of groups and repeats in a regular expression."""
_SAFE_STEPS = 1e8
_TRIVIAL_STEPS = 2e4
# A search this quick is ordinary work, however many there are, and is not charged to the budget.
_ORDINARY_SECONDS = 2e-5
_ORDINARY_SECONDS_A_CHARACTER = 1e-7
_LEAST_TIMEOUT = 0.001
_OVERDRAFT_SECONDS = 0.25


class TooSlow(Exception):
    """A search ran out of time, so its result is unknown."""


class TimeBudget:
    """The time that is left for all the slow searches of one evaluation."""

    def __init__(self) -> None:
        self.seconds = SECONDS_FOR_AN_EVALUATION


def parse(source: str) -> Any:
    """Returns Python's syntax tree for a pattern: a sequence of (operation, argument)."""
    with warnings.catch_warnings(action="ignore"):
        return _parser.parse(source)


class Pattern:
    """A user's regular expression, whose searches cannot run for long.

    The constructor raises ValueError for a pattern that Python refuses or that is over a limit.
    """

    def __init__(self, source: str, max_length: int = MAX_LENGTH) -> None:
        if len(source) > max_length:
            raise ValueError(f"it is longer than {max_length:,} characters")
        try:
            tree = parse(source)
            self.size = _unrolled_size(tree)
            if self.size > MAX_REPEATS + len(source):
                raise ValueError(f"its counted repeats and ranges multiply to more than {MAX_REPEATS:,}")
            # Compiling is put off until a search needs it, but only the compiler refuses a variable look-behind.
            if "(?<" in source:
                _compiler.compile(tree)
        except (re.error, OverflowError) as error:
            raise ValueError(str(error)) from None
        except RecursionError:
            raise ValueError("its groups are nested too deeply") from None
        self.source = source
        self.groups = tree.state.groups - 1
        self._ignores_case = bool(tree.state.flags & re.IGNORECASE)
        self.literal = _required_literal(tree, self._ignores_case)

    def search(self, text: str, budget: TimeBudget) -> re.Match[str] | None:
        """Returns the first match in `text`, charging a slow search to `budget`. Raises TooSlow."""
        plain, trivial_length, safe_length = self._plain
        if len(text) <= trivial_length:
            return plain.search(text)
        if budget.seconds < -_OVERDRAFT_SECONDS:
            raise TooSlow
        # Quick patterns are still tried once slow ones have used up the time, but then compiling them counts too.
        is_overdrawn = budget.seconds <= 0
        before = thread_time()
        timed = self._timed if is_overdrawn or len(text) > safe_length else None
        ordinary = _ORDINARY_SECONDS + len(text) * _ORDINARY_SECONDS_A_CHARACTER
        started = thread_time()
        if is_overdrawn:
            budget.seconds -= started - before
        try:
            timeout = min(SECONDS_FOR_A_SEARCH, max(budget.seconds, _LEAST_TIMEOUT))
            found: re.Match[str] | None = timed.search(text, timeout=timeout) if timed else plain.search(text)
        except (TimeoutError, MemoryError):
            raise TooSlow from None
        finally:
            budget.seconds -= max(0.0, thread_time() - started - ordinary)
        return found

    def candidates(self, texts: Sequence[str]) -> Sequence[str]:
        """Returns the texts that contain the literal which every match needs. This is far quicker than searching."""
        literal = self.literal
        if not literal:
            return texts
        if self._ignores_case:
            # Outside ASCII, `lower` and `re` disagree on case (the long s matches `s`).
            return [text for text in texts if literal in text.lower() or not text.isascii()]
        return [text for text in texts if literal in text]

    def select(self, texts: Sequence[str], budget: TimeBudget | None = None) -> Iterator[str]:
        """Returns the texts that match. Raises TooSlow."""
        budget = budget or TimeBudget()
        return (text for text in self.candidates(texts) if self.search(text, budget))

    @cached_property
    def _plain(self) -> tuple[re.Pattern[str], float, float]:
        """The pattern compiled by `re`, and the text lengths up to which a search is instant, and is safe."""
        tree = parse(self.source)
        choices, degree = _backtracking_bound(tree)
        # A search from each start tries at most choices * length^degree ways, and `^` leaves it one start.
        root = 1 / max(1, degree if _is_anchored(tree) else degree + 1)
        safe = (_SAFE_STEPS / choices / (self.size or 1)) ** root
        if safe < 1:  # even an empty text has all those choices
            return _compiler.compile(tree), -1, -1
        return _compiler.compile(tree), min(safe, (_TRIVIAL_STEPS / choices) ** root), safe

    @cached_property
    def _timed(self) -> Any:
        """The pattern compiled by the `regex` package, whose searches take a timeout."""
        import regex

        from pullwright.language.regex_translation import translate

        try:
            tree = parse(self.source)
            return regex.compile(translate(tree, tree.state.flags), regex.VERSION0)
        except (regex.error, RecursionError):
            raise TooSlow from None


@lru_cache(maxsize=8192)
def regular_expression(source: str) -> Pattern:
    """Returns the cached Pattern for `source`. Raises ValueError."""
    return Pattern(source)


def escape(text: str) -> str:
    """Escapes text for a pattern that people will read. Unlike `re.escape`, it leaves `-` and spaces alone."""
    text = re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _subtrees(operation: Any, argument: Any) -> Iterable[Any]:
    """Returns the sequences that are nested in one item of a syntax tree."""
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


def _unrolled_size(tree: Any, depth: int = 0) -> int:
    """Estimates the work of compiling, which no timeout covers: `regex` unrolls repeats, and `re` walks ranges."""
    if depth > MAX_GROUP_DEPTH:
        raise ValueError("its groups are nested too deeply")
    size = 0
    for operation, argument in tree.data:
        if operation is _parser.LITERAL:
            size += 1
        elif operation is _parser.IN:
            widths = (min(ends[1], 0xFFFF) - ends[0] for kind, ends in argument if kind is _parser.RANGE)
            size += 1 + sum(max(0, width) for width in widths) // 50
        else:
            inner = sum(_unrolled_size(part, depth + 1) for part in _subtrees(operation, argument)) or 1
            size += inner * max(argument[0], 1) if operation.name.endswith("_REPEAT") else inner
    return size


def _is_anchored(tree: Any) -> bool:
    return bool(tree) and tree[0] == (_parser.AT, _parser.AT_BEGINNING) and not tree.state.flags & re.MULTILINE


def _backtracking_bound(tree: Any) -> tuple[float, int]:
    """Returns (choices, degree), which bound the backtracking from one start by choices * length^degree.

    `choices` is infinite if the backtracking may be exponential.
    """
    choices = 1.0
    degree = 0
    for operation, argument in tree.data:
        if operation is _parser.LITERAL:
            continue
        if operation.name == "GROUPREF":
            degree += 1
        inner = [_backtracking_bound(part) for part in _subtrees(operation, argument)]
        if not inner:
            continue
        ways = sum(ways for ways, _ in inner)
        power = max(power for _, power in inner)
        if operation.name.endswith("_REPEAT"):
            least, most, _ = argument
            if most > 1 and (ways, power) != (1, 0):
                return float("inf"), 0
            if most - least > 16:
                power += 1
            else:
                ways *= most - least + 1
        choices *= ways
        degree += power
    return choices, degree


def _required_literal(tree: Any, ignores_case: bool) -> str:
    """Returns a run of characters that every match contains. It avoids a prefix, which many texts would share."""
    runs = [""]
    for operation, argument in tree.data:
        if operation is _parser.LITERAL and (argument < 128 or not ignores_case):
            runs[-1] += chr(argument)
        else:
            runs.append("")
    later = max(runs[2:], key=len, default="")
    literal = later if _is_anchored(tree) and len(later) > 3 else max(runs, key=len)
    return literal.lower() if ignores_case else literal
