"""Evaluates condition trees on one set of facts."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from pullwright.language.conditions import Comparison, Condition, Node
from pullwright.language.facts import Facts
from pullwright.language.matching import decide
from pullwright.language.patterns import TimeBudget
from pullwright.model.verdict import Truth, Unknown, Verdict, all_of, any_of, negate

Verdicts = dict[Node | Comparison, Verdict]
_FED_BACK = frozenset({"label", "assignee", "updated-at"})


class Evaluation:
    """The verdicts of conditions on one set of facts. Each is worked out when first needed, and cached."""

    def __init__(
        self, facts: Facts, volatile: Container[Node | Comparison] = (), known: Verdicts | None = None
    ) -> None:
        """`known` holds verdicts that are settled already. Those in `volatile` do not carry over to `after`."""
        self.facts = facts
        self._volatile = volatile
        self._stable: Verdicts = {} if known is None else known
        self._own: Verdicts = {}
        self._budget = TimeBudget()

    def after(self, changes: Mapping[str, Any]) -> "Evaluation":
        """Returns an evaluation with other labels or assignees. Writing those is an update, so `updated-at` is now."""
        later = Evaluation(self.facts.changed({**changes, "updated-at": self.facts.now}), self._volatile, self._stable)
        later._budget = self._budget
        return later

    def truth(self, node: Node) -> Truth:
        return self.verdict(node).truth

    def verdict(self, node: Node) -> Verdict:
        key = node.comparison if isinstance(node, Condition) else node
        verdict = self._stable.get(key) or self._own.get(key)
        if verdict is None:
            if isinstance(node, Condition):
                verdict = decide(node.comparison, self.facts, self._budget)
            elif node.word == "not":
                verdict = Verdict(negate(self.truth(node.members[0])))
            else:
                verdict = Verdict((all_of if node.word == "and" else any_of)(map(self.truth, node.members)))
            # A group that an action built is not listed, though it may hold the user's volatile conditions.
            is_stable = key not in self._volatile and not (node.place is None and node.attributes & _FED_BACK)
            (self._stable if is_stable else self._own)[key] = verdict
        return verdict

    def deciding(self, node: Node) -> Iterator[Condition]:
        """Yields the conditions that are responsible for a tree's verdict."""
        if isinstance(node, Condition):
            yield node
            return
        for member in node.members:
            if node.word == "not" or same_verdict(self.truth(member), self.truth(node)):
                yield from self.deciding(member)


def same_verdict(one: Truth, other: Truth) -> bool:
    """Whether both are true, both are false, or both are unknown for any reason."""
    return one is other or (isinstance(one, Unknown) and isinstance(other, Unknown))
