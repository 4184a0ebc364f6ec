"""Limits the work of rendering one template. An operation whose result could be large is charged before it runs."""

import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sized, ValuesView
from typing import Any

from pullwright.language.templates.filters import TemplateFailed

MAX_WORK = 10_000_000
"""Work in filling in a template. A character that is read or made counts 1, and a step or a list's item 20."""
STEP = 20
_INTEGER_BITS_LIMIT = 4096
_SLOW = frozenset({"markdownify", "pprint", "striptags", "sum", "title", "urlize", "wordwrap"})
_SLOW_FACTOR = 25
# These may repeat or search an argument for each character of their value, or take a number as a size.
_MULTIPLYING = frozenset(
    """batch center expandtabs groupby indent join ljust lstrip replace rjust round rstrip slice strip tojson translate
    trim urlize wordwrap zfill""".split()  # noqa: SIM905
)
_WORST_CASE_DIVISOR = 5
"""A multiplying call is charged a fifth of its worst case, which real texts come nowhere near."""
_PERCENT_FIELD = re.compile(r"%(?:\([^%]*\))?[-+ #]*([\d*.]*)")


class Meter:
    """Counts the work of one rendering, and raises TemplateFailed once it is over `MAX_WORK`."""

    def __init__(self) -> None:
        self._left = MAX_WORK

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise TemplateFailed("the template does too much work")

    def weigh(self, value: Any) -> int:
        """Charges for the value's size, and returns that size. A part that occurs twice counts twice, as in print."""
        before = self._left
        parts = [value]
        while parts:
            part = parts.pop()
            if isinstance(part, int) and part.bit_length() > _INTEGER_BITS_LIMIT:
                raise TemplateFailed("a number in the template is too large")
            if isinstance(part, str | bytes):
                self.spend(len(part) + 1)
            elif isinstance(part, Mapping | KeysView | ValuesView | ItemsView | list | tuple | set | range):
                self.spend(STEP * len(part) + 1)
                parts += [*part, *part.values()] if isinstance(part, Mapping) else part
            else:
                self.spend(STEP)
        return before - self._left

    def call(self, name: str, value: Any, arguments: list[Any], work: Callable[[], Any]) -> Any:
        """Runs `work`, the filter or method `name` on `value`, and charges for its input and its result."""
        size = self.weigh(value)
        given = sum(map(self.weigh, arguments))
        self.spend(STEP)
        if name in _SLOW:
            self.spend(size * _SLOW_FACTOR)
        if name in _MULTIPLYING:
            numbers = _numbers_in(arguments) if name != "wordwrap" else 0
            self.spend(max(size, STEP) * (given + numbers) // _WORST_CASE_DIVISOR)
        result = work()
        if isinstance(result, Iterator):
            return [item for item in result if self.weigh(item)]
        self.weigh(result)
        return result

    def before_operator(self, operator: str, left: Any, right: Any) -> None:
        """Charges for a binary operator's operands and, for `*`, `**` and `%`, for the size of its result."""
        left_size = self.weigh(left)
        right_size = self.weigh(right)
        if operator == "*":
            for repeated, size, times in ((left, left_size, right), (right, right_size, left)):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    self.spend((len(repeated) if isinstance(repeated, str) else size) * max(times, 0))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            if left.bit_length() * right > _INTEGER_BITS_LIMIT:
                self.spend(MAX_WORK)
        elif operator == "%" and isinstance(left, str):
            for width in _PERCENT_FIELD.findall(left):
                starred = _numbers_in(right) if "*" in width and isinstance(right, tuple) else 0
                self.spend(widths_in(width) + starred + (right_size if isinstance(right, Mapping) else 0))


def widths_in(specification: str) -> int:
    """Returns the sum of the numbers in a format specification, which bounds the padding that it can add."""
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", specification))


def _numbers_in(values: list[Any] | tuple[Any, ...]) -> int:
    return sum(abs(value) for value in values if isinstance(value, int))
