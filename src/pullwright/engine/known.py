"""What a forge has, for lint to compare the rules with."""

from collections.abc import Callable, Iterable
from functools import cache

from pullwright.authoring.lint.known import Known
from pullwright.forge.base import Forge
from pullwright.forge.errors import ForgeError, Refused


def known_on(forge: Forge) -> Known:
    def names(read: Callable[[], Iterable[str]]) -> frozenset[str] | None:
        try:
            return frozenset(read())
        except Refused:
            return None

    @cache
    def has_user(login: str) -> bool | None:
        try:
            return forge.has_user(login)
        except ForgeError:
            return None

    return Known(
        labels=names(forge.label_names),
        checks=names(forge.recent_check_names),
        # An organisation shows outsiders an empty list.
        teams=names(forge.team_names) or None,
        has_user=has_user,
    )
