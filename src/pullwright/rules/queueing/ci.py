"""Whether the checks on a commit meet a queue's conditions, have failed them for good, or may yet meet them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from pullwright.language.attributes import EQUALITY, Kind
from pullwright.language.conditions import Comparison, Condition, Group, Node, leaves
from pullwright.language.facts import Check, Facts, certain_part
from pullwright.language.matching import fitting
from pullwright.language.patterns import Budget, TooSlow
from pullwright.model.verdict import Incomplete, Unknown, Verdict
from pullwright.model.wording import listed, shorten
from pullwright.rules.evaluation import Evaluation, Verdicts
from pullwright.rules.explanation import why_unknown
from pullwright.rules.queueing.view import PROTECTIONS_CHECK

RUNNING = Unknown("its checks have not ended")
_FAILURES = ("check-failure", "check-cancelled", "check-timed-out")


class Result(NamedTuple):
    verdict: Literal["pending", "passed", "failed", "interrupted", "unknown"]
    detail: str = ""


def is_posted_by_us(name: str) -> bool:
    """Rules do not run on the queue's drafts, so these are only ever on the pull request itself."""
    return Check(name).is_ours or name in (PROTECTIONS_CHECK, "Configuration changed") or name.endswith("(post_check)")


def is_of_ci(leaf: Condition) -> bool:
    return leaf.comparison.attribute.kind is Kind.CHECK and not is_posted_by_us(leaf.comparison.operand)


def conjuncts(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield from conjuncts(node.members) if isinstance(node, Group) and node.word == "and" else (node,)


def undecided(tree: Node, facts: Facts | None) -> Verdicts:
    """The conditions on checks that have not ended, each as unknown. Without facts, no check has."""
    comparisons = (leaf.comparison for leaf in leaves(tree) if is_of_ci(leaf))
    return {c: Verdict(RUNNING) for c in comparisons if facts is None or _may_change(c, facts)}


def result_of(tree: Group, tested: Facts, pull: Facts) -> Result:
    """The checks are those of `tested`, and all else in the conditions is about `pull`."""
    if isinstance(checks := tested["check-success"], Unknown):
        return Result("unknown", checks.reason)
    on_commit = Evaluation(tested)
    found: Verdicts = {leaf.comparison: on_commit.verdict(leaf) for leaf in leaves(tree) if is_of_ci(leaf)}
    now = Evaluation(pull, known=dict(found))
    if now.truth(tree) is True:
        return Result("passed")
    hopeful = Evaluation(pull, known=found | undecided(tree, tested))
    if hopeful.truth(tree) is False:
        deciding = [leaf.comparison for leaf in hopeful.deciding(tree) if is_of_ci(leaf)]
        if failure := _failure(deciding, tested):
            return failure
    for leaf in now.deciding(tree):
        if isinstance(truth := now.truth(leaf), Unknown) and not is_of_ci(leaf):
            return Result("unknown", why_unknown(leaf, truth))
    awaited = dict.fromkeys(leaf.comparison.operand or leaf.text for leaf in now.deciding(tree))
    return Result("pending", f"it waited for {_named(list(awaited))}")


def _failure(deciding: Sequence[Comparison], facts: Facts) -> Result | None:
    def among(*attributes: str) -> list[str]:
        found = (check for name in attributes for c in deciding for check in _about(c, certain_part(facts[name])))
        return list(dict.fromkeys(map(str, found)))

    cancelled = among("check-cancelled")
    if failed := [name for name in among("check-failure") if name not in cancelled]:
        return Result("failed", f"{_named(failed)} failed")
    if cancelled:
        return Result("interrupted", f"{_named(cancelled)} did not finish, and was not run again")
    if others := among("check-skipped", "check-neutral", "check-stale"):
        return Result("failed", f"{_named(others)} ended without success")
    return None


def _named(names: Sequence[str]) -> str:
    return listed([*map(shorten, names[:10]), *["others"] * (len(names) > 10)])


def _may_change(comparison: Comparison, facts: Facts) -> bool:
    def has(attribute: str) -> bool:
        return bool(_about(comparison, certain_part(facts[attribute])))

    if comparison.attribute.name in _FAILURES:
        return not has(comparison.attribute.name)
    cancelled = facts["check-cancelled"]
    in_grace = isinstance(cancelled, Incomplete) and bool(_about(comparison, cancelled.possible or ()))
    # Under a count or a pattern, more checks may be still to report.
    names_one = comparison.operator in EQUALITY and not comparison.counted
    return in_grace or has("check-pending") or not has("check" if names_one else "check-failure")


def _about(comparison: Comparison, checks: Sequence[Check]) -> list[Check]:
    """Those that the condition could be about, whatever their state."""
    theirs = [check for check in checks if not check.is_ours]
    if comparison.counted or comparison.value is None:
        return theirs
    names = {name: check for check in theirs for name in (check.name, f"@{check.app}/{check.name}")}
    try:
        return [names[name] for name in fitting(comparison.operator, comparison.value, list(names), Budget())]
    except TooSlow:
        return theirs
