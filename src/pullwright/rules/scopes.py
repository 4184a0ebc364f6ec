"""The `scope` attribute, which follows from the changed files and the rule file's `scopes`."""

from collections.abc import Sequence

from pullwright.config.schema import FileFilter, Settings
from pullwright.language.facts import Facts
from pullwright.language.matching import TOO_SLOW
from pullwright.language.patterns import TimeBudget, TooSlow
from pullwright.model.verdict import Incomplete, Unknown


def with_scopes(facts: Facts, settings: Settings) -> Facts:
    """Returns the facts with `scope` added, unless they have it already or the rule file defines no scopes."""
    source = settings.scopes.source if settings.scopes else None
    if source is None or "scope" in facts.given:
        return facts
    if source.files is None:
        return facts.changed({"scope": Unknown("the rule file says that scopes are sent in, and none were")})
    files = facts["files"]
    if isinstance(files, Unknown):
        return facts.changed({"scope": files})
    paths = files.certain if isinstance(files, Incomplete) else files
    budget = TimeBudget()
    try:
        scopes = tuple(name for name, wanted in source.files.items() if selects_any(wanted, paths, budget))
    except TooSlow:
        return facts.changed({"scope": TOO_SLOW})
    if isinstance(files, Incomplete):
        return facts.changed({"scope": Incomplete(scopes, files.why, tuple(source.files))})
    return facts.changed({"scope": scopes})


def selects_any(wanted: FileFilter, paths: Sequence[str], budget: TimeBudget) -> bool:
    """Whether the filter includes, and does not exclude, at least one of the paths."""
    included = (path for pattern in wanted.include for path in pattern.select(paths, budget))
    return any(
        not any(pattern.search(path, budget) for pattern in wanted.exclude)
        for path in (included if wanted.include else paths)
    )
