"""One run of lint: what each family of checks is given, and what it gives back."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from time import thread_time
from typing import TYPE_CHECKING, TypeVar, cast

from pullwright.authoring.lint.codes import CODES, Shift
from pullwright.authoring.lint.lists import ConditionList, ConditionUse, condition_lists
from pullwright.language.conditions import Comparison, ConditionError, parse_comparison
from pullwright.language.matching import fitting
from pullwright.language.patterns import TimeBudget, TooSlow
from pullwright.model.finding import Finding, Severity, Span
from pullwright.rules.ruleset import Ruleset

if TYPE_CHECKING:
    from pullwright.authoring.lint.project import Project

SECONDS_FOR_A_FAMILY = 5.0
_MOST_ANSWERS = 10_000
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class LintResult:
    """A finding, with what silencing and `--fix` need to know about it."""

    finding: Finding
    owner: ConditionList | None = None
    use: ConditionUse | None = None
    shift: Shift | None = None
    """None unless the fix is sure to be what the author meant."""
    cause: str | None = None
    """A second code that silences it."""


def on_condition(
    use: ConditionUse, name: str, message: str, fix: str | None = None, *, weak: bool = False, guess: bool = False
) -> LintResult:
    """`weak` makes it a note, and `guess` keeps the fix from `--fix`. A fix that would not load is dropped."""
    text = use.condition.text
    place = use.condition.place
    assert place, "the user wrote it"
    if fix and CODES[name].severity != "note" and not comparison_of(fix):
        fix = None
    if use.owner.holds_globs:
        mended = comparison_of(fix) if fix else None
        text = use.comparison.operand
        fix = mended.operand if mended and mended.operator == "*=" else None
    finding = Finding(name, _severity(name, weak), place, message, use.owner.rule, text, fix)
    return LintResult(finding, use.owner, use, None if guess or weak or not finding.fix else CODES[name].shift)


def on_list(owner: ConditionList, place: Span | None, name: str, message: str, *, weak: bool = False) -> LintResult:
    place = place or owner.name_place or owner.tree.place
    assert place, "the user wrote it"
    return LintResult(Finding(name, _severity(name, weak), place, message, owner.rule), owner)


def _severity(name: str, weak: bool) -> Severity:
    return "note" if weak else CODES[name].severity


def comparison_of(text: str) -> Comparison | None:
    try:
        return parse_comparison(text)
    except ConditionError:
        return None


@dataclass(eq=False)
class LintContext:
    ruleset: Ruleset
    project: "Project | None"
    budget: TimeBudget = field(default_factory=TimeBudget)
    slow: set[Comparison] = field(default_factory=set)
    was_cut_short: bool = False

    @cached_property
    def lists(self) -> list[ConditionList]:
        return list(condition_lists(self.ruleset.settings))

    @cached_property
    def active(self) -> list[ConditionList]:
        return [owner for owner in self.lists if not owner.is_off and not owner.holds_globs]

    @cached_property
    def uses(self) -> list[ConditionUse]:
        return [use for owner in self.lists for use in owner.uses]

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        """Stops once the loop has used its processor time. Waiting for git or a forge does not count."""
        deadline = thread_time() + SECONDS_FOR_A_FAMILY
        for item in items:
            if thread_time() > deadline:
                self.was_cut_short = True
                return
            yield item

    def select(self, comparison: Comparison, texts: Sequence[str]) -> list[str]:
        """The texts that fit, before any negation. A pattern that runs out of time joins `slow` and selects none."""
        if comparison in self.slow:
            return []
        try:
            return list(fitting(comparison.operator, comparison.value, texts, self.budget))
        except TooSlow:
            self.slow.add(comparison)
            return []

    def select_once(self, comparison: Comparison, texts: Sequence[str]) -> list[str]:
        """For a long list that several checks ask about."""
        # Holding `texts` keeps its id from being used again.
        found = self.once((comparison, id(texts)), lambda: (texts, self.select(comparison, texts)))
        return found[1]

    def once(self, key: Hashable, work: Callable[[], T]) -> T:
        """The project keeps the answer for the next run, unless a pattern has run out of time in this one."""
        kept = self.project.answers if self.project else {}
        if key in kept:
            return cast("T", kept[key])
        answer = work()
        if len(kept) > _MOST_ANSWERS:
            kept.clear()
        if not self.slow:
            kept[key] = answer
        return answer


def in_its_rule(use: ConditionUse) -> Hashable:
    """Equal for a condition in an unchanged rule, wherever the rule has moved in the file."""
    owner = use.owner
    others = tuple((other.condition.text, other.excludes, other.group is use.group) for other in owner.uses)
    return use.condition.text, use.excludes, use.group.word, others, tuple(owner.actions), owner.holds_globs
