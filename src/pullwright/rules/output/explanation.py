"""Lists a condition tree with its verdicts, in the order that explains it best, for the Summary and the terminal."""

from collections.abc import Iterator
from typing import NamedTuple

from pullwright.language.conditions import Condition, Group, Node
from pullwright.language.matching import is_inverted
from pullwright.model.text import code, markdown, plain, shorten
from pullwright.model.verdict import Truth, Unknown
from pullwright.rules.evaluation import Evaluation, same_verdict

GROUP_TITLES = {"and": "all of:", "or": "any of:", "not": "not:"}


class ExplanationLine(NamedTuple):
    """One condition or group in an explanation, with its depth in the tree and its verdict."""

    depth: int
    node: Node
    truth: Truth
    evidence: str | None


def explain(group: Group, evaluation: Evaluation, depth: int = 0) -> Iterator[ExplanationLine]:
    """Yields a line for each node under a group.

    Members with the group's own verdict come first, as they explain it.
    """
    truth = evaluation.truth(group)

    def order(member: Node) -> tuple[bool, bool, str, str]:
        differs = not same_verdict(evaluation.truth(member), truth)
        if isinstance(member, Group):
            return differs, True, "", ""
        return differs, False, member.text, member.required_by or ""

    for member in sorted(group.members, key=order):
        yield ExplanationLine(depth, member, *evaluation.verdict(member))
        if isinstance(member, Group):
            yield from explain(member, evaluation, depth + 1)


def why_unknown(condition: Condition, unknown: Unknown) -> str:
    return f"{condition.comparison.attribute.name} is unknown: {unknown.reason}"


def as_markdown(line: ExplanationLine) -> str:
    """Returns the line as an item of a Markdown task list."""
    start = f"{'  ' * line.depth}- [{'X' if line.truth is True else ' '}] "
    node = line.node
    if isinstance(node, Group):
        return start + GROUP_TITLES[node.word]
    text = start + code(node.text) + (f" [📌 {node.required_by} requirement]" if node.required_by else "")
    if isinstance(line.truth, Unknown):
        return f"{text} — {(markdown if line.truth.is_denied else plain)(why_unknown(node, line.truth))}"
    return f"{text} — {code(shorten(line.evidence, 200))}" if line.evidence else text


def key_conditions(group: Group, evaluation: Evaluation, most: int = 4) -> list[Condition]:
    """Returns the few conditions that best explain a verdict, preferring what was found to what was absent."""

    def is_absence(leaf: Condition) -> bool:
        return evaluation.truth(leaf) is True and is_inverted(leaf.comparison)

    deciding = list(evaluation.deciding(group))
    return ([leaf for leaf in deciding if not is_absence(leaf)] or deciding)[:most]
