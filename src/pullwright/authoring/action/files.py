"""Marks the workflows that `init --workflow` writes, so that a later run changes only what is its own."""

import re
from typing import NamedTuple

from pullwright.authoring.action.installed import action_steps
from pullwright.authoring.action.text import Choices, Draft
from pullwright.authoring.workflows import table_of
from pullwright.config.yaml.tree import Text, parse
from pullwright.model.finding import Source
from pullwright.rules.markers import fingerprint

_DIVIDER = "    # What follows is yours to change, and is kept when this file is written again.\n"
_FIRST_LINE = re.compile(
    r"(?:# \S+\n)?"  # the path that `--print` puts first
    r"# Written by `(pullwright init --workflow[ a-z-]*)`\. Run that again after changing the rules\. \((\w+)\)\n"
)
_PERMISSION = re.compile(r"( +[a-z-]+): (none|read|write)\b.*")
_LEVELS = ("none", "read", "write")


class Written(NamedTuple):
    """A workflow that an earlier run wrote, as it is now."""

    choices: Choices
    draft: Draft
    is_edited: bool
    """Whether its top has been changed by hand."""

    def lost_in(self, top: str) -> list[str]:
        """Returns the lines that were changed by hand, and that this new top has nothing to stand for."""
        if not self.is_edited:
            return []
        kept = {line.strip() for line in top.splitlines()}
        for permission in filter(None, map(_PERMISSION.fullmatch, top.splitlines())):
            kept |= {f"{permission[1].strip()}: {level}" for level in _LEVELS[: _LEVELS.index(permission[2]) + 1]}
        lines = (_PERMISSION.sub(r"\1: \2", line).strip() for line in self.draft.top.splitlines())
        return [line for line in lines if line not in kept]


def file_text(draft: Draft, choices: Choices) -> str:
    """Returns a workflow's whole text."""
    first = f"# Written by `{choices.command}`. Run that again after changing the rules. ({fingerprint(draft.top)})\n"
    return first + draft.top + _DIVIDER + draft.rest


def read_written(text: str) -> Written | None:
    """Returns the parts of a workflow, or None if `init --workflow` did not write it."""
    first = _FIRST_LINE.match(text)
    if first is None or _DIVIDER not in text:
        return None
    top, _, rest = text[first.end() :].partition(_DIVIDER)
    words = first[1].split()
    choices = Choices("--pull-request-target" in words, "--push-commands" in words)
    return Written(choices, Draft(top, rest), fingerprint(top) != first[2])


def uses_in(source: Source) -> Text | None:
    """Returns where a workflow says that the Action is hosted. Raises InvalidFile if it is not YAML."""
    values = (step["uses"] for _, step in action_steps(table_of(parse(source, []))))
    return next((value for value in values if isinstance(value, Text)), None)


def with_uses(source: Source, uses: str) -> str:
    """Returns a workflow's text with another home for the Action."""
    old = uses_in(source)
    if old is None:
        return source.text
    lines = list(source.lines)
    lines[old.place.line - 1] = lines[old.place.line - 1].replace(old, uses, 1)
    return "\n".join(lines)
