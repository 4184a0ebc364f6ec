"""Reads the `# pullwright: ignore` comments that suppress findings."""

import re
from collections.abc import Iterator
from itertools import takewhile

from pullwright.authoring.lint.codes import CODES
from pullwright.authoring.lint.context import LintResult
from pullwright.model.errors import did_you_mean
from pullwright.model.finding import Finding, Source, Span
from pullwright.model.text import in_code

IGNORE_COMMENT = re.compile(r"(?<!\S)#\s*pullwright:\s*ignore\b[\s:=\[(]*(.*)", re.IGNORECASE)


class Suppressions:
    """A rule file's ignore comments. One that stands alone on its line applies to the next line."""

    def __init__(self, source: Source) -> None:
        self._comments: list[tuple[Span, list[str]]] = []
        self._by_line: dict[int, list[list[str]]] = {}
        for number, line in enumerate(source.lines, 1):
            if comment := IGNORE_COMMENT.search(line):
                codes = list(takewhile(_is_like_a_code, re.split(r"[\s,:\])]+", comment[1])))
                self._comments.append((Span(source, number, comment.start() + 1, number, len(line) + 1), codes))
                stands_alone = line.lstrip().startswith("#")
                target_line = number + 1 if stands_alone else number
                self._by_line.setdefault(target_line, []).append(codes)

    def silences(self, result: LintResult) -> bool:
        """Whether a comment on the finding's line, or on its rule's name, suppresses the finding."""
        place = result.finding.place
        name_place = result.owner.name_place if result.owner else None
        lines = [place.line, place.end_line if result.use else place.line]
        if name_place and name_place.source is place.source:
            lines.append(name_place.line)
        comments = (codes for line in lines for codes in self._by_line.get(line, ()))
        return any(not codes or result.finding.code in codes or result.cause in codes for codes in comments)

    def unknown_codes(self) -> Iterator[LintResult]:
        for place, codes in self._comments:
            for name in codes:
                if name not in CODES:
                    message = f"No finding has the code {in_code(name)}{did_you_mean(name, CODES)}"
                    yield LintResult(Finding("unknown-code", "note", place, message))


def _is_like_a_code(word: str) -> bool:
    """Whether a word could be a finding's code. Any other word starts the comment's free-text reason."""
    return word in CODES or re.fullmatch(r"[a-z]+(-[a-z]+)+", word) is not None
