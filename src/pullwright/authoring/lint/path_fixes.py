"""Rewrites a path condition so that it follows its files, and tries each rewrite on the tree."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pullwright.authoring.lint.context import LintContext, comparison_of
from pullwright.authoring.lint.expressions import as_typed, branches, rewritten, split_flags, tokens
from pullwright.authoring.paths import name_of, parent
from pullwright.language import globs
from pullwright.language.attributes import EQUALITY
from pullwright.language.conditions import Comparison, Condition
from pullwright.language.patterns import escape
from pullwright.model.errors import nearest

MAX_ALTERNATIVES = 12
MAX_NAMED_FILES = 30
_ANY_FILE = ("\x01",)
"""A path that only a pattern for everything matches."""
_MAX_CANDIDATES = 40
_MAX_SAMPLES = 200


class Repair(NamedTuple):
    """A path condition's text, rewritten to follow moved files."""

    text: str
    is_exact: bool
    """Whether it matches every moved file, and no file that is unrelated to the move."""


class _Option(NamedTuple):
    """One candidate for the condition's new value."""

    operand: str
    covered: set[str]
    """The moved files that the candidate matches."""
    unrelated: int
    """How many of `others` are unrelated to the move."""
    others: int
    """How many other files the candidate newly matches, including new files."""


def repaired(
    context: LintContext,
    condition: Condition,
    moves: Mapping[str, str],
    paths: Sequence[str],
    is_unrelated: Callable[[str], bool],
    keep: bool = False,
) -> Repair | None:
    """Returns the condition rewritten to match the files at their new paths, or None if most would be missed.

    `moves` maps old paths to new ones, and `paths` is the tree after the move. With `keep`, the old value stays too.
    """
    it = condition.comparison
    targets = set(moves.values())
    if it.operator in EQUALITY:
        return Repair(rewritten(condition, *targets), True) if len(targets) == 1 else None
    chosen = [it.operand] if keep else []
    missed = set(targets)
    is_exact = True
    options = list(_options(context, condition, moves, paths, is_unrelated))
    while options and len(chosen) < MAX_ALTERNATIVES:
        best = max(options, key=lambda option: (len(option.covered & missed), -option.unrelated, -option.others))
        if not best.covered & missed:
            break
        chosen.append(best.operand)
        missed -= best.covered
        is_exact &= not best.unrelated
    text = rewritten(condition, _joined(it, chosen, sorted(missed)[:MAX_NAMED_FILES]))
    reached = len(context.select(fixed, sorted(targets))) if (fixed := comparison_of(text)) else 0
    return Repair(text, is_exact and reached == len(targets)) if reached * 2 > len(targets) else None


def _joined(it: Comparison, patterns: list[str], files: list[str]) -> str:
    """Returns one glob or regular expression that matches all the patterns and files."""
    if it.operator == "*=":
        parts = [*patterns, *map(globs.escape, files)]
        return parts[0] if len(parts) == 1 else "{" + ",".join(parts) + "}"
    parts = [branch for pattern in patterns for branch in branches(split_flags(pattern)[1])]
    by_directory: dict[str, list[str]] = {}
    for path in files:
        by_directory.setdefault(parent(path), []).append(escape(name_of(path)))
    for directory, names in by_directory.items():
        parts.append(f"^{escape(directory)}{names[0] if len(names) == 1 else '(' + '|'.join(names) + ')'}$")
    return split_flags(it.operand)[0] + "|".join(dict.fromkeys(parts))


