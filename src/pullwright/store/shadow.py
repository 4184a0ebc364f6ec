"""In shadow mode: what we would have done, and what the bot beside us did."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import sqlalchemy as sa

from pullwright.store.database import put
from pullwright.store.pulls import of_pull
from pullwright.store.tables import pulls, shadow

_c = shadow.c


class ShadowAction(NamedTuple):
    """Something that we would have done, that the other bot did, or both."""

    repository: str
    number: int
    deed: str
    """The action's key, which is the same for the same action whichever bot takes it."""
    rule: str | None
    what: str
    side: Literal["ours", "theirs", "both"]
    at: float


def of(connection: sa.Connection, repository: str, number: int) -> dict[str, ShadowAction]:
    rows = connection.execute(sa.select(shadow).where(of_pull(shadow, repository, number)))
    return {row.deed: ShadowAction(**row._mapping) for row in rows}


def replace(connection: sa.Connection, repository: str, number: int, deeds: Iterable[ShadowAction]) -> None:
    connection.execute(shadow.delete().where(of_pull(shadow, repository, number)))
    put(connection, shadow, *(deed._asdict() for deed in deeds))


_HAS_HAD_TIME = sa.func.coalesce(pulls.c.looked_at, 0) >= _c.at


def _deeds(connection: sa.Connection, repository: str | None, wanted: sa.ColumnElement[bool]) -> list[ShadowAction]:
    query = sa.select(shadow).join(pulls, of_pull(pulls, _c.repository, _c.number)).where(wanted)
    query = query if repository is None else query.where(_c.repository == repository)
    return [
        ShadowAction(**row._mapping) for row in connection.execute(query.order_by(_c.repository, _c.number, _c.deed))
    ]


def differences(connection: sa.Connection, repository: str | None = None) -> list[ShadowAction]:
    """Returns the actions that only one bot took.

    One of ours counts once a later evaluation has shown that the other bot had its time and did not follow.
    """
    return _deeds(connection, repository, (_c.side == "theirs") | ((_c.side == "ours") & _HAS_HAD_TIME))


def pending(connection: sa.Connection, repository: str | None = None) -> list[ShadowAction]:
    """Returns what we would have done, while the other bot still has time to follow."""
    return _deeds(connection, repository, (_c.side == "ours") & ~_HAS_HAD_TIME)


def count(connection: sa.Connection, side: str, repository: str | None = None) -> int:
    query = sa.select(sa.func.count()).where(_c.side == side)
    return connection.scalar(query if repository is None else query.where(_c.repository == repository)) or 0
