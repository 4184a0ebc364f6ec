"""The state of reading one file against its schema: its mistakes so far, and the work that it has cost."""

from pullwright.config.yaml.tree import MAX_ERRORS, Text
from pullwright.language.conditions import Comparison, ConditionError, parse_comparison
from pullwright.language.patterns import Pattern
from pullwright.model.finding import Finding, InvalidFile, Span

MAX_CONDITIONS = 30_000
"""Different conditions in a rule file."""
MAX_PATTERN_TEXT = 750_000
"""Characters in all the different patterns of a rule file, with globs written as regular expressions."""
MAX_TEMPLATE_TEXT = 100_000
"""Characters in all the different templates of a rule file that do more than fill in variables."""


class ValidationState:
    """Its methods raise InvalidFile where a limit is passed."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self._reported: set[tuple[Span, str]] = set()
        self._parsed: dict[str, Comparison | ConditionError] = {}
        self._patterns: set[str] = set()
        self._templates: set[str] = set()
        self._pattern_text = self._template_text = 0

    def report(self, finding: Finding) -> None:
        """A mistake in an anchor is met once for each alias, and counts once."""
        if (key := (finding.place, finding.message)) not in self._reported:
            if len(self._reported) >= MAX_ERRORS:
                self._stop(finding.place, f"{MAX_ERRORS} mistakes, and was not read further")
            self._reported.add(key)
            self.findings.append(finding)

    def comparison(self, text: str, place: Span) -> Comparison | ConditionError:
        if text not in self._parsed:
            if len(self._parsed) >= MAX_CONDITIONS:
                self._stop(place, f"{MAX_CONDITIONS:,} different conditions")
            try:
                self._parsed[text] = comparison = parse_comparison(text)
            except ConditionError as error:
                self._parsed[text] = error
            else:
                if isinstance(comparison.value, Pattern):
                    self.count(comparison.value, place)
        return self._parsed[text]

    def count(self, pattern: Pattern, place: Span) -> None:
        if pattern.source not in self._patterns:
            self._patterns.add(pattern.source)
            self._pattern_text += max(pattern.size, len(pattern.source))
            if self._pattern_text > MAX_PATTERN_TEXT:
                self._stop(place, f"{MAX_PATTERN_TEXT:,} characters of patterns, with globs and repeats written out")

    def count_template(self, source: Text) -> None:
        if source not in self._templates:
            self._templates.add(source)
            self._template_text += len(source)
            if self._template_text > MAX_TEMPLATE_TEXT:
                self._stop(source.place, f"{MAX_TEMPLATE_TEXT:,} characters of templates with filters or statements")

    def _stop(self, place: Span, excess: str) -> None:
        raise InvalidFile([*self.findings, Finding("too-large", "error", place, f"This file has over {excess}.")])
