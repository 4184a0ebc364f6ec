"""Recognises a command. It must open the comment, so quoted text and code blocks never are one."""

import re
from typing import NamedTuple

from pullwright.rules.escape import BOT_NAMES

_CALL = re.compile(rf"(?:[ \t]*\r?\n)*+ {{0,3}}@(?:{BOT_NAMES})[ \t\xa0]+(\S+)(.*)", re.IGNORECASE)


class ParsedCommand(NamedTuple):
    name: str
    arguments: tuple[str, ...]


def parse_command(text: str) -> ParsedCommand | None:
    match = _CALL.match(text)
    if match is None:
        return None
    return ParsedCommand(
        match[1].lower().rstrip(".!,"), tuple(word.strip("`,") for word in match[2].split() if word.strip("`,"))
    )


def given_by(template: str, text: str) -> ParsedCommand | None:
    """The command in a rule's rendered message. The template itself must name it, whatever fills in its arguments."""
    written = parse_command(template)
    call = parse_command(text)
    return call if written and call and re.split(r"\{[{%#]", written.name)[0] == call.name else None
