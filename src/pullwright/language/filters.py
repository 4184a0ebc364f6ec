"""The template filters and string methods that we supply, metered because MiniJinja's fuel does not see them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from pullwright.language.markdown import section, without_comments

MAX_CHARACTERS = 500_000
METHOD_CALL = "_method"
METHODS = frozenset(
    """casefold center index isdecimal istitle ljust partition removeprefix removesuffix rindex rjust rpartition rsplit
    swapcase zfill""".split()  # noqa: SIM905
)
"""Python's string methods that MiniJinja lacks."""

# MiniJinja lacks these, takes no positional arguments for them, or gives another result.
_FROM_JINJA2 = """center dictsort e escape float forceescape groupby indent int max min sort title truncate unique
    urlize wordcount wordwrap""".split()  # noqa: SIM905
_REPEAT_THEIR_ARGUMENTS = ("indent", "urlize", "wordwrap")
_STRAY_BRACKET = r"""<(?!/?[A-Za-z](?:"[^"<>]*"|'[^'<>]*'|[^<>"'])*+>)"""


class TemplateFailed(Exception):
    """A template that loaded could not be filled in for this pull request."""


def metered_filters() -> dict[str, Callable[..., Any]]:
    """The filters for one rendering."""
    left = MAX_CHARACTERS

    def call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
        nonlocal left
        value, *options = *arguments, *keywords.values()
        widths = sum(abs(option) for option in options if isinstance(option, int)) * (name != "truncate")
        times = max((len(str(option)) for option in options), default=0) * (name in _REPEAT_THEIR_ARGUMENTS)
        times += widths * (name == "indent")
        for size in _sizes([value, options]):
            left -= size * (1 + times // 8)
            if left < widths:
                raise TemplateFailed("the template does too much work")
        left -= widths
        return _FILTERS[name](*arguments, **keywords)

    return {name: partial(call, name) for name in _FILTERS}


def _sizes(value: Any) -> Iterator[int]:
    yield len(value) + 1 if isinstance(value, str) else 1
    if isinstance(value, Iterable) and not isinstance(value, str):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _sizes(member)


def _get_section(text: object, section_name: object, default: object = None) -> str:
    found = section(str(text), str(section_name))
    if found is None and default is None:
        raise TemplateFailed(
            f"there is no section `{section_name}`; give `get_section` a default as its second argument"
        )
    return found if found is not None else str(default)


def _markdownify(html: object) -> str:
    from markdownify import markdownify

    try:
        # Python's HTML parser is quadratic on tags and comments that never close.
        return markdownify(re.sub(_STRAY_BRACKET, "&lt;", without_comments(str(html))))
    except RecursionError:
        raise TemplateFailed("the HTML given to `markdownify` is nested too deeply") from None


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """What is undefined arrives as None."""
    return default_value if value is None or (boolean and not value) else value


def _method(value: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    if name not in METHODS or not isinstance(value, str | list):
        raise TemplateFailed(f"`{name}` is not a method of this value")
    return getattr(value, name)(*arguments, **keywords)


@cache
def _jinja2() -> Any:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    return ImmutableSandboxedEnvironment()


def _from_jinja2(name: str, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
    from jinja2 import TemplateError, Undefined

    try:
        result = _jinja2().call_filter(name, value, arguments, keywords)
        return "" if isinstance(result, Undefined) else list(result) if isinstance(result, Iterator) else result
    except (TemplateError, AssertionError, ArithmeticError) as error:
        raise TemplateFailed(f"`{name}` failed: {error}") from None


_FILTERS: dict[str, Callable[..., Any]] = {
    "get_section": _get_section,
    "markdownify": _markdownify,
    "default": _default,
    "d": _default,
    METHOD_CALL: _method,
    **{name: partial(_from_jinja2, name) for name in _FROM_JINJA2},
}
