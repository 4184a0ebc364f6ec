"""The log of what was done, with the rule and the reason."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from pullwright.store.database import storable
from pullwright.store.tables import effects

_c = effects.c
_INSERT = effects.insert()


class LogEntry(NamedTuple):
    """One thing that was done to a pull request, or that failed."""

    at: float
    repository: str
    number: int
    rule: str
    action: str
    what: str
    reason: str
    outcome: Literal["done", "failed", "shadow"]
    error: str | None = None
    id: int | None = None


def record(connection: sa.Connection, *entries: LogEntry) -> None:
    rows = [{name: value for name, value in storable(entry._asdict()).items() if name != "id"} for entry in entries]
    if rows:
        connection.execute(_INSERT, rows)


def search(
    connection: sa.Connection,
    repository: str,
    number: int | None = None,
    rule: str | None = None,
    before: int | None = None,
    most: int = 100,
) -> list[LogEntry]:
    """Returns entries of the log, newest first. For the next page, give the last entry's id as `before`."""
    query = sa.select(effects).where(_c.repository == repository).order_by(_c.id.desc()).limit(most)
    query = query if number is None else query.where(_c.number == number)
    query = query if rule is None else query.where(_c.rule == rule)
    query = query if before is None else query.where(_c.id < before)
    return [LogEntry(**row._mapping) for row in connection.execute(query)]


def prune(connection: sa.Connection, before: float) -> None:
    connection.execute(effects.delete().where(_c.at < before))
