"""The locks that let one job at a time merge into a base branch. A lock ends with the run of the job that took it."""

import sqlalchemy as sa

from pullwright.store.database import add_missing
from pullwright.store.tables import job_requests, merge_locks

_c = merge_locks.c


def take_lock(connection: sa.Connection, repository: str, base: str, holder: str) -> bool:
    """Tries to take the lock, and returns whether `holder` has it.

    `holder` is a `Job.node`. A job that is run again after a crash has another, so no clock is needed.
    """
    of_base = (_c.repository == repository) & (_c.base == base)
    is_running = sa.exists().where(job_requests.c.job > "", job_requests.c.node == _c.holder)
    connection.execute(merge_locks.delete().where(of_base, ~is_running))
    add_missing(connection, merge_locks, {"repository": repository, "base": base, "holder": holder})
    return bool(connection.scalar(sa.select(_c.holder).where(of_base)) == holder)


def release_lock(connection: sa.Connection, holder: str) -> None:
    connection.execute(merge_locks.delete().where(_c.holder == holder))
