"""In shadow mode: what we would have done, and what the bot beside us did."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import sqlalchemy as sa

from pullwright.store.database import put
from pullwright.store.pulls import of_pull
from pullwright.store.tables import pulls, shadow

_c = shadow.c


class Deed(NamedTuple):
    repository: str
    number: int
    deed: str
    """The same for the same thing, whoever does it."""
    rule: str | None
    what: str
    side: Literal["ours", "theirs", "both"]
    at: float


def of(connection: sa.Connection, repository: str, number: int) -> dict[str, Deed]:
    rows = connection.execute(sa.select(shadow).where(of_pull(shadow, repository, number)))
    return {row.deed: Deed(**row._mapping) for row in rows}


def replace(connection: sa.Connection, repository: str, number: int, deeds: Iterable[Deed]) -> None:
    connection.execute(shadow.delete().where(of_pull(shadow, repository, number)))
    put(connection, shadow, *(deed._asdict() for deed in deeds))


def differences(connection: sa.Connection, repository: str | None = None) -> list[Deed]:
    """One-sided deeds. Ours count once a later look has shown that the other bot had its time and did not follow."""
    has_had_time = sa.func.coalesce(pulls.c.looked_at, 0) >= _c.at
    query = sa.select(shadow).join(pulls, (pulls.c.repository == _c.repository) & (pulls.c.number == _c.number))
    query = query.where((_c.side == "theirs") | ((_c.side == "ours") & has_had_time))
    query = query if repository is None else query.where(_c.repository == repository)
    return [Deed(**row._mapping) for row in connection.execute(query.order_by(_c.repository, _c.number, _c.deed))]


def pending(connection: sa.Connection, repository: str | None = None) -> list[Deed]:
    """What we would have done, while the other bot still has time to follow."""
    query = sa.select(shadow).where(_c.side == "ours").order_by(_c.repository, _c.number, _c.deed)
    query = query if repository is None else query.where(_c.repository == repository)
    overdue = set(differences(connection, repository))
    return [deed for row in connection.execute(query) if (deed := Deed(**row._mapping)) not in overdue]


def count(connection: sa.Connection, side: str, repository: str | None = None) -> int:
    query = sa.select(sa.func.count()).where(_c.side == side)
    return connection.scalar(query if repository is None else query.where(_c.repository == repository)) or 0
