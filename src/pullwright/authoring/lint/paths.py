"""Path conditions that match nothing, and directories that a rule misses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from pullwright.authoring.lint.context import LintContext, LintResult, comparison_of, in_its_rule, on_condition
from pullwright.authoring.lint.expressions import branches, grouped, rewritten
from pullwright.authoring.lint.lists import ConditionUse
from pullwright.authoring.lint.path_fixes import lookalike, repaired
from pullwright.authoring.lint.project import Project
from pullwright.authoring.paths import directories_of, name_of
from pullwright.authoring.renames import UNCOMMITTED, Fate
from pullwright.language.attributes import EQUALITY
from pullwright.language.conditions import Condition
from pullwright.language.matching import is_inverted
from pullwright.language.patterns import escape
from pullwright.model.text import counted, in_code, shorten, some

_ALL_BUT = re.compile(r"\^\(\?!(.+)\)(\.[*+]\$?)?")


class Diagnosis(NamedTuple):
    why: str
    fix: str | None = None
    weak: bool = False
    guess: bool = True


class Named(NamedTuple):
    """The files that a condition is about. In `-files~=^(?!docs/)` those are the ones in the look-ahead."""

    condition: Condition
    use: ConditionUse

    @classmethod
    def by(cls, use: ConditionUse) -> "Named":
        found = _ALL_BUT.fullmatch(use.comparison.operand) if use.comparison.operator == "~=" else None
        text = rewritten(use.condition, "^" + grouped(found[1])) if found else ""
        inner = comparison_of(text)  # not valid where there are two look-aheads
        return cls(Condition(text, inner) if inner else use.condition, use)

    @property
    def excludes(self) -> bool:
        return self.use.excludes == (self.condition is self.use.condition)

    def written(self, fix: str | None) -> str | None:
        """A repair of `condition` as one of the user's."""
        if fix is None or self.condition is self.use.condition or not (mended := comparison_of(fix)):
            return fix
        inside = "|".join(branch.removeprefix("^") for branch in branches(mended.operand))
        ending = self.use.comparison.operand.rpartition(")")[2]
        return rewritten(self.use.condition, f"^(?!{inside}){ending}")


def dead(
    context: LintContext, project: Project, slips: Mapping[ConditionUse, LintResult]
) -> dict[ConditionUse, LintResult]:
    """Where a slip in the condition is why it matches nothing, the two make one finding."""
    source = context.ruleset.file.source
    uses = [use for use in context.uses if use.is_path and use.condition.place and use.condition.place.source is source]
    unmatched = []
    found = {}
    for use in context.in_time(uses):
        named = Named.by(use)
        if not context.select_once(named.condition.comparison, project.paths):
            if named.condition.comparison not in context.slow:
                unmatched.append(named)
                found[use] = on_condition(use, "dead-path", "This matches no file.")
        elif use in slips and slips[use].finding.code in ("wrong-operator", "list-as-text"):
            found[use] = replace(slips[use], finding=replace(slips[use].finding, severity="note"), shift=None)
    # Explaining takes longer than finding, so running out of time here costs only the explanation.
    for named in context.in_time(unmatched):
        use = named.use
        slip = slips.get(named.use)
        if slip and slip.finding.fix and named.condition is use.condition:
            diagnosis = _after_slip(context, project, use, slip)
        elif slip:
            found[use] = slip
            continue
        else:
            diagnosis = context.once(("dead", in_its_rule(use)), partial(_diagnose, context, project, named))
        subject = "This" if named.condition is use.condition else "The look-ahead"
        message = f"{subject} matches no file. {diagnosis.why}{_consequence(named)}"
        fix = named.written(diagnosis.fix)
        guess = diagnosis.guess or named.condition is not use.condition
        remark = on_condition(use, "dead-path", message, fix, weak=diagnosis.weak, guess=guess)
        found[use] = replace(remark, cause=slip.finding.code if slip else None)
    return found


def _consequence(named: Named) -> str:
    if not named.use.required or named.use.owner.holds_globs:
        return ""
    if named.excludes:
        return " So it holds nothing back."
    return " So the whole rule cannot fire." if named.use.owner.actions and named.use.attribute != "added-files" else ""


def _after_slip(context: LintContext, project: Project, use: ConditionUse, slip: LintResult) -> Diagnosis:
    fix = slip.finding.fix or ""
    why = slip.finding.message
    text = rewritten(use.condition, fix) if use.owner.holds_globs else fix
    mended = comparison_of(text)
    if mended is None or context.select(mended, project.paths):
        return Diagnosis(why, text, guess=slip.shift is None)
    condition = Condition(text, mended)
    further = _diagnose(context, project, Named(condition, replace(use, condition=condition)))
    why = f"{why} Written as {in_code(fix)}, it still matches none. {further.why}"
    return Diagnosis(why, further.fix or text, guess=slip.shift is None or (further.guess and bool(further.fix)))


