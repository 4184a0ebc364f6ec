"""Users' Jinja templates, run by MiniJinja with a limit on their work."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from pullwright.language.attributes import ALIASES, ATTRIBUTES, Kind
from pullwright.language.facts import Check, Facts
from pullwright.language.filters import TemplateFailed, metered_filters
from pullwright.language.tags import names_in, with_methods_as_filters
from pullwright.model.errors import did_you_mean
from pullwright.model.verdict import Incomplete, Unknown
from pullwright.model.wording import shorten

if TYPE_CHECKING:
    from minijinja import Environment

MAX_PLAIN_TEXT = 65_000
# MiniJinja's compiler recurses once for each operator of a chain, and overflows the stack at about twice this.
MAX_SOURCE = 16_000
MAX_OUTPUT = 262_144
FUEL = 500_000

_ATTRIBUTE_OF = {
    **{name.replace("-", "_"): ALIASES.get(name, name) for name in (*ATTRIBUTES, *ALIASES)},
    "labels": "label",
    "assignees": "assignee",
    "approvers": "approved-reviews-by",
}
_JINJA_GLOBALS = {"range", "dict", "namespace", "loop", "True", "False", "None"}


class Template:
    """Raises ValueError, with a sentence for the user, for a template that cannot work."""

    def __init__(self, source: str, extra_variables: frozenset[str] = frozenset()) -> None:
        self.source = source
        self.is_plain = re.search(r"\{[{%#]", source) is None
        if len(source) > (MAX_PLAIN_TEXT if self.is_plain else MAX_SOURCE):
            raise ValueError(f"A message has at most {MAX_PLAIN_TEXT:,} characters, or {MAX_SOURCE:,} as a template.")
        self._runnable = source if self.is_plain else with_methods_as_filters(source)
        self._extra_variables = extra_variables
        self._variables = frozenset() if self.is_plain else _variables_of(self._runnable, extra_variables)
        self.attributes = frozenset(_ATTRIBUTE_OF[name] for name in self._variables)

    def render(
        self, facts: Facts, extra: Mapping[str, Any] | None = None, quote: Callable[[str, str], str] | None = None
    ) -> str | Unknown:
        """`quote(attribute, text)` is applied to all that comes from the pull request. Raises TemplateFailed."""
        if self.is_plain:
            return self.source.removesuffix("\n")
        from minijinja import TemplateError

        values: dict[str, Any] = {**dict.fromkeys(self._extra_variables, ""), **(extra or {})}
        for name in self._variables:
            values[name] = value = _variable(name, facts, quote or (lambda _, text: text))
            if isinstance(value, Unknown):
                return value
        try:
            text = _environment().render_str(self._runnable, **values)
        except TemplateError as error:
            too_much = "fuel" in error.message
            raise TemplateFailed("the template does too much work" if too_much else _explain(error)) from None
        except (TypeError, ValueError, AttributeError) as error:
            raise TemplateFailed(f"a filter in the template was given the wrong arguments: {error}") from None
        if len(text) > MAX_OUTPUT:
            raise TemplateFailed(f"the template gives more than {MAX_OUTPUT:,} characters")
        return text


def logins_in(text: str) -> list[str]:
    """Those that a filled-in template names: one, none, or several from a loop or `{{ approvers }}`."""
    return re.findall(r"[^\s,@]+", text)


def _variables_of(source: str, extra_variables: frozenset[str]) -> frozenset[str]:
    """Those that stand for attributes."""
    from minijinja import TemplateError

    environment, names = _environment(), dict.fromkeys(names_in(source))
    try:
        environment.add_template("template", source)
    except TemplateError as error:
        raise ValueError(f"The template is not valid: {_explain(error)}.") from None
    # MiniJinja looks a filter up only when it runs, which would be on somebody's pull request.
    for before, name in names:
        if before == "|" and not environment.eval_expr("name is filter", name=name):
            raise ValueError(f"The template uses `{shorten(name)}`, which is not a filter.")
    for name in sorted(
        environment.undeclared_variables_in_str(source) - _ATTRIBUTE_OF.keys() - extra_variables - _JINJA_GLOBALS
    ):
        ending = did_you_mean(name, [*_ATTRIBUTE_OF, *extra_variables])
        raise ValueError(f"The template uses `{shorten(name)}`, which is not a variable{ending}")
    # MiniJinja's own list misses some, such as one that is sliced.
    return frozenset(name for before, name in names if before not in ("|", ".") and name in _ATTRIBUTE_OF)


def _explain(error: Any) -> str:
    message = re.sub(r" \(in [^()]*:\d+\)$", "", error.message)
    return f"{message} (line {error.line} of the template)" if error.line else message


def _variable(name: str, facts: Facts, quote: Callable[[str, str], str]) -> Any:
    attribute = ATTRIBUTES[_ATTRIBUTE_OF[name]]
    value = facts[attribute.name]
    if attribute.kind is Kind.COUNT:
        count = facts.count(attribute.name)
        return 0 if count is None else count
    if isinstance(value, Incomplete):
        return value.why
    if isinstance(value, Unknown):
        return value
    if name == "queue_dequeue_reason" and value == "NONE":
        return ""
    value = _plain_data(value, lambda text: quote(attribute.name, text))
    if name in ("assignees", "approvers"):
        return ", ".join(f"@{login}" for login in value)
    return ", ".join(value) if name == "labels" else value


class _Record(dict[str, Any]):
    """A commit or a person: it has fields, and by itself prints as its message or name."""

    text = ""

    def __str__(self) -> str:
        return self.text


def _plain_data(value: Any, quote: Callable[[str], str]) -> Any:
    """Templates get copies made of text and numbers, so they can reach nothing else in the program."""
    if isinstance(value, str | Check):
        return quote(str(value))
    if isinstance(value, tuple):
        return [_plain_data(member, quote) for member in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        record = _Record({key: _plain_data(part, quote) for key, part in dataclasses.asdict(value).items()})
        record.text = quote(str(value))
        return record
    return "" if value is None else value.isoformat() if isinstance(value, datetime) else value


def _environment() -> "Environment":
    from minijinja import Environment

    return Environment(fuel=FUEL, filters=metered_filters(), debug=False, undefined_behavior="strict")
