"""Edits a YAML file's text at known positions, so that everything else stays as it was typed."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from pullwright.config.yaml.tree import yaml_scalar
from pullwright.model.finding import Finding, Source, Span

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_FLOW_DEPTH = {
    yaml.FlowMappingStartToken: 1,
    yaml.FlowSequenceStartToken: 1,
    yaml.FlowMappingEndToken: -1,
    yaml.FlowSequenceEndToken: -1,
}


class TextEdit(NamedTuple):
    """A replacement of the text between two offsets. An insertion has `start == end`."""

    start: int
    end: int
    text: str = ""


class Token(NamedTuple):
    """One YAML token, with its offsets in the text. `in_flow` is whether it is inside brackets or braces."""

    start: int
    end: int
    kind: type
    in_flow: bool
    style: str


class Layout:
    """The offsets of the tokens and comments in a valid YAML file."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self._line_starts = [0, *accumulate(len(line) + 1 for line in source.lines)]
        self._tokens: list[Token] = []
        depth = 0
        for token in yaml.scan(source.text, yaml.CSafeLoader):
            start = self.at(token.start_mark)
            end = self.at(token.end_mark)
            if start < end:
                style = getattr(token, "style", None) or ""
                if style in ("|", ">"):
                    end = start + len(self.text[start:end].rstrip(" \n"))
                self._tokens.append(Token(start, end, type(token), depth > 0, style))
            depth += _FLOW_DEPTH.get(type(token), 0)

    def _offset(self, line: int, column: int) -> int:
        return min(self._line_starts[line] + column, len(self.text))

    def at(self, mark: Any) -> int:
        """Returns the offset of one of PyYAML's marks."""
        return self._offset(mark.line, mark.column)

    def start(self, place: Span) -> int:
        return self._offset(place.line - 1, place.column - 1)

    def end(self, place: Span) -> int:
        return self._offset(place.end_line - 1, place.end_column - 1)

    def index(self, offset: int) -> int:
        """Returns the index of the first token that starts at `offset` or later."""
        return bisect_left(self._tokens, offset, key=lambda token: token.start)

    def tokens(self, start: int, end: int) -> list[Token]:
        return self._tokens[self.index(start) : self.index(end)]

    def token(self, index: int) -> Token | None:
        return self._tokens[index] if 0 <= index < len(self._tokens) else None

    def comments(self, start: int, end: int) -> list[str]:
        """Returns the comments between two offsets, both of which must be outside any token."""
        between = []
        position = start
        for token in self.tokens(start, end):
            between.append(self.text[position : token.start])
            if token.style in ("|", ">"):
                between.append(self.text[token.start : token.end].partition("\n")[0])
            position = token.end
        return re.findall("#.*", "\n".join([*between, self.text[position:end]]))

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)


def apply(source: Source, edits: Iterable[TextEdit]) -> Source:
    """Applies the edits, skipping any that overlaps an earlier one. Insertions at one offset keep their order."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start >= position:
            pieces += [source.text[position : edit.start], edit.text]
            position = edit.end
    return replace(source, text="".join([*pieces, source.text[position:]])) if pieces else source


def scalar(text: str, style: str = "", in_flow: bool = False) -> str:
    """Returns `text` as a one-line YAML scalar, in the quotes of `style` if possible, and quoted if it must be."""
    if style == '"' or _UNPRINTABLE.search(text):
        return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))
    misread = text in ("", "-", "~", "=", "<<", "null", "Null", "NULL") or (in_flow and re.search(r"[,\[\]{}?]", text))
    if style == "'" or misread:
        return "'" + text.replace("'", "''") + "'"
    return yaml_scalar(text)


def replace_scalar(layout: Layout, place: Span, text: str) -> TextEdit:
    """Returns the edit that replaces the value at `place` with `text`, keeping its anchor and comments."""
    start = layout.start(place)
    end = layout.end(place)
    tokens = layout.tokens(start, end)
    while tokens and tokens[0].kind in (yaml.AnchorToken, yaml.TagToken):
        del tokens[0]
    if not tokens:
        # A condition that YAML took for a comment, and which may have a real one after it.
        before = layout.token(layout.index(start) - 1)
        return TextEdit(start, end, scalar(text, in_flow=bool(before and before.in_flow)))
    start = tokens[0].start
    end = tokens[-1].end
    written = scalar(text, tokens[0].style if len(tokens) == 1 else "", tokens[0].in_flow)
    comments = "".join(f" {comment}" for comment in layout.comments(start, end))
    return TextEdit(start, end, written + comments + ("\n " if comments and tokens[0].in_flow else ""))


def replace_conditions(source: Source, findings: Iterable[Finding]) -> Source:
    """Applies each finding's `fix`. Findings about another file, and fixes that overlap, are skipped."""
    fixes = [(each.place, each.fix) for each in findings if each.fix is not None and each.place.source is source]
    if not fixes:
        return source
    layout = Layout(source)
    return apply(source, (replace_scalar(layout, place, fix) for place, fix in fixes))
