"""Validates a YAML document against a model, and turns pydantic's errors into findings that people can follow."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from pullwright.config.fields import Options
from pullwright.config.validation_state import ValidationState
from pullwright.config.yaml.tree import MAX_ERRORS, Items, Table, Value
from pullwright.model.errors import nearest
from pullwright.model.finding import Finding, Span
from pullwright.model.text import shorten

Model = TypeVar("Model", bound=Options)

_EXPECTED = {
    "tuple_type": "a list, each item on a line that starts with `- `",
    "list_type": "a list, each item on a line that starts with `- `",
    "model_type": "a mapping of keys to values",
    "dict_type": "a mapping of keys to values",
    "string_type": "text. Put quotes around text that has `: ` in it",
    "bool_parsing": "`true` or `false`",
    "bool_type": "`true` or `false`",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "none_required": "left empty",
    "string_too_short": "some text",
}


def validate(model: type[Model], document: Value, start: Span, findings: list[Finding]) -> Model | None:
    """Returns the model, or None, and adds every mistake to `findings`. A model may be returned despite mistakes."""
    try:
        return model.model_validate(document, context=ValidationState(findings))
    except ValidationError as error:
        details = error.errors(include_url=False)[:MAX_ERRORS]
    # A list whose only item is wrong is not also too short.
    outer = {detail["loc"][:depth] for detail in details for depth in range(len(detail["loc"]))}
    for detail in details:
        if detail["type"] != "too_short" or detail["loc"] not in outer:
            place = _place(document, start, detail["loc"], at_key=detail["type"] == "missing")
            code = "missing-key" if detail["type"] == "missing" else "bad-value"
            findings.append(Finding(code, "error", place, _message(detail)))
    return None


def _place(value: Value, place: Span, path: tuple[int | str, ...], at_key: bool) -> Span:
    """Returns the position in the file that a pydantic error's `path` points to."""
    for step in path:
        if isinstance(value, Items) and isinstance(step, int):
            place = value.places[step]
            value = value[step]
        elif isinstance(value, Table) and isinstance(step, str) and step in value:
            on_key = at_key or not isinstance(value[step], str) or "[key]" in path
            place = (value.places if on_key else value.value_places)[step]
            value = value[step]
        else:
            break
    return place


def _message(detail: Mapping[str, Any]) -> str:
    kind = detail["type"]
    context = detail.get("ctx", {})
    path = [step for step in detail["loc"] if step != "[key]"]
    if kind == "value_error":
        return str(context["error"])
    keys = [shorten(step) for step in path if isinstance(step, str)]
    subject = f"`{keys[-1]}`" if keys else "The file"
    if path and isinstance(path[-1], int):
        subject = f"Each item of {subject}"
    if kind == "missing":
        return f"{subject} is missing."
    if kind == "literal_error":
        meant = nearest(str(detail["input"]), context["expected"].split("'")[1::2])
        ending = f"; did you mean `{meant}`?" if meant else "."
        return f"{subject} must be {context['expected'].replace(chr(39), '`')}{ending}"
    if kind == "string_pattern_mismatch":
        if keys == ["extends"]:
            return "`extends` takes a repository's name alone, without its owner."
        return "A scope's name has two or more letters, digits, `-` or `_`."
    if kind in ("too_long", "too_short"):
        bound = f"at most {context['max_length']:,}" if kind == "too_long" else f"at least {context['min_length']}"
        return f"{subject} takes {bound} items."
    if kind in _EXPECTED:
        return f"{subject} must be {_EXPECTED[kind]}."
    return f"{subject} {detail['msg'].partition(' ')[2].replace('should', 'must', 1)}."
