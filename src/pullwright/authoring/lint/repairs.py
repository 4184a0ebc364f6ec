"""Rewrites a path condition so that it follows its files, and tries each rewrite on the tree."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pullwright.authoring.lint.expressions import as_typed, branches, escape, rewritten, split_flags, tokens
from pullwright.authoring.lint.survey import Survey, comparison_of
from pullwright.language import globs
from pullwright.language.attributes import EQUALITY
from pullwright.language.conditions import Condition
from pullwright.model.errors import nearest

MAX_ALTERNATIVES = 12
_MAX_CANDIDATES = 40
_MAX_SAMPLES = 200


class Repair(NamedTuple):
    text: str
    is_exact: bool
    """It matches every moved file, and none that was there before."""


def repaired(
    survey: Survey,
    condition: Condition,
    moves: Mapping[str, str],
    paths: Sequence[str],
    was_there: Callable[[str], bool],
    keep: bool = False,
) -> Repair | None:
    """`was_there` tells the files that had nothing to do with the move. With `keep`, the old value stays as well."""
    it, targets = condition.comparison, set(moves.values())
    if it.operator in EQUALITY:
        return Repair(rewritten(condition, *targets), True) if len(targets) == 1 else None
    chosen, missed, is_exact = [it.operand] if keep else [], set(targets), True
    options = dict(_options(survey, condition, moves, paths, was_there))
    while missed and options:
        best = max(options, key=lambda operand: (len(options[operand][0] & missed), -options[operand][1]))
        covered, strangers = options.pop(best)
        if not covered & missed:
            break
        chosen.append(best)
        missed -= covered
        is_exact &= not strangers
    rest = sorted(missed)[: max(0, MAX_ALTERNATIVES - len(chosen))]
    if it.operator == "*=":
        parts = [*chosen, *map(globs.escape, rest)]
        operand = parts[0] if len(parts) == 1 else "{" + ",".join(parts) + "}"
    else:
        parts = [branch for one in chosen for branch in branches(split_flags(one)[1])]
        operand = split_flags(it.operand)[0] + "|".join(dict.fromkeys([*parts, *(f"^{escape(p)}$" for p in rest)]))
    text = rewritten(condition, operand)
    reached = len(survey.select(mended, sorted(targets))) if (mended := comparison_of(text)) else 0
    return Repair(text, is_exact and reached == len(targets)) if reached * 2 > len(targets) else None


def _options(
    survey: Survey,
    condition: Condition,
    moves: Mapping[str, str],
    paths: Sequence[str],
    was_there: Callable[[str], bool],
) -> Iterator[tuple[str, tuple[set[str], int]]]:
    """Each rewrite that is not too broad, with the moved files that it reaches and how many strangers it takes in."""
    it, targets = condition.comparison, sorted(set(moves.values()))
    samples = sorted(moves.items())[:: 1 + len(moves) // _MAX_SAMPLES]
    changes = Counter(change for old, new in samples for change in _changes(old, new))
    operands = (_substituted(it.operand, it.operator == "*=", old, new) for (old, new), _ in changes.most_common())
    for operand in list(dict.fromkeys(filter(None, operands)))[:_MAX_CANDIDATES]:
        candidate = comparison_of(rewritten(condition, operand))
        if candidate and (covered := set(survey.select(candidate, targets))):
            others = set(survey.select(candidate, paths)) - covered - set(survey.select_once(it, paths))
            strangers = sum(map(was_there, others))
            if strangers <= len(covered) and len(others) < max(len(paths) // 2, 2 * len(covered)):
                yield operand, (covered, strangers)


def _changes(old: str, new: str) -> Iterator[tuple[str, str]]:
    """The ways to describe one move as a replacement of text, from the most general."""
    before, after = re.findall("[^/]+/?", old), re.findall("[^/]+/?", new)
    shared_end = _shared(before[::-1], after[::-1])
    for kept in range(shared_end, -1, -1):
        yield from _without_shared_start(before[: len(before) - kept], after[: len(after) - kept])
    # A file may change its name as well as its directory, and a pattern may stop short of the extension.
    yield from _without_shared_start(before[:-1], after[:-1])
    stems = [[*parts[:-1], re.sub(r"(?<=.)\.\w+$", "", parts[-1])] for parts in (before, after)]
    yield from _without_shared_start(*stems)
    for depth in range(1, len(before) - 1):
        yield "".join(before[:depth]), "".join(after[: max(1, len(after) - len(before) + depth)])


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _without_shared_start(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    for start in range(_shared(before, after) + 1):
        old, new = "".join(before[start:]), "".join(after[start:])
        if old != new and (old or not start):
            yield old, new
            if old.endswith("/") and new.endswith("/"):
                yield old[:-1], new[:-1]


def _substituted(pattern: str, is_glob: bool, old: str, new: str) -> str | None:
    """The pattern with `new` where it spells `old`. An empty `old` stands for the root."""
    if is_glob:
        start = re.search(rf"(?<![\w.-]){re.escape(old)}", pattern)
        return pattern[: start.start()] + globs.escape(new) + pattern[start.end() :] if start else None
    flags, body = split_flags(pattern)
    if not old:
        return f"{flags}^{escape(new)}{body[1:]}" if body.startswith("^") else None
    parts = tokens(body)
    found = re.search(rf"(?<![\w-]){re.escape(old)}", "".join(map(as_typed, parts)))
    return flags + "".join([*parts[: found.start()], escape(new), *parts[found.end() :]]) if found else None


def lookalike(survey: Survey, condition: Condition, paths: Sequence[str]) -> str | None:
    """Without history to go by: the same name in another case or in one other directory, or one a slip away."""
    it = condition.comparison
    is_exact, is_regex = it.operator in EQUALITY, it.operator == "~="
    if is_regex and (not it.operand.startswith("^") or len(branches(it.operand)) > 1):
        return None
    typed = "".join(map(as_typed, tokens(it.operand[1:]))).partition("\0")[0] if is_regex else it.operand
    spelled = typed if is_exact else re.split(r"[*?\[{]", typed)[0]
    if not is_exact and "/" in spelled.lstrip("./") and not re.search(r"\.\w+$", spelled):
        spelled = spelled[: spelled.rindex("/") + 1]
    for meant in _alike(spelled, paths):
        operand = meant if is_exact else _substituted(it.operand, not is_regex, spelled, meant)
        text = rewritten(condition, operand) if operand else ""
        if (candidate := comparison_of(text)) and survey.select(candidate, paths):
            return text
    return None


def _alike(spelled: str, paths: Sequence[str]) -> Iterator[str]:
    wanted = re.sub(r"^\.?/", "", spelled)
    if len(wanted) < 3:
        return
    folded = wanted.lower()
    yield from sorted({path[: len(wanted)] for path in paths if path.lower().startswith(folded)})[:1]
    parts = re.findall("[^/]+/?", wanted)
    name = f"/{parts[-1]}"
    if name[1:].partition(".")[0].lower() not in ("src/", "tests/", "test/", "lib/", "readme", "__init__", "index"):
        elsewhere = {path[: at + len(name) - 1] for path in paths if (at := f"/{path}".find(name)) >= 0}
        if len(elsewhere) == 1:
            yield from elsewhere
    parent = "".join(parts[:-1])
    beside = {"".join(re.findall("[^/]+/?", path)[: len(parts)][-1:]) for path in paths if path.startswith(parent)}
    if meant := nearest(parts[-1], sorted(beside)[:2000], cutoff=0.85):
        yield parent + meant
