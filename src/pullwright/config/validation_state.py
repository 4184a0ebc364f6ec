"""The state of validating one file: its mistakes so far, and how near it is to the limits on size."""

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
    """Collects the findings of one file, and counts its conditions, patterns and templates.

    Its methods raise InvalidFile when a limit is exceeded.
    """

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = findings
        self._reported: set[tuple[Span, str]] = set()
        self._parsed: dict[str, Comparison | ConditionError] = {}
        self._patterns: set[str] = set()
        self._templates: set[str] = set()
        self._pattern_text = 0
        self._template_text = 0

    def report(self, finding: Finding) -> None:
        """Adds a finding unless it is a repeat. A mistake in a YAML anchor is met once for each alias."""
        if (key := (finding.place, finding.message)) not in self._reported:
            if len(self._reported) >= MAX_ERRORS:
                self._stop(finding.place, f"{MAX_ERRORS} mistakes, and was not read further")
            self._reported.add(key)
            self.findings.append(finding)

    def comparison(self, text: str, place: Span) -> Comparison | ConditionError:
        """Parses a condition, once for each distinct text. A parse error is returned, not raised."""
        if text not in self._parsed:
            if len(self._parsed) >= MAX_CONDITIONS:
                self._stop(place, f"{MAX_CONDITIONS:,} different conditions")
            try:
                comparison = parse_comparison(text)
            except ConditionError as error:
                self._parsed[text] = error
            else:
                self._parsed[text] = comparison
                if isinstance(comparison.value, Pattern):
                    self.count(comparison.value, place)
        return self._parsed[text]

    def count(self, pattern: Pattern, place: Span) -> None:
        """Counts a pattern towards `MAX_PATTERN_TEXT`."""
        if pattern.source not in self._patterns:
            self._patterns.add(pattern.source)
            self._pattern_text += max(pattern.size, len(pattern.source))
            if self._pattern_text > MAX_PATTERN_TEXT:
                self._stop(place, f"{MAX_PATTERN_TEXT:,} characters of patterns, with globs and repeats written out")

    def count_template(self, source: Text) -> None:
        """Counts a template towards `MAX_TEMPLATE_TEXT`."""
        if source not in self._templates:
            self._templates.add(source)
            self._template_text += len(source)
            if self._template_text > MAX_TEMPLATE_TEXT:
                self._stop(source.place, f"{MAX_TEMPLATE_TEXT:,} characters of templates with filters or statements")

    def _stop(self, place: Span, excess: str) -> None:
        raise InvalidFile([*self.findings, Finding("too-large", "error", place, f"This file has over {excess}.")])
