"""The answer to the `summary` command: what a pull request touches, and which rules apply and why."""

from collections import Counter
from collections.abc import Iterator

from pullwright.language.conditions import Group
from pullwright.language.facts import certain_part
from pullwright.model.text import code, counted, listed, plain, shorten
from pullwright.model.verdict import Unknown
from pullwright.rules.evaluation import Evaluation
from pullwright.rules.output.explanation import key_conditions, why_unknown
from pullwright.rules.ruleset import Ruleset

_MOST_AREAS = 8
_MOST_RULES = 40


def overview(ruleset: Ruleset, evaluation: Evaluation) -> str:
    """Returns the Markdown that answers the `summary` command."""
    rules = [(rule, evaluation.truth(rule.test)) for rule in ruleset.rules]
    lines = [*_touches(evaluation)]
    for heading, wanted in (("Rules that apply", bool), ("Rules that are undecided", Unknown)):
        chosen = [rule for rule, truth in rules if truth is not False and isinstance(truth, wanted)]
        if chosen:
            lines += ["", f"**{heading}**"]
        for rule in chosen[:_MOST_RULES]:
            reasons = listed(_reasons(rule.conditions, evaluation)) or "it has no conditions"
            lines.append(f"- {plain(shorten(rule.name))} ({', '.join(rule.actions)}): {reasons}")
    others = sum(truth is False for _, truth in rules)
    if others:
        lines += ["", f"The Summary shows why {counted(others, 'other rule')} did not match."]
    return "\n".join(lines)


def _areas(evaluation: Evaluation) -> list[tuple[str, int]]:
    """Returns the changed directories, two levels deep, and top-level files, with the most changed first."""
    paths = certain_part(evaluation.facts["files"])
    return Counter("/".join(path.split("/")[:-1][:2]) + "/" if "/" in path else path for path in paths).most_common()


def _touches(evaluation: Evaluation) -> Iterator[str]:
    files = evaluation.facts.count("files")
    added = evaluation.facts.count("added-lines")
    deleted = evaluation.facts.count("deleted-lines")
    lines = f" (+{added:,} −{deleted:,})" if isinstance(added, int) and isinstance(deleted, int) else ""
    yield f"**It changes {counted(files, 'file') if isinstance(files, int) else 'files that cannot be listed'}{lines}**"
    for area, count in _areas(evaluation)[:_MOST_AREAS]:
        yield f"- {code(shorten(area))}" + (f": {counted(count, 'file')}" if area.endswith("/") else "")


def _reasons(conditions: Group, evaluation: Evaluation) -> Iterator[str]:
    for leaf in key_conditions(conditions, evaluation):
        truth, evidence = evaluation.verdict(leaf)
        if isinstance(truth, Unknown):
            yield plain(why_unknown(leaf, truth))
        else:
            yield code(shorten(leaf.text)) + (f" by {code(shorten(evidence))}" if evidence else "")
