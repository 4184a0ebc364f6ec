"""The merge queues: each one's state, what is waiting to be told to it, its history, and pauses and freezes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from pullwright.store.database import put, remember, remembered, storable
from pullwright.store.pulls import of_pull
from pullwright.store.tables import freezes, pulls, queue_history, queue_pulls, queue_wishes, queues


class QueueHistoryRow(NamedTuple):
    """One stay in a queue, which has ended."""

    repository: str
    base: str
    number: int
    queue: str
    queued_at: float
    left_at: float
    is_merged: bool
    reason: str
    """One of `language.attributes.DEQUEUE_REASONS`."""
    detail: str
    runs: int
    """The CI runs that the queue started for its batches."""
    run_share: float
    """The same, with each run divided among its batch. These add up to all the runs."""

    @property
    def waited(self) -> float:
        return self.left_at - self.queued_at


class FreezeRow(NamedTuple):
    id: int
    reason: str
    starts_at: float
    ends_at: float | None
    conditions: Sequence[str]
    """It covers the pull requests that meet all of these."""
    exclude: Sequence[str]
    """Except those that meet all of these, if there are any."""
    is_for_lost_state: bool | None = False
    """See `server.jobs.lost_database`."""

    def is_active(self, now: float) -> bool:
        return self.starts_at <= now and (self.ends_at is None or now < self.ends_at)


def _of_base(table: sa.Table, repository: str, base: str) -> sa.ColumnElement[bool]:
    return (table.c.repository == repository) & (table.c.base == base)


def find(connection: sa.Connection, repository: str, base: str) -> sa.Row[Any] | None:
    return connection.execute(sa.select(queues).where(_of_base(queues, repository, base))).first()


def save(connection: sa.Connection, repository: str, base: str, **values: Any) -> None:
    put(connection, queues, {"repository": repository, "base": base, **values})


def states(connection: sa.Connection, repository: str) -> dict[str, str]:
    query = sa.select(queues.c.base, queues.c.state).where(queues.c.repository == repository).order_by(queues.c.base)
    return dict(connection.execute(query).all())


def busy(connection: sa.Connection, repository: str) -> dict[str, dict[str, str]]:
    """For each base branch with anything queued, its attempts' ids by their commits and their drafts' numbers."""
    query = sa.select(queues.c.base, queues.c.watched)
    return dict(connection.execute(query.where(queues.c.repository == repository, queues.c.due_at > 0)).all())


def pull(connection: sa.Connection, repository: str, number: int) -> sa.Row[Any] | None:
    return connection.execute(sa.select(queue_pulls).where(of_pull(queue_pulls, repository, number))).first()


def save_pull(connection: sa.Connection, repository: str, number: int, **values: Any) -> None:
    put(connection, queue_pulls, {"repository": repository, "number": number, **values})


def ask(connection: sa.Connection, repository: str, number: int, now: float, **values: Any) -> int:
    """Records a `queue` or `dequeue` under a number greater than any before it, which it gives."""
    row = pull(connection, repository, number)
    request = max(int(now * 1000), (row.request or 0) + 1 if row else 0)
    save_pull(connection, repository, number, request=request, **values)
    return request


def spend_request(connection: sa.Connection, repository: str, number: int, request: int) -> None:
    """A `queue` command is good for one stay."""
    c = queue_pulls.c
    where = of_pull(queue_pulls, repository, number) & (c.command == "queue") & (c.request <= request)
    connection.execute(queue_pulls.update().where(where).values(command=None))


def change_request(connection: sa.Connection, repository: str, number: int, request: int, **values: Any) -> None:
    """Unless another command has come since."""
    where = of_pull(queue_pulls, repository, number) & (queue_pulls.c.request == request)
    connection.execute(queue_pulls.update().where(where).values(values))


def has_state(connection: sa.Connection, repository: str) -> bool:
    rows = (sa.select(table.c.repository).where(table.c.repository == repository) for table in (queue_pulls, freezes))
    return bool(pause_of(connection, repository)) or any(connection.scalar(query.limit(1)) for query in rows)


def note_reported(connection: sa.Connection, repository: str, number: int, serial: int) -> None:
    where = of_pull(queue_pulls, repository, number) & (queue_pulls.c.untold == serial)
    connection.execute(queue_pulls.update().where(where).values(untold=None))


def put_intent(connection: sa.Connection, repository: str, base: str, number: int, wish: str, read_at: float) -> None:
    row = {"repository": repository, "base": base, "number": number, "wish": wish, "read_at": read_at}
    put(connection, queue_wishes, row)


def intents(connection: sa.Connection, repository: str, base: str) -> Sequence[sa.Row[Any]]:
    """Oldest first."""
    query = sa.select(queue_wishes).where(_of_base(queue_wishes, repository, base))
    return connection.execute(query.order_by(queue_wishes.c.read_at, queue_wishes.c.number)).all()


def drop_intents(connection: sa.Connection, rows: Iterable[sa.Row[Any]]) -> None:
    """Unless they have been replaced since."""
    for row in rows:
        connection.execute(queue_wishes.delete().where(*(queue_wishes.c[k] == v for k, v in row._mapping.items())))


def record(connection: sa.Connection, left: QueueHistoryRow) -> None:
    connection.execute(queue_history.insert(), storable(left._asdict()))


def history(
    connection: sa.Connection, repository: str, base: str | None, since: float, most: int
) -> list[QueueHistoryRow]:
    """Newest first."""
    c = queue_history.c
    query = sa.select(*(c[name] for name in QueueHistoryRow._fields)).where(
        c.repository == repository, c.left_at >= since
    )
    query = query if base is None else query.where(c.base == base)
    return [QueueHistoryRow(*row) for row in connection.execute(query.order_by(c.id.desc()).limit(most))]


def pause_key(repository: str) -> str:
    return f"pause of {repository}"


def pause_of(connection: sa.Connection, repository: str) -> str | None:
    return remembered(connection, pause_key(repository)) or None


def set_pause(connection: sa.Connection, repository: str, reason: str | None) -> None:
    remember(connection, pause_key(repository), reason or "")


def freezes_of(connection: sa.Connection, repository: str, now: float) -> list[FreezeRow]:
    """Those that are active or still to come."""
    c = freezes.c
    query = sa.select(*(c[name] for name in FreezeRow._fields)).where(c.repository == repository).order_by(c.id)
    query = query.where(c.ends_at.is_(None) | (c.ends_at > now), c.is_lifted.is_(None))
    return [FreezeRow(*row) for row in connection.execute(query)]


def add_freeze(connection: sa.Connection, repository: str, freeze: FreezeRow, now: float) -> FreezeRow:
    """Gives it its id."""
    row = storable({name: value for name, value in freeze._asdict().items() if name != "id"})
    added = connection.execute(
        freezes.insert().values(repository=repository, set_at=now, **row).returning(freezes.c.id)
    )
    return freeze._replace(id=added.scalar_one())


def end_freeze(connection: sa.Connection, repository: str, freeze: int, now: float) -> None:
    """The row stays until it is pruned, so that its id is not given to the next one."""
    where = (freezes.c.repository == repository) & (freezes.c.id == freeze)
    connection.execute(freezes.update().where(where).values(ends_at=now, is_lifted=True))


def end_hold_for_lost_state(connection: sa.Connection, repository: str, now: float) -> bool:
    """False if there was none."""
    holds = [freeze for freeze in freezes_of(connection, repository, now) if freeze.is_for_lost_state]
    for hold in holds:
        end_freeze(connection, repository, hold.id, now)
    return bool(holds)


def prune(connection: sa.Connection, before: float) -> None:
    connection.execute(queue_history.delete().where(queue_history.c.left_at < before))
    is_known = sa.exists().where(pulls.c.repository == queue_pulls.c.repository, pulls.c.number == queue_pulls.c.number)
    # A `dequeue` stays, since a pull request can be reopened at any time.
    is_hold = sa.func.coalesce(queue_pulls.c.command, "") == "dequeue"
    connection.execute(queue_pulls.delete().where(~is_known, ~is_hold, queue_pulls.c.base.is_not(None)))
    connection.execute(freezes.delete().where(freezes.c.ends_at < before))
