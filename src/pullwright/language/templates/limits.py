"""The work of one rendering of a template. What could be large is paid for before it is made."""

import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sized, ValuesView
from typing import Any

from pullwright.language.templates.filters import TemplateFailed

MAX_WORK = 10_000_000
"""Work in filling in a template. A character that is read or made counts 1, and a step or a list's item 20."""
STEP = 20
_MOST_BITS = 4096
_SLOW = frozenset({"markdownify", "pprint", "striptags", "sum", "title", "urlize", "wordwrap"})
_SLOW_FACTOR = 25
# These may repeat or search an argument for each character of their value, or take a number as a size.
_MULTIPLYING = frozenset(
    """batch center expandtabs groupby indent join ljust lstrip replace rjust round rstrip slice strip tojson translate
    trim urlize wordwrap zfill""".split()  # noqa: SIM905
)
_USUAL_SHARE = 5
"""They are charged a fifth of the worst, which real texts come nowhere near."""
_PERCENT_FIELD = re.compile(r"%(?:\([^%]*\))?[-+ #]*([\d*.]*)")


class Meter:
    def __init__(self) -> None:
        self._left = MAX_WORK

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise TemplateFailed("the template does too much work")

    def weigh(self, value: Any) -> int:
        """Spends the value's size, and gives it. A part that occurs twice counts twice, as it would if printed."""
        before = self._left
        parts = [value]
        while parts:
            part = parts.pop()
            if isinstance(part, int) and part.bit_length() > _MOST_BITS:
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
        """A filter or a method of `value`."""
        size = self.weigh(value)
        given = sum(map(self.weigh, arguments))
        self.spend(STEP + size * _SLOW_FACTOR * (name in _SLOW))
        if name in _MULTIPLYING:
            numbers = _numbers_in(arguments) if name != "wordwrap" else 0
            self.spend(max(size, STEP) * (given + numbers) // _USUAL_SHARE)
        result = work()
        if isinstance(result, Iterator):
            return [item for item in result if self.weigh(item)]
        self.weigh(result)
        return result

    def before_operator(self, operator: str, left: Any, right: Any) -> None:
        sizes = self.weigh(left), self.weigh(right)
        if operator == "*":
            for repeated, size, times in ((left, sizes[0], right), (right, sizes[1], left)):
                if isinstance(repeated, Sized) and isinstance(times, int):
                    self.spend((len(repeated) if isinstance(repeated, str) else size) * max(times, 0))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            self.spend(MAX_WORK if left.bit_length() * right > _MOST_BITS else 0)
        elif operator == "%" and isinstance(left, str):
            for width in _PERCENT_FIELD.findall(left):
                starred = _numbers_in(right) if "*" in width and isinstance(right, tuple) else 0
                self.spend(widths_in(width) + starred + (sizes[1] if isinstance(right, Mapping) else 0))


def widths_in(specification: str) -> int:
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", specification))


def _numbers_in(values: list[Any] | tuple[Any, ...]) -> int:
    return sum(abs(value) for value in values if isinstance(value, int))
