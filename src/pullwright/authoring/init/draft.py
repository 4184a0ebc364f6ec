"""The rules of a new rule file, and their YAML text, laid out as a person would type it."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import yaml

from pullwright.config.yaml.tree import yaml_scalar
from pullwright.model.finding import Finding
from pullwright.model.text import printable, shorten


class ConditionLine(NamedTuple):
    """One condition, with an optional comment for the end of its line."""

    condition: str
    comment: str = ""


@dataclass(frozen=True)
class Joined:
    """An `and` or `or` group of conditions."""

    word: Literal["and", "or"]
    members: tuple["ConditionLine | Joined", ...]


Test = ConditionLine | Joined
NEVER = Joined("or", ())
ALWAYS = Joined("and", ())


def joined(word: Literal["and", "or"], tests: Iterable[Test]) -> Test:
    """Returns the `and` or `or` of `tests`, without repeats or needless nesting."""
    members: list[Test] = []
    for test in tests:
        if isinstance(test, Joined) and test.word == word:
            members += test.members
        else:
            members.append(test)
    decisive = NEVER if word == "and" else ALWAYS
    if decisive in members:
        return decisive
    distinct = tuple(dict.fromkeys(members))
    return distinct[0] if len(distinct) == 1 else Joined(word, distinct)


@dataclass(frozen=True)
class LabelRule:
    """A rule that adds or toggles one label when `test` holds."""

    label: str
    test: Test
    verb: Literal["add", "toggle"] = "add"
    comment: str = ""

    def lines(self) -> Iterator[str]:
        """Yields the rule's YAML, indented as an item of `pull_request_rules`."""
        if self.comment:
            yield from _comment(self.comment, "  ")
        yield from (f"  - name: {_scalar(f'label {self.label}')}", "    conditions:")
        is_and = isinstance(self.test, Joined) and self.test.word == "and"
        for test in self.test.members if isinstance(self.test, Joined) and is_and else [self.test]:
            yield from _test_lines(test, "      ")
        yield from ("    actions:", "      label:", f"        {self.verb}:", f"          - {_scalar(self.label)}")


@dataclass
class NewRuleFile:
    """A generated rule file that has not been written to disk yet."""

    origin: str
    """What the file was made from, as a phrase that can follow the word "from"."""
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
        comment = f"  # {printable(shorten(test.comment))}" if test.comment else ""
        yield f"{indent}- {_scalar(test.condition)}{comment}"
    else:
        yield f"{indent}- {test.word}:"
        for member in test.members:
            yield from _test_lines(member, indent + "    ")


def _scalar(text: str) -> str:
    """Returns `text` as a YAML scalar, quoted if any YAML reader could take it for a number, date or boolean."""
    is_text = yaml.SafeLoader("").resolve(yaml.ScalarNode, text, (True, False)) == "tag:yaml.org,2002:str"
    if is_text and text.isprintable() and text not in ("-", ""):
        return yaml_scalar(text)
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=float("inf")).rstrip("\n")
