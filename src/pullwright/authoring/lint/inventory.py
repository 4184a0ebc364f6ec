"""What the forge says that a repository has."""

from collections.abc import Callable
from dataclasses import dataclass


def _cannot_tell(login: str) -> bool | None:
    return None


@dataclass(frozen=True)
class ForgeInventory:
    """A repository's labels, checks, teams and users. A part that could not be read is None, and is not linted."""

    labels: frozenset[str] | None = None
    checks: frozenset[str] | None = None
    """The check names seen on recent commits, without `@app/`."""
    teams: frozenset[str] | None = None
    """The team names, as `slug`, `@slug` or `@org/slug`."""
    has_user: Callable[[str], bool | None] = _cannot_tell
    """Returns whether a login exists, or None if the forge cannot say."""
