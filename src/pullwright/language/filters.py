"""The template filters that we supply. MiniJinja's fuel does not see their work, so they have a meter of their own."""

import re
import textwrap
from collections.abc import Callable
from typing import Any

from pullwright.language.markdown import section, without_comments

MAX_CHARACTERS = 500_000
_STRAY_BRACKET = re.compile(r"""<(?!/?[A-Za-z](?:"[^"<>]*"|'[^'<>]*'|[^<>"'])*+>)""")


class TemplateFailed(Exception):
    """A template that loaded could not be filled in for this pull request."""


def metered_filters() -> dict[str, Callable[..., Any]]:
    """The filters for one rendering."""
    spent = 0

    def metered(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(text: object, *arguments: Any, **keywords: Any) -> Any:
            nonlocal spent
            spent += len(str(text)) + sum(n for n in (*arguments, *keywords.values()) if isinstance(n, int) and n > 0)
            if spent > MAX_CHARACTERS:
                raise TemplateFailed("the template does too much work")
            return function(str(text), *arguments, **keywords)

        return call

    return {name: metered(function) for name, function in _FILTERS.items()}


def _get_section(text: str, heading: str, default: str | None = None) -> str:
    found = section(text, heading)
    if found is None and default is None:
        raise TemplateFailed(f"there is no section `{heading}`; give `get_section` a default as its second argument")
    return found if found is not None else str(default)


def _markdownify(html: str) -> str:
    from markdownify import markdownify

    try:
        # Python's HTML parser is quadratic on tags and comments that never close.
        return markdownify(_STRAY_BRACKET.sub("&lt;", without_comments(html)))
    except RecursionError:
        raise TemplateFailed("the HTML given to `markdownify` is nested too deeply") from None


def _truncate(text: str, length: int = 255, killwords: bool = False, end: str = "...", leeway: int = 5) -> str:
    if len(text) <= length + leeway:
        return text
    kept = text[: max(0, length - len(end))]
    return (kept if killwords else kept.rsplit(" ", 1)[0]) + end


def _wordwrap(
    text: str, width: int = 79, break_long_words: bool = True, wrapstring: str = "\n", break_on_hyphens: bool = True
) -> str:
    wrapper = textwrap.TextWrapper(
        width,
        expand_tabs=False,
        replace_whitespace=False,
        break_long_words=break_long_words,
        break_on_hyphens=break_on_hyphens,
    )
    return wrapstring[:16].join(line for paragraph in text.splitlines() for line in wrapper.wrap(paragraph) or [""])


_FILTERS: dict[str, Callable[..., Any]] = {
    "get_section": _get_section,
    "markdownify": _markdownify,
    # Jinja2 has these. MiniJinja lacks them, or takes no positional arguments for them.
    "truncate": _truncate,
    "wordwrap": _wordwrap,
    "center": lambda text, width=80: text.center(width),
    "wordcount": lambda text: len(re.findall(r"\w+", text)),
}
