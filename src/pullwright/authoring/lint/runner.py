"""Runs the families of checks, and keeps one finding for each mistake."""

from collections.abc import Iterable, Iterator

from pullwright.authoring.lint import builds, comments, logic, loops, merge_conditions, names, operators, regexes
from pullwright.authoring.lint.context import LintContext, LintResult, on_condition
from pullwright.authoring.lint.project import Project
from pullwright.authoring.lint.suppressions import Suppressions
from pullwright.model.finding import Finding
from pullwright.rules.ruleset import Ruleset


def lint(ruleset: Ruleset, project: Project | None) -> list[Finding]:
    """In file order, without the warnings of loading. With no project, the file is checked alone."""
    return [remark.finding for remark in remarks(LintContext(ruleset, project))]


def broken_by(ruleset: Ruleset, before: Project, after: Project) -> list[Finding]:
    """What a change breaks by moving files or renaming jobs. For a pull request, `before` is its merge base."""
    from pullwright.authoring.lint import breakage

    context = LintContext(ruleset, after)
    return [remark.finding for remark in _reported(context, breakage.check(context, before, after))]


def remarks(context: LintContext) -> list[LintResult]:
    return _reported(context, _all(context))


def _all(context: LintContext) -> Iterator[LintResult]:
    # One slip explains the rest of what is odd about a condition, so only the first is reported.
    slips = {use: slip for use in context.in_time(context.uses) if (slip := operators.slip(use) or regexes.slip(use))}
    found = [
        remark
        for family in (logic, loops, merge_conditions, builds, comments, names, regexes)
        for remark in family.check(context)
    ]
    if context.project:
        from pullwright.authoring.lint import checks, paths, titles

        slips |= paths.dead(context, context.project, slips)
        found += (remark for family in (paths, titles, checks) for remark in family.check(context, context.project))
    yield from slips.values()
    explained = {use for use, slip in slips.items() if slip.finding.severity == "warning"}
    yield from (remark for remark in found if remark.use not in explained)
    for use in context.uses:
        if use.comparison in context.slow:
            message = "This pattern runs out of time, which leaves its verdict unknown. Simplify its nested repeats."
            yield on_condition(use, "slow-pattern", message)
    source = context.ruleset.file.source
    yield from Suppressions(source).unknown_codes()
    if context.was_cut_short:
        message = "This file is so large that some checks were stopped early. There may be more to find."
        yield LintResult(Finding("incomplete", "note", source.place_at(0), message))


def _reported(context: LintContext, found: Iterable[LintResult]) -> list[LintResult]:
    """Leaves out what stands in an extended file, which serves other repositories too and is checked in its own."""
    source = context.ruleset.file.source
    silencing = Suppressions(source)
    distinct: dict[tuple[int, int, str], LintResult] = {}
    for remark in sorted(found, key=lambda remark: remark.finding.severity == "note"):
        place = remark.finding.place
        if place.source is source and not silencing.silences(remark):
            distinct.setdefault((place.line, place.column, remark.finding.code), remark)
    return [distinct[key] for key in sorted(distinct)]
