"""What the forge says that a repository has."""

from collections.abc import Callable
from dataclasses import dataclass


def _cannot_tell(login: str) -> bool | None:
    return None


@dataclass(frozen=True)
class ForgeInventory:
    """Each part is None where it could not be read, and then nothing is reported about it."""

    labels: frozenset[str] | None = None
    checks: frozenset[str] | None = None
    """The names seen on recent commits, without `@app/`."""
    teams: frozenset[str] | None = None
    """As `slug`, `@slug` or `@org/slug`."""
    has_user: Callable[[str], bool | None] = _cannot_tell
