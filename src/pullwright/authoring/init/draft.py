"""Rules that are being put together, and their text as a person would type it."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import yaml

from pullwright.config.conditions import yaml_scalar
from pullwright.model.finding import Finding
from pullwright.model.text import printable, shorten


class ConditionLine(NamedTuple):
    condition: str
    comment: str = ""


@dataclass(frozen=True)
class Joined:
    word: Literal["and", "or"]
    members: tuple["ConditionLine | Joined", ...]


Test = ConditionLine | Joined
NEVER = Joined("or", ())
ALWAYS = Joined("and", ())


def joined(word: Literal["and", "or"], tests: Iterable[Test]) -> Test:
    """With no repeats, and no group that is needless."""
    members: list[Test] = []
    for test in tests:
        members += test.members if isinstance(test, Joined) and test.word == word else [test]
    decisive = NEVER if word == "and" else ALWAYS
    if decisive in members:
        return decisive
    distinct = tuple(dict.fromkeys(members))
    return distinct[0] if len(distinct) == 1 else Joined(word, distinct)


@dataclass(frozen=True)
class LabelRule:
    label: str
    test: Test
    verb: Literal["add", "toggle"] = "add"
    comment: str = ""

    def lines(self) -> Iterator[str]:
        if self.comment:
            yield from _comment(self.comment, "  ")
        yield from (f"  - name: {_scalar(f'label {self.label}')}", "    conditions:")
        is_list = isinstance(self.test, Joined) and self.test.word == "and"
        for test in self.test.members if isinstance(self.test, Joined) and is_list else [self.test]:
            yield from _test_lines(test, "      ")
        yield from ("    actions:", "      label:", f"        {self.verb}:", f"          - {_scalar(self.label)}")


@dataclass
class NewRuleFile:
    origin: str
    """What it was made from, to follow the word "from"."""
    heading: list[str]
    """Paragraphs for the comment at the top."""
    rules: list[LabelRule] = field(default_factory=list)
    remarks: list[Finding] = field(default_factory=list)
    """What was left out of a conversion or changed in it."""

    @property
    def text(self) -> str:
        remarks = [f"Line {remark.place.line} there: {remark.message}" for remark in self.remarks]
        heading = "\n#\n".join("\n".join(_comment(paragraph, "")) for paragraph in self.heading + remarks)
        return f"{heading}\n\npull_request_rules:\n" + "\n\n".join("\n".join(r.lines()) for r in self.rules) + "\n"


def _comment(text: str, indent: str) -> list[str]:
    start = f"{indent}# "
    return textwrap.wrap(printable(text), 100, initial_indent=start, subsequent_indent=start, break_on_hyphens=False)


def _test_lines(test: Test, indent: str) -> Iterator[str]:
    if isinstance(test, ConditionLine):
        yield f"{indent}- {_scalar(test.condition)}" + (
            f"  # {printable(shorten(test.comment))}" if test.comment else ""
        )
    else:
        yield f"{indent}- {test.word}:"
        for member in test.members:
            yield from _test_lines(member, indent + "    ")


def _scalar(text: str) -> str:
    """Also in quotes where another reader of YAML would see a number, a date or a boolean."""
    is_text = yaml.SafeLoader("").resolve(yaml.ScalarNode, text, (True, False)) == "tag:yaml.org,2002:str"
    if is_text and text.isprintable() and text not in ("-", ""):
        return yaml_scalar(text)
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).rstrip("\n")
