"""Work that is due: one row for each key, however many events ask for it, and one job at a time for each row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pullwright.store.database import storable
from pullwright.store.tables import wakes

ANYTHING = "*"
"""The cause that stands for all others."""
_LONGEST_CAUSES = 2_000
_c = wakes.c


class Priority(IntEnum):
    EVENT = 0
    """Someone may be waiting for it."""
    CATCH_UP = 1
    """Timers, sweeps, and what they found changed."""
    BACKLOG = 2
    """Pull requests that are only new to us, or to the rule file."""


class Key(NamedTuple):
    repository: str
    """Empty for work that belongs to none."""
    kind: str
    subject: str = ""


class Wake(NamedTuple):
    key: Key
    at: float
    priority: Priority = Priority.EVENT
    cause: str = ANYTHING
    """One word. Empty for a timer."""


class Job(NamedTuple):
    key: Key
    id: str
    node: str
    """With a suffix for this run: a job that is taken over keeps its id, and may come back to the same node."""
    priority: Priority
    causes: tuple[str, ...]
    failures: int


def _least(column: Any, value: Any) -> Any:
    return sa.case((column < value, column), else_=value)


def _sooner(at: Any, priority: Any) -> dict[str, Any]:
    kept = _c.due_at.is_not(None) & (_c.priority < priority)
    return {"due_at": _least(_c.due_at, at), "priority": sa.case((kept, _c.priority), else_=priority)}


@cache
def _upsert(dialect: str) -> sa.Executable:
    statement = postgresql.insert(wakes) if dialect == "postgresql" else sqlite.insert(wakes)
    new = statement.excluded
    causes = sa.case(
        ((_c.causes == ANYTHING) | (new.causes == ANYTHING) | (sa.func.length(_c.causes) > _LONGEST_CAUSES), ANYTHING),
        else_=_c.causes + " " + new.causes,
    )
    changes = _sooner(new.due_at, new.priority) | {"causes": causes}
    return statement.on_conflict_do_update(index_elements=list(Key._fields), set_=changes)


def wake(connection: sa.Connection, wanted: Iterable[Wake]) -> None:
    """A key whose job is running runs once more after it."""
    fresh = {"not_before": 0, "taken": "", "failures": 0}
    # In one order, so that two nodes cannot deadlock.
    rows = [
        storable(w.key._asdict()) | fresh | {"due_at": w.at, "priority": int(w.priority), "causes": w.cause}
        for w in sorted(wanted)
    ]
    if rows:
        connection.execute(_upsert(connection.dialect.name), rows)


def _is(key: Key) -> sa.ColumnElement[bool]:
    return (_c.repository == key.repository) & (_c.kind == key.kind) & (_c.subject == key.subject)


def _is_held(job: Job) -> sa.ColumnElement[bool]:
    return _is(job.key) & (_c.job == job.id) & (_c.node == job.node)


def _is_due(now: float) -> sa.ColumnElement[bool]:
    return _c.job.is_(None) & (_c.due_at <= now) & (_c.not_before <= now)


def due(connection: sa.Connection, now: float) -> dict[str, Priority]:
    """Each repository that has work waiting, with the priority of the most urgent."""
    query = sa.select(_c.repository, sa.func.min(_c.priority)).where(_is_due(now)).group_by(_c.repository)
    return {name: Priority(priority) for name, priority in connection.execute(query)}


def next_of(connection: sa.Connection, repository: str, priority: Priority, now: float, most: int) -> list[Key]:
    query = sa.select(_c.repository, _c.kind, _c.subject).order_by(_c.due_at).limit(most)
    query = query.where(_c.repository == repository, _c.priority == int(priority), _is_due(now))
    return [Key(*row) for row in connection.execute(query)]


def claimed(connection: sa.Connection) -> Sequence[Any]:
    columns = (_c.repository, _c.kind, _c.subject, _c.priority, _c.job)
    return connection.execute(sa.select(*columns).where(_c.job > "")).all()


def claim(connection: sa.Connection, key: Key, job: str, now: float) -> bool:
    """False if another node was quicker."""
    return bool(connection.execute(wakes.update().where(_is(key), _is_due(now)).values(job=job)).rowcount)


def start(connection: sa.Connection, key: Key, job: str, node: str) -> Job | None:
    """A job that is taken over finds the causes that the dead node had taken."""
    statement = wakes.update().where(_is(key), _c.job == job).returning(_c.priority, _c.taken, _c.failures)
    row = connection.execute(statement.values(node=node, due_at=None, taken=_c.taken + " " + _c.causes, causes=""))
    found = row.first()
    return Job(key, job, node, Priority(found[0]), tuple(found[1].split()), found[2]) if found else None


def finish(connection: sa.Connection, job: Job, timer: float | None, priority: Priority) -> None:
    if timer is None and connection.execute(wakes.delete().where(_is_held(job), _c.due_at.is_(None))).rowcount:
        return
    again = {} if timer is None else _sooner(timer, int(priority))
    changes = {"job": None, "node": None, "taken": "", "failures": 0, "error": None, "not_before": 0, **again}
    connection.execute(wakes.update().where(_is_held(job)).values(changes))


def postpone(connection: sa.Connection, job: Job, until: float, not_before: float, error: str | None = None) -> None:
    """Puts it back whole. A new event brings it forward, as far as `not_before`."""
    changes = _sooner(until, int(job.priority)) | _given_back() | {"not_before": not_before}
    if error is not None:
        changes |= storable({"error": error}) | {"failures": _c.failures + 1}
    connection.execute(wakes.update().where(_is_held(job)).values(changes))


def release(connection: sa.Connection, jobs: Sequence[str], now: float) -> None:
    """For jobs that ended without saying how."""
    connection.execute(wakes.update().where(_c.job.in_(jobs)).values(**_given_back(), due_at=_least(_c.due_at, now)))


def _given_back() -> dict[str, Any]:
    return {"job": None, "node": None, "taken": "", "causes": sa.func.trim(_c.taken + " " + _c.causes)}


def started(connection: sa.Connection, repository: str, kind: str) -> list[Key]:
    query = sa.select(_c.subject).where(_c.job > "", _c.node.is_not(None), _c.repository == repository, _c.kind == kind)
    return [Key(repository, kind, subject) for subject in connection.scalars(query)]


def failing(connection: sa.Connection, repository: str | None = None, most: int = 100) -> Sequence[Any]:
    """Those whose last run failed, the worst first."""
    query = sa.select(_c.repository, _c.kind, _c.subject, _c.failures, _c.error, _c.due_at).where(_c.failures > 0)
    query = query if repository is None else query.where(_c.repository == repository)
    return connection.execute(query.order_by(_c.failures.desc()).limit(most)).all()


def census(connection: sa.Connection, now: float) -> Counter[str]:
    """How many are running, failing, waiting for their turn, and set for later."""
    state = sa.case(
        (_c.job.is_not(None), "running"), (_c.failures > 0, "failing"), (_c.due_at <= now, "waiting"), else_="later"
    )
    states = sa.select(state.label("state")).subquery()
    return Counter(dict(connection.execute(sa.select(states.c.state, sa.func.count()).group_by(states.c.state)).all()))
