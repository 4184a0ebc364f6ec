"""Runs the rules over history.

Each condition is decided for all pull requests at once, from the distinct paths and titles. Pull requests with the same
verdicts get the same labels, so the ordinary `settle` runs once for each such class.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any

from pullwright.authoring.history import TOLD_BY_GIT, History
from pullwright.language.conditions import Comparison, Condition, Node
from pullwright.language.facts import Facts
from pullwright.language.matching import decide, fitting, is_inverted
from pullwright.language.patterns import Budget, TooSlow
from pullwright.model.verdict import Truth, Unknown, Verdict
from pullwright.rules.evaluation import Evaluation, Verdicts
from pullwright.rules.ruleset import Rule, Ruleset
from pullwright.rules.scopes import with_scopes
from pullwright.rules.settling import KINDS, Kind, settle

# A column has one byte for each pull request. With these values, `and` is `&` and `or` is `|`.
FALSE, UNKNOWN, TRUE = 0b00, 0b01, 0b11
_NEGATED = bytes.maketrans(bytes([FALSE, TRUE]), bytes([TRUE, FALSE]))
_VERDICTS = {FALSE: Verdict(False), UNKNOWN: Verdict(Unknown("history cannot tell")), TRUE: Verdict(True)}
_INDEXED = ("files", "added-files", "modified-files", "removed-files", "title", "author")


def _byte(truth: Truth) -> int:
    return UNKNOWN if isinstance(truth, Unknown) else TRUE if truth else FALSE


class Columns:
    """Verdicts for every pull request in a history, as just opened. Several rule files can share one."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.pulls = history.pulls
        self._indexes: dict[str, tuple[dict[str, list[int]], list[str]]] = {}
        self._columns: dict[object, bytes] = {}
        self._budget = Budget()

    def index(self, attribute: str) -> tuple[dict[str, list[int]], list[str]]:
        """For each distinct value, the positions of the pull requests that have it; and those values."""
        if attribute not in self._indexes:
            positions: dict[str, list[int]] = defaultdict(list)
            for position, pull in enumerate(self.pulls):
                for value in pull.paths_in(attribute) if attribute.endswith("files") else [getattr(pull, attribute)]:
                    positions[value].append(position)
            self._indexes[attribute] = dict(positions), list(positions)
        return self._indexes[attribute]

    def of(self, node: Node, ruleset: Ruleset) -> bytes:
        key: object = node.comparison if isinstance(node, Condition) else node
        if "scope" in node.attributes:
            key = key, ruleset
        if key not in self._columns:
            self._columns[key] = self._decide(node, ruleset)
        return self._columns[key]

    def _decide(self, node: Node, ruleset: Ruleset) -> bytes:
        size = len(self.pulls)
        if isinstance(node, Condition):
            return self._compare(node.comparison, ruleset)
        columns = [self.of(member, ruleset) for member in node.members]
        if node.word == "not":
            return columns[0].translate(_NEGATED)
        if not columns:
            return bytes([TRUE if node.word == "and" else FALSE]) * size
        return int(reduce(and_ if node.word == "and" else or_, map(int.from_bytes, columns))).to_bytes(size)

    def _compare(self, comparison: Comparison, ruleset: Ruleset) -> bytes:
        name, size = comparison.attribute.name, len(self.pulls)
        if not comparison.attributes & TOLD_BY_GIT:
            return bytes([_byte(decide(comparison, Facts({}, datetime.now(UTC)), self._budget).truth)]) * size
        if name in _INDEXED and not comparison.counted and not comparison.team and comparison.value is not None:
            positions, values = self.index(name)
            column = bytearray(size)
            try:
                for value in fitting(comparison.operator, comparison.value, values, self._budget):
                    for position in positions[value]:
                        column[position] = TRUE
                return bytes(column.translate(_NEGATED) if is_inverted(comparison) else column)
            except TooSlow:
                pass  # one by one, only the pull requests with the slow text become unknown
        wanted = frozenset({f"#{name}" if comparison.counted and name == "files" else name})
        verdicts = (decide(comparison, self.facts(index, wanted, ruleset), self._budget) for index in range(size))
        return bytes(_byte(verdict.truth) for verdict in verdicts)

    def facts(self, index: int, attributes: frozenset[str], ruleset: Ruleset) -> Facts:
        facts = Facts(self.history.facts(index, attributes), self.pulls[index].time)
        return with_scopes(facts, ruleset.settings) if "scope" in attributes else facts


@dataclass(frozen=True)
class Result:
    """What the rules do to one class of pull requests."""

    labels: frozenset[str]
    matched: tuple[Rule, ...]
    undecided: tuple[Rule, ...]
    looping: tuple[Rule, ...]


class Replay:
    def __init__(self, ruleset: Ruleset, columns: Columns, progress: Callable[[Sequence[Any]], Iterable[Any]] = iter):
        self.ruleset, self.columns, self.pulls = ruleset, columns, columns.pulls
        stable = list(dict.fromkeys(node for rule in ruleset.rules for node in self._stable_parts(rule.test)))
        rows = [columns.of(node, ruleset) for node in progress(stable)]
        keys = [node.comparison if isinstance(node, Condition) else node for node in stable]
        feeds_assignees = any(isinstance(c, Comparison) and "assignee" in c.attributes for c in ruleset.volatile)
        kinds: Sequence[Kind] = KINDS if feeds_assignees else ("label",)
        # `label = {{ author }}` and `assign: {{ author }}` are the ways in which a fed-back verdict depends on more.
        by_author = feeds_assignees or any(
            "author" in c.attributes for c in ruleset.volatile if isinstance(c, Comparison)
        )
        authors = [pull.author if by_author else "" for pull in self.pulls]
        classes = list(zip(authors, *rows, strict=True))
        self._sizes = Counter(classes)
        now = datetime.now(UTC)
        self._results = {}
        for row in self._sizes:
            known: Verdicts = dict(zip(keys, map(_VERDICTS.__getitem__, row[1:]), strict=True))
            evaluation = Evaluation(Facts({"author": row[0]}, now), ruleset.volatile, known)
            self._results[row] = self._settle(evaluation, kinds)
        self._classes = classes

    def _stable_parts(self, node: Node) -> Iterator[Node]:
        """The largest subtrees that feeding labels back cannot change."""
        if node not in self.ruleset.volatile:
            yield node
        elif not isinstance(node, Condition):
            for member in node.members:
                yield from self._stable_parts(member)

    def _settle(self, evaluation: Evaluation, kinds: Sequence[Kind]) -> Result:
        settled = settle(self.ruleset, evaluation, kinds=kinds)
        truths = [(rule, settled.ever(rule)) for rule in self.ruleset.rules]
        return Result(
            frozenset(wish.name for wish in settled.changes if wish.kind == "label"),
            tuple(rule for rule, truth in truths if truth is True),
            tuple(rule for rule, truth in truths if isinstance(truth, Unknown)),
            tuple(settled.looping),
        )

    @cached_property
    def results(self) -> list[Result]:
        """One for each of `pulls`."""
        return list(map(self._results.__getitem__, self._classes))

    def count(self, part: Callable[[Result], Iterable[Any]]) -> Counter[Any]:
        """How many pull requests have each label or rule, as in `count(lambda result: result.labels)`."""
        counts: Counter[Any] = Counter()
        for row, size in self._sizes.items():
            for member in part(self._results[row]):
                counts[member] += size
        return counts


def beyond_git(rule: Rule) -> list[str]:
    """The attributes in a rule's conditions that history cannot tell, and that replay takes as just opened."""
    return sorted(rule.conditions.attributes - TOLD_BY_GIT - {"label", "assignee"})
