"""Marks the workflows that `init --workflow` writes, so that a later run changes only what is its own."""

import re
from typing import NamedTuple

from pullwright.authoring.action.installed import action_steps
from pullwright.authoring.action.text import Choices, Draft
from pullwright.authoring.lint.suppressions import IGNORE_COMMENT
from pullwright.authoring.workflows import table_of
from pullwright.config.yaml.tree import Text, parse
from pullwright.model.finding import Source
from pullwright.rules.markers import fingerprint

_DIVIDER = "# What follows is yours to change, and is kept when this file is written again."
_PARTS = re.compile(
    r"(?P<above>(?:[ \t]*(?:#.*|---[ \t]*)?\n)*?)"
    r"# Written by `(?P<command>pullwright init --workflow[ a-z-]*)`\. Run that again after changing the rules\."
    r" \((?P<fingerprint>\w+)\)[ \t]*\n"
    rf"(?P<top>(?:.*\n)*?)[ \t]*{re.escape(_DIVIDER)}[ \t]*\n"
)
_PERMISSION = re.compile(r"([a-z-]+): (none|read|write)\b.*")
_VERSION_COMMENT = re.compile(r"[ \t]+#[ \t]*v?\d[\w.]*[ \t]*$")
_LEVELS = ("none", "read", "write")


class Written(NamedTuple):
    """A workflow that an earlier run wrote, as it is now."""

    choices: Choices
    draft: Draft
    is_edited: bool
    """Whether its top has been changed by hand, in more than its layout and its `pullwright: ignore` comments."""
    above: str
    """The comments before our first line, such as a licence."""

    def lost_in(self, top: str) -> list[str]:
        """Returns the lines that were changed by hand, and that this new top has nothing to stand for."""
        if not self.is_edited:
            return []
        kept = set(_plain_lines(top))
        for permission in filter(None, map(_PERMISSION.fullmatch, _plain_lines(top))):
            kept |= {f"{permission[1]}: {level}" for level in _LEVELS[: _LEVELS.index(permission[2]) + 1]}
        lines = (_PERMISSION.sub(r"\1: \2", line) for line in _plain_lines(self.draft.top))
        return [line for line in lines if line not in kept]

    def updated(self, draft: Draft, choices: Choices) -> str:
        """Returns the workflow's text with a new top, and with all that is the user's."""
        return self.above + file_text(Draft(_with_ignores(draft.top, self.draft.top), self.draft.rest), choices)


def _plain(line: str) -> str:
    """Returns a line without what a formatter may change, and without a `pullwright: ignore` comment."""
    return " ".join(re.sub("['\"]", "", IGNORE_COMMENT.sub("", line)).split())


def _plain_lines(top: str) -> list[str]:
    return list(filter(None, map(_plain, top.splitlines())))


def _with_ignores(top: str, old_top: str) -> str:
    """Returns the new top, with each `pullwright: ignore` comment of the old one on the line that it applies to."""
    old_lines = old_top.splitlines()
    lines = top.splitlines()
    for index, line in enumerate(old_lines):
        if comment := IGNORE_COMMENT.search(line):
            target = next(filter(None, map(_plain, old_lines[index:])), None)
            place = next((place for place, new in enumerate(lines) if _plain(new) == target), None)
            if place is not None:
                lines[place] = f"{lines[place]} {comment[0].rstrip()}"
    return "".join(f"{line}\n" for line in lines)


def file_text(draft: Draft, choices: Choices) -> str:
    """Returns a workflow's whole text."""
    mark = fingerprint(*_plain_lines(draft.top))
    first = f"# Written by `{choices.command}`. Run that again after changing the rules. ({mark})\n"
    return f"{first}{draft.top}    {_DIVIDER}\n{draft.rest}"


def read_written(text: str) -> Written | None:
    """Returns the parts of a workflow, or None if it lacks either line with which `init --workflow` marks its own."""
    parts = _PARTS.match(text)
    if parts is None:
        return None
    words = parts["command"].split()
    choices = Choices("--pull-request-target" in words, "--push-commands" in words)
    is_edited = fingerprint(*_plain_lines(parts["top"])) != parts["fingerprint"]
    return Written(choices, Draft(parts["top"], text[parts.end() :]), is_edited, parts["above"])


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
    line = lines[old.place.line - 1]
    # A comment such as `# v1.2` names the version of the commit that was pinned.
    lines[old.place.line - 1] = line if old == uses else _VERSION_COMMENT.sub("", line.replace(old, uses, 1))
    return "\n".join(lines)
