"""Measures how strongly names and history tie some files to a rule."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pullwright.authoring.suggest.index import Index, matching
from pullwright.authoring.suggest.names import ruled_out, spellings, stems, terms
from pullwright.authoring.suggest.reach import Mention, is_about, mentions, path_mentions
from pullwright.rules.ruleset import Rule

DOUBT = 5
"""How many pull requests are presumed to speak against a tie, so that one coincidence counts for little."""


class Tie(NamedTuple):
    """How often the recent pull requests that changed some files (`total`) were on a rule's subject (`together`)."""

    together: int
    total: int
    strength: float
    """From 0, for no more often than chance, towards 1. It is lower for a small sample."""


class Evidence:
    """What a rule is about: the paths that it covers or refuses, its terms, and the pull requests on its subject."""

    def __init__(
        self, index: Index, rule: Rule, alternatives: Sequence[Mention], same_label_rules: Sequence[Rule]
    ) -> None:
        self._index = index
        comparisons = [
            m.condition.comparison for each in (rule, *same_label_rules) for m in path_mentions(each, wanted=True)
        ]
        self.covered = {path for comparison in comparisons for path in index.fitting(comparison)}
        """The paths that the rule matches. Past paths count too, so a rule whose files moved still has a subject."""
        self.refused = {
            path for mention in path_mentions(rule, False) for path in index.fitting(mention.condition.comparison)
        }
        """The paths that the rule excludes on purpose."""
        for text in (text for comparison in comparisons for text in ruled_out(comparison)):
            self.refused.update(path for path in index.files if text in path)
        self.refused -= self.covered
        titles = [
            m.condition.comparison for m in mentions(rule.conditions) if m.wanted and is_about(m.condition, "title")
        ]
        subjects = [*_labels(rule), *(text for title in titles for text in spellings(title))]
        self.subjects = {" ".join(stems(text)[-2:]) for text in subjects} - {""}
        """The terms of the rule's labels and title patterns."""
        self.weights = dict(self._weigh(alternatives, subjects))
        """For each term that the rule uses, how strongly a name with that term belongs to the rule, from 0 to 1."""
        fitting_titles = {text for title in titles for text in matching(title, [pull.title for pull in index.recent])}
        self._on_subject = index.changes_to(self.covered)
        self._on_subject |= sum(1 << n for n, pull in enumerate(index.recent) if pull.title in fitting_titles)
        for term, weight in self.weights.items():
            if weight >= 0.5:
                self._on_subject |= index.titled.get(term, 0)
        self._chance = self._on_subject.bit_count() / (len(index.recent) + DOUBT)

    def _weigh(self, alternatives: Sequence[Mention], subjects: list[str]) -> Iterator[tuple[str, float]]:
        """Weighs each term by the share of names with it that the rule covers, so `test` and `utils` weigh nothing."""
        names = {frozenset(terms(text)) for text in subjects}
        sought = set(self.subjects)
        for comparison in (mention.condition.comparison for mention in alternatives):
            spelled = list(map(_last_name, spellings(comparison)))
            names.update(map(frozenset, spelled))
            if not self._index.present.intersection(self._index.fitting(comparison)):
                # The rule has none of these names because its files moved, not because it does not want them.
                sought.update(term for name in spelled for term in name if _share_of_name(term, name) == 1)
        prominence: dict[str, float] = defaultdict(float)
        for name in sorted(map(sorted, names)):
            for term in name:
                prominence[term] += _share_of_name(term, name)
        for term in sorted(prominence):
            entries = self._index.named.get(term, {})
            share = (sum(map(self._is_covered, entries)) + 1) / (len(entries) + 2)
            yield term, (1 + share) / 2 if term in sought else share * min(1, prominence[term])

    def _is_covered(self, entry: str) -> bool:
        if not entry.endswith("/"):
            return entry in self.covered
        files = self._index.under(entry)
        return 2 * len(self.covered.intersection(files)) > len(files)

    def tie(self, changes: int) -> Tie:
        """Measures how often the recent pull requests in the bit set `changes` were on the rule's subject."""
        together = (changes & self._on_subject).bit_count()
        total = changes.bit_count()
        return Tie(together, total, max(0.0, together / (total + DOUBT) - self._chance) / (1 - self._chance))


def _labels(rule: Rule) -> list[str]:
    """Returns the rule's labels without a family prefix, as in `area/parser` and `topic: parser`."""
    return [label.replace(":", "/").rpartition("/")[2] for label in rule.added_labels]


def _last_name(spelling: str) -> dict[str, str]:
    """Returns the terms of a path's last name. The directories before it say where the rule looks, not for what."""
    return next(filter(None, map(terms, reversed(spelling.split("/")))), {})


def _share_of_name(term: str, name: Collection[str]) -> float:
    """Returns how much of a name the term is: `oss` is half of `gpt_oss`, and so says half as much."""
    return len(term.split()) / sum(" " not in other for other in name)
