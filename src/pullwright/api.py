"""The Python API: load rules, and evaluate them on facts. docs/python.md describes it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from pullwright.config import rulefile
from pullwright.config.facts import read_facts
from pullwright.config.yaml.tree import decode
from pullwright.language.times import parse_timestamp
from pullwright.model.finding import Finding, Source
from pullwright.rules.output.report import Report
from pullwright.rules.output.summary import summarise
from pullwright.rules.plan import Plan
from pullwright.rules.planner import preview
from pullwright.rules.ruleset import Ruleset


@dataclass(frozen=True)
class Result:
    """The outcome of evaluating rules on one pull request's facts: what `pullwright simulate` would print."""

    matched: list[str]
    undecided: list[str]
    actions: list[dict[str, Any]]
    failed: list[dict[str, str]]
    """Actions that cannot be carried out as written, each with `rule`, `action` and `error`."""
    next_change: datetime | None
    """When time alone could next change a verdict."""
    _plan: Plan = field(repr=False, compare=False)

    @cached_property
    def summary(self) -> str:
        """The Summary, as Markdown."""
        return summarise(self._plan).text


class Rules:
    """A loaded rule file. Threads may share one."""

    def __init__(self, source: Source, extends: Source | None) -> None:
        self._ruleset = Ruleset(rulefile.load(source, (lambda name: extends) if extends else None))

    @property
    def names(self) -> list[str]:
        return [rule.name for rule in self._ruleset.rules]

    def check(self) -> list[Finding]:
        """Returns the warnings and notes that `pullwright check` reports for the file alone."""
        from pullwright.authoring.lint import lint

        return [*self._ruleset.file.warnings, *lint(self._ruleset, None)]

    def evaluate(self, facts: Mapping[str, Any], now: datetime | str | None = None) -> Result:
        """Evaluates the rules on the facts (attribute values) of one pull request.

        Raises InvalidFile for an unknown key or a value of the wrong type. A time without a zone is in UTC.
        """
        if isinstance(now, str):
            now = parse_timestamp(now)
        now = now.replace(tzinfo=now.tzinfo or UTC) if now else datetime.now(UTC)
        (given,) = read_facts(Source("facts", json.dumps(dict(facts), default=_as_json)), now)
        plan = preview(self._ruleset, given)
        found = Report.without_acting(plan).as_json()
        return Result(
            matched=found["matched"],
            undecided=found["undecided"],
            actions=found["actions"],
            failed=found.get("failed", []),
            next_change=plan.next_flip,
            _plan=plan,
        )


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return sorted(value)
    raise TypeError(f"a fact cannot be a {type(value).__name__}")


def load(path: str | PathLike[str], extends: str | PathLike[str] | None = None) -> Rules:
    """Reads a rule file. `extends` is the file that its `extends` key stands for. Raises InvalidFile and OSError."""
    source = decode(str(path), Path(path).read_bytes())
    base = None if extends is None else decode(str(extends), Path(extends).read_bytes())
    return Rules(source, base)


def loads(text: str, extends: str | None = None) -> Rules:
    """Reads a rule file from text. `extends` is the text of the file that it extends. Raises InvalidFile."""
    return Rules(decode("rules", text.encode()), None if extends is None else decode("extends", extends.encode()))