def _diagnose(context: LintContext, project: Project, named: Named) -> Diagnosis:
    condition = named.condition
    it = named.condition.comparison
    if it.operator != "~=" and any(path.startswith(f"{it.operand}/") for path in project.paths):
        value, operator = (f"^{escape(it.operand)}/", "~=") if it.operator in EQUALITY else (f"{it.operand}/**", "*=")
        return Diagnosis(f"{in_code(it.operand)} is a directory.", rewritten(condition, value, operator), guess=False)
    if fates := project.renames.fates(context.select(it, project.renames.former_paths)):
        return _from_history(context, project, named, fates)
    why = "None ever has." if project.has_whole_history else "This shallow clone cannot tell whether any ever did."
    if meant := lookalike(context, condition, project.paths):
        return Diagnosis(f"{why} Did you mean {in_code(meant)}?", meant)
    # Guards, and conditions on added files, are often about files that should never be there or are yet to come.
    is_guard = named.excludes or named.use.attribute == "added-files" or "close" in named.use.owner.actions
    return Diagnosis(why, weak=is_guard)


def _from_history(context: LintContext, project: Project, named: Named, fates: list[Fate]) -> Diagnosis:
    # Files that left before the bulk of them did were taken out on purpose.
    sizes = Counter(fate.position for fate in fates)
    bulk = max(sizes, key=lambda position: (sizes[position], position))
    recent = [fate for fate in fates if fate.position <= bulk]
    moved = {fate.path: fate.move for fate in recent if fate.move}
    if not moved:
        last = min(sizes)
        names = some((fate.path for fate in fates if fate.position == last), most=2)
        why = f"{names} {'was' if sizes[last] == 1 else 'were'} deleted {_when(project, last)}."
        return Diagnosis(
            why, weak=named.excludes or named.use.attribute == "added-files" or _come_and_go(project, fates)
        )
    position = Counter(fate.position for fate in recent if fate.move).most_common(1)[0][0]
    example = next(fate.path for fate in recent if fate.move and fate.position == position)
    others = f" and {counted(len(moved) - 1, 'other file')}" if len(moved) > 1 else ""
    why = f"{in_code(example)}{others} moved {_when(project, position)}; it is now {in_code(moved[example].to)}."
    if deleted := len(recent) - len(moved):
        why += f" {counted(deleted, 'other')} {'was' if deleted == 1 else 'were'} deleted."
    moves = {path: move.to for path, move in moved.items()}
    repair = repaired(context, named.condition, moves, project.paths, partial(project.renames.is_older_than, bulk))
    if not still_unmatched(context, named.use, list(moves.values())):
        why += " The rule's other conditions match them there, so this one can also be removed."
    is_certain = sum(move.is_certain for move in moved.values()) * 2 > len(recent)
    return Diagnosis(why, repair.text if repair else None, guess=not (repair and repair.is_exact and is_certain))


def _come_and_go(project: Project, fates: list[Fate]) -> bool:
    """As release notes do: new ones appeared after all the earlier ones had gone, more than once."""
    positions = project.past("files")[0]
    lives = sorted(((positions[f.path][-1], f.position) for f in fates if f.path in positions), reverse=True)
    returns = 0
    last_gone = None
    for born, gone in lives:
        returns += last_gone is not None and born < last_gone
        last_gone = gone if last_gone is None else min(last_gone, gone)
    return returns > 1


def _when(project: Project, position: int) -> str:
    if position == UNCOMMITTED:
        return "in the work tree"
    pull = project.pulls[position]
    number = f"#{pull.number}, " if pull.number else ""
    return f"in {pull.commit[:10]} ({number}{pull.time:%Y-%m-%d}, {in_code(shorten(pull.title, 60))})"


def still_unmatched(context: LintContext, use: ConditionUse, paths: list[str]) -> list[str]:
    """Those of `paths` that neither this condition nor an alternative to it matches."""
    named = Named.by(use).condition
    comparisons = [named.comparison]
    if named is use.condition and (use.owner.holds_globs or (use.group.word == "or") != is_inverted(use.comparison)):
        peers = [peer for peer in use.owner.uses if peer.group is use.group and peer.is_path]
        comparisons = [p.comparison for p in peers if (p.attribute, p.excludes) == (use.attribute, use.excludes)]
    matched = {path for comparison in comparisons for path in context.select(comparison, paths)}
    return [path for path in paths if path not in matched]


def check(context: LintContext, project: Project) -> Iterator[LintResult]:
    """Directories that carry the name for which a label rule already looks."""
    directories = context.once("directories", partial(_directories_by_name, project.paths))
    for owner in context.in_time(context.active):
        uses = [use for use in owner.uses if use.is_path and not use.excludes]
        action = owner.actions.get("label")
        if any(use.is_path and (use.excludes or "(?!" in use.comparison.operand) for use in owner.uses):
            continue  # it leaves some paths out on purpose
        for label in action.added if action and uses else ():
            name = _plain(re.split("[/:]", label)[-1])
            use = next((use for use in uses if name in _plain(use.comparison.operand)), None)
            # `docs` and `tests` mean something else at each depth.
            if use is None or len(name) < 3 or re.match(r"docs?$|tests?$|src$", name):
                continue
            matched = [path for use in uses for path in context.select_once(use.comparison, project.paths)]
            missed = [d for d in directories.get(name, ()) if not any(path.startswith(d) for path in matched)]
            if missed and matched:
                conditions = some(f"files~=^{escape(directory)}" for directory in missed)
                message = f"The rule labels no change in {some(missed)}. To cover that, add {conditions} under `or`."
                yield on_condition(use, "uncovered-directory", message)


def _directories_by_name(paths: list[str]) -> dict[str, list[str]]:
    directories: dict[str, list[str]] = defaultdict(list)
    for directory in sorted(directories_of(paths)):
        directories[_plain(name_of(directory))].append(directory)
    return directories


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
