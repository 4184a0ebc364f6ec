"""Finds a rule's conditions on paths, and the past pull requests that a wider rule would reach."""

from collections.abc import Iterator
from dataclasses import dataclass

from pullwright.authoring.suggest.index import Index
from pullwright.language.attributes import PATH_LISTS
from pullwright.language.conditions import Condition, Node
from pullwright.language.matching import is_inverted
from pullwright.rules.ruleset import Rule

_RISKY_ACTIONS = {"merge", "queue", "review", "close"}


def is_about(condition: Condition, *attributes: str) -> bool:
    """Whether the condition names values of one of these attributes, rather than a count or a team."""
    comparison = condition.comparison
    return comparison.names_values and not comparison.team and comparison.attribute.name in attributes


@dataclass(frozen=True)
class Mention:
    """A condition on paths or titles, and its role in a rule."""

    condition: Condition
    wanted: bool
    """Whether a matching path or title helps the rule to match, rather than stops it."""
    choice: Node
    """The outermost `or` of which the condition is an alternative, or else the condition itself."""


def mentions(node: Node, wanted: bool = True, choice: Node | None = None) -> Iterator[Mention]:
    """Yields the conditions on paths and titles in a tree."""
    if isinstance(node, Condition):
        if is_about(node, *PATH_LISTS, "title"):
            yield Mention(node, wanted != is_inverted(node.comparison), choice or node)
        return
    for member in node.members:
        inner = (choice or node) if node.word == "or" and wanted else None
        yield from mentions(member, wanted != (node.word == "not"), inner)


def path_mentions(rule: Rule, wanted: bool) -> list[Mention]:
    """Returns the rule's conditions on paths that help it to match if `wanted`, or else those that stop it."""
    return [m for m in mentions(rule.conditions) if m.wanted == wanted and is_about(m.condition, *PATH_LISTS)]


def why_not(rule: Rule) -> str | None:
    """Returns why a rule gets no suggestions, as the end of a sentence about it, or None if it may get some."""
    if rule.disabled is not None:
        return "is disabled"
    if risky := sorted(_RISKY_ACTIONS.intersection(rule.actions)):
        return f"has the `{risky[0]}` action, so it should not be widened on a guess"
    if path_mentions(rule, wanted=True):
        return None
    return "only rules paths out" if path_mentions(rule, wanted=False) else "has no condition on paths"


class Reach:
    """Counts the past pull requests that a rule would gain if `choice` were wider.

    Only conditions on paths, titles and authors are considered.
    """

    def __init__(self, index: Index, rule: Rule, choice: Node) -> None:
        self._index = index
        self._choice = choice
        self._all = set(range(len(index.pulls)))
        self._gainable = (self._matched(rule.conditions, True) or set()) - (
            self._matched(rule.conditions, False) or set()
        )

    def gained(self, attribute: str, paths: list[str]) -> int:
        """Returns how many more pull requests would match with `paths` as another alternative."""
        return len(self._gainable & self._index.pulls_with(attribute, paths))

    def _matched(self, node: Node, widened: bool) -> set[int] | None:
        if widened and node is self._choice:
            return self._all
        if isinstance(node, Condition):
            if not is_about(node, *PATH_LISTS, "title", "author"):
                return None
            found = self._index.pulls_with(node.comparison.attribute.name, self._index.fitting(node.comparison))
            return self._all - found if is_inverted(node.comparison) else found
        parts = [part for member in node.members if (part := self._matched(member, widened)) is not None]
        if not parts:
            return None
        if node.word == "not":
            return self._all - parts[0]
        return set.union(*parts) if node.word == "or" else set.intersection(*parts)
