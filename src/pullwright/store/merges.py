"""Whose turn it is to merge into a base branch. A turn lasts as long as the run of the job that took it."""

import sqlalchemy as sa

from pullwright.store.database import add_missing
from pullwright.store.tables import merge_turns, wakes

_c = merge_turns.c


def take_turn(connection: sa.Connection, repository: str, base: str, holder: str) -> bool:
    """Tries to take the turn, and returns whether `holder` has it.

    `holder` is a `Job.node`. A job that is run again after a crash has another, so no clock is needed.
    """
    of_base = (_c.repository == repository) & (_c.base == base)
    is_running = sa.exists().where(wakes.c.job > "", wakes.c.node == _c.holder)
    connection.execute(merge_turns.delete().where(of_base, ~is_running))
    add_missing(connection, merge_turns, {"repository": repository, "base": base, "holder": holder})
    return bool(connection.scalar(sa.select(_c.holder).where(of_base)) == holder)


def end_turn(connection: sa.Connection, holder: str) -> None:
    connection.execute(merge_turns.delete().where(_c.holder == holder))
