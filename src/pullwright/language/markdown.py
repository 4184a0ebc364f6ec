"""Helpers for the Markdown that people write in descriptions and comments."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s|$)")


def without_comments(text: str) -> str:
    """Returns the text without HTML comments. It uses `find`, as a lazy regex is quadratic on many `<!--`."""
    kept = []
    position = 0
    while (start := text.find("<!--", position)) >= 0 and (end := text.find("-->", start + 4)) >= 0:
        kept.append(text[position:start])
        position = end + 3
    return "".join(kept) + text[position:]


def lines_with_fences(text: str) -> Iterator[tuple[str, bool]]:
    """Yields each line, and whether it belongs to a fenced code block."""
    fence = ""
    for line in text.split("\n"):
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
            yield line, True
        else:
            fence = opening[1] if (opening := _FENCE.match(line)) else ""
            yield line, bool(fence)


def section(text: str, heading: str) -> str | None:
    """Returns the text under `heading` (such as `## Tests`), up to the next heading of the same or a higher level."""
    wanted = heading.casefold().split()
    level = 0
    found = []
    for line, fenced in lines_with_fences(text):
        marks = None if fenced else _HEADING.match(line)
        if level and marks and len(marks[1]) <= level:
            break
        if level:
            found.append(line)
        elif marks and line.casefold().split() == wanted:
            level = len(marks[1])
    return "\n".join(found).strip() if level else None
