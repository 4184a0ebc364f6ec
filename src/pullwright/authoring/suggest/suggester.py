"""Ranks the areas of the tree that a rule lacks, and chooses how wide each suggestion is."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pullwright.authoring.paths import ancestors, parent
from pullwright.authoring.replay.history import PastPull
from pullwright.authoring.suggest.areas import Area
from pullwright.authoring.suggest.evidence import Evidence, Tie
from pullwright.authoring.suggest.index import Index
from pullwright.authoring.suggest.reach import Reach, path_mentions, why_not
from pullwright.language.conditions import Node
from pullwright.model.text import counted
from pullwright.rules.ruleset import Rule

MOST = 10
WEAKEST = 0.2
"""The weakest evidence, from a name or from history, that still counts."""
WIDENING = 0.6
"""The share of the score that a wider area must keep in order to replace one inside it."""


@dataclass(frozen=True)
class Suggestion:
    """A condition that a rule could add, and the reason for it."""

    rule: str
    condition: str
    paths: tuple[str, ...]
    """The files in the tree that the condition would newly match."""
    reason: str
    pull_requests: int
    """How many past pull requests the rule would newly have matched."""
    score: float
    beside: Node
    """The `or` group to add the condition to, or a single condition that must be put into an `or` with it."""

    def as_json(self) -> dict[str, object]:
        return {
            "rule": self.rule,
            "condition": self.condition,
            "paths": list(self.paths),
            "reason": self.reason,
            "pull_requests": self.pull_requests,
            "score": round(self.score, 3),
        }


class _Candidate(NamedTuple):
    """An area that could be suggested, with the files that it would add and the evidence for it."""

    area: Area
    files: frozenset[str]
    term: str | None
    spelling: str
    tie: Tie
    score: float


class Suggester:
    """Suggests paths for rules, from one index of the tree and its history. `pulls` are newest first, or empty."""

    def __init__(self, paths: Iterable[str], pulls: Sequence[PastPull]) -> None:
        self._index = Index(paths, pulls)

    def for_rule(self, rule: Rule, most: int = MOST, others: Iterable[Rule] = ()) -> list[Suggestion]:
        """Returns suggestions, best first, of which no two share a file.

        Paths that already get the same labels from one of `others` are left out.
        """
        if why_not(rule):
            return []
        wanted = path_mentions(rule, wanted=True)
        choice = Counter(mention.choice for mention in wanted).most_common(1)[0][0]
        alternatives = [mention for mention in wanted if mention.choice is choice]
        comparisons = [mention.condition.comparison for mention in alternatives]
        attribute = Counter(comparison.attribute.name for comparison in comparisons).most_common(1)[0][0]
        operators = Counter(comparison.operator for comparison in comparisons)
        as_glob = operators["*="] > operators["~="]
        labels = set(rule.added_labels)
        same_label_rules = [
            other for other in others if labels and labels <= set(other.added_labels) and not why_not(other)
        ]
        evidence = Evidence(self._index, rule, alternatives, same_label_rules)
        reach = Reach(self._index, rule, choice)
        return [
            Suggestion(
                rule.name,
                found.area.condition(attribute, as_glob),
                tuple(sorted(found.files)),
                _reason(found, evidence),
                reach.gained(attribute, found.area.among(self._index.all_paths)),
                found.score,
                choice,
            )
            for found in _choose(_Search(self._index, evidence, as_glob).candidates(), most)
        ]


class _Search:
    """Finds and scores the candidate areas for one rule."""

    def __init__(self, index: Index, evidence: Evidence, as_glob: bool) -> None:
        self._index = index
        self._evidence = evidence
        self._as_glob = as_glob
        self._terms = {term: weight for term, weight in evidence.weights.items() if weight >= WEAKEST}
        self._best_term = {
            entry: term
            for term in sorted(self._terms, key=self._terms.__getitem__)
            for entry in index.named.get(term, ())
        }
        tied = (path for path, changes in index.changes.items() if evidence.tie(changes).strength >= WEAKEST)
        self._related = index.present.intersection([*tied, *self._best_term]) - evidence.covered

    def candidates(self) -> list[_Candidate]:
        areas: dict[Area, tuple[str | None, str]] = {}
        for entry in (*self._related, *self._directories()):
            term = self._best_term.get(entry)
            areas[Area(entry)] = (term, self._index.named[term][entry] if term else "")
        for term in self._terms:
            areas |= {area: (term, area.word) for area in self._patterns(term)}
        return [found for area, naming in areas.items() if (found := self._score(area, *naming))]

    def _directories(self) -> Iterator[str]:
        """Yields the directories that are named like the rule, or in which most files are related to it."""
        related = Counter(directory for path in self._related for directory in ancestors(path))
        covered = self._evidence.covered
        for directory in {*related, *self._index.directories.intersection(self._best_term)}:
            files = self._index.under(directory)
            had = len(covered.intersection(files))
            mostly_related = related[directory] > 1 and 2 * related[directory] > len(files) - had
            # A rule that picks a few files from a directory has left the others out on purpose.
            if mostly_related or (directory in self._best_term and not 0 < 2 * had < len(files)):
                yield directory

    def _patterns(self, term: str) -> Iterator[Area]:
        """Yields areas for the names that spell the term alike, within one directory or one top-level directory."""
        entries = self._index.named.get(term, {})
        alike: dict[tuple[str, str], set[str]] = defaultdict(set)
        for entry, spelling in entries.items():
            if entry not in self._evidence.covered and self._uncovered_files(Area(entry)):
                for directory in {parent(entry), entry[: entry.find("/") + 1]} - {entry, ""}:
                    alike[directory, spelling].add(entry)
        for (_, spelling), group in alike.items():
            in_file_name = self._as_glob and not any(entry.endswith("/") for entry in group)
            area = Area(
                max(set.intersection(*(set(ancestors(entry)) for entry in group)), key=len), spelling, in_file_name
            )
            # The word may also stand inside others, as `tpu` does in `output`.
            if len(group) > 1 and all(
                not group.isdisjoint([path, *ancestors(path)]) for path in self._uncovered_files(area)
            ):
                yield area

    def _uncovered_files(self, area: Area) -> frozenset[str]:
        return frozenset(area.among(self._index.files)) - self._evidence.covered

    def _score(self, area: Area, term: str | None, spelling: str) -> _Candidate | None:
        files = self._uncovered_files(area)
        if not files or not files.isdisjoint(self._evidence.refused):
            return None
        tie = self._evidence.tie(self._index.changes_to(files))
        score = (self._terms[term] if term else 0) + tie.strength
        return _Candidate(area, files, term, spelling, tie, score) if score >= WEAKEST else None


def _choose(candidates: list[_Candidate], most: int) -> Iterator[_Candidate]:
    """Yields the best candidates that share no file, each widened as far as its score allows."""
    candidates.sort(key=lambda found: (-found.score, -found.tie.total, found.area))
    for _ in range(most):
        if not candidates:
            return
        best = candidates[0]
        around = [other for other in candidates if other.score >= WIDENING * best.score and other.files >= best.files]
        chosen = max(around, key=lambda c: (len(c.files), bool(c.term) and not c.area.is_file, len(c.area.start)))
        if chosen.area.word:
            # A directory that has most of a pattern's files says the same more plainly.
            inside = (c for c in candidates if c.term and c.area.is_directory and c.files <= chosen.files)
            most_of_it = [other for other in inside if 2 * len(other.files) > len(chosen.files)]
            chosen = max(most_of_it, key=lambda other: len(other.files), default=chosen)
        yield chosen._replace(score=best.score)
        candidates = [other for other in candidates if other.files.isdisjoint(chosen.files)]


def _reason(found: _Candidate, evidence: Evidence) -> str:
    reasons = []
    if found.term:
        source = "label or title pattern" if found.term in evidence.subjects else "paths"
        reasons.append(f"`{found.spelling}` is in the name, as in the rule's {source}")
    if found.tie.strength:
        together, total, _ = found.tie
        reasons.append(f"{together} of {counted(total, 'recent pull request')} here had the rule's paths or words")
    return "; ".join(reasons) + "."