def _options(
    context: LintContext,
    condition: Condition,
    moves: Mapping[str, str],
    paths: Sequence[str],
    is_unrelated: Callable[[str], bool],
) -> Iterator[_Option]:
    """Yields the rewrites that match some moved files and are not too broad."""
    it = condition.comparison
    targets = sorted(set(moves.values()))
    is_glob = it.operator == "*="
    samples = sorted(moves.items())[:: 1 + len(moves) // _MAX_SAMPLES]
    changes = Counter(change for old, new in samples for change in _changes(old, new))
    substituted = (_substituted(it.operand, is_glob, old, new) for (old, new), _ in changes.most_common())
    operands = list(dict.fromkeys(filter(None, substituted)))[:_MAX_CANDIDATES]
    # A pattern for a directory may not spell its path, as with `^pkg/[^/]+/api/`.
    if it.operand.endswith(("/", "/**", "/.*")):
        directories = [name for name, _ in Counter(map(parent, targets)).most_common(MAX_ALTERNATIVES)]
        operands += (f"{globs.escape(name)}**" if is_glob else f"^{escape(name)}" for name in directories)
    for operand in operands:
        candidate = comparison_of(rewritten(condition, operand))
        if (
            candidate
            and not context.select(candidate, _ANY_FILE)
            and (covered := set(context.select(candidate, targets)))
        ):
            others = set(context.select(candidate, paths)) - covered - set(context.select_once(it, paths))
            if (unrelated := sum(map(is_unrelated, others))) <= len(covered):
                yield _Option(operand, covered, unrelated, len(others))


def _changes(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yields the `(old, new)` text replacements that describe one move, the most general first."""
    before = re.findall("[^/]+/?", old)
    after = re.findall("[^/]+/?", new)
    shared_end = _common_prefix_length(before[::-1], after[::-1])
    for kept in range(shared_end, -1, -1):
        yield from _without_shared_start(before[: len(before) - kept], after[: len(after) - kept])
    # A file may change its name as well as its directory, and a pattern may stop short of the extension.
    yield from _without_shared_start(before[:-1], after[:-1])
    stems = [[*parts[:-1], re.sub(r"(?<=.)\.\w+$", "", parts[-1])] for parts in (before, after)]
    yield from _without_shared_start(*stems)
    for depth in range(1, len(before) - 1):
        yield "".join(before[:depth]), "".join(after[: max(1, len(after) - len(before) + depth)])


def _common_prefix_length(one: Sequence[str], other: Sequence[str]) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _without_shared_start(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    for start in range(_common_prefix_length(before, after) + 1):
        old = "".join(before[start:])
        new = "".join(after[start:])
        if old != new and (old or not start):
            yield old, new
            if old.endswith("/") and new.endswith("/"):
                yield old[:-1], new[:-1]


def _substituted(pattern: str, is_glob: bool, old: str, new: str) -> str | None:
    """Returns the pattern with `new` where it spells `old`, or None if it does not. An empty `old` is the root."""
    if is_glob:
        start = re.search(rf"(?<![\w.-]){re.escape(old)}", pattern)
        return pattern[: start.start()] + globs.escape(new) + pattern[start.end() :] if start else None
    flags, body = split_flags(pattern)
    if not old:
        return f"{flags}^{escape(new)}{body[1:]}" if body.startswith("^") else None
    parts = tokens(body)
    typed = "".join(map(as_typed, parts))
    found = re.search(rf"(?<![\w-]){re.escape(old)}", typed) if old in typed else None
    return flags + "".join([*parts[: found.start()], escape(new), *parts[found.end() :]]) if found else None


def lookalike(context: LintContext, condition: Condition, paths: Sequence[str]) -> str | None:
    """Guesses a fix for a path that never existed: the same name in another case or directory, or a typo away."""
    it = condition.comparison
    is_exact = it.operator in EQUALITY
    is_regex = it.operator == "~="
    if is_regex and (not it.operand.startswith("^") or len(branches(it.operand)) > 1):
        return None
    typed = "".join(map(as_typed, tokens(it.operand[1:]))).partition("\0")[0] if is_regex else it.operand
    spelled = typed if is_exact else re.split(r"[*?\[{]", typed)[0]
    if not is_exact and "/" in spelled.lstrip("./") and not re.search(r"\.\w+$", spelled):
        spelled = spelled[: spelled.rindex("/") + 1]
    for meant in _similar_paths(spelled, paths):
        operand = meant if is_exact else _substituted(it.operand, not is_regex, spelled, meant)
        text = rewritten(condition, operand) if operand else ""
        if (candidate := comparison_of(text)) and context.select(candidate, paths):
            return text
    return None


def _similar_paths(spelled: str, paths: Sequence[str]) -> Iterator[str]:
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
    above = parent(wanted)
    beside = {"".join(re.findall("[^/]+/?", path)[: len(parts)][-1:]) for path in paths if path.startswith(above)}
    if meant := nearest(parts[-1], sorted(beside)[:2000], cutoff=0.85):
        yield above + meant
