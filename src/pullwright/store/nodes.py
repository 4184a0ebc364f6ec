"""The servers that share the database. Each counts its heartbeats, so that no two clocks are ever compared."""

import sqlalchemy as sa

from pullwright.store.database import put
from pullwright.store.tables import nodes


def beat(connection: sa.Connection, node: str, count: int) -> None:
    put(connection, nodes, {"id": node, "beats": count})


def beats(connection: sa.Connection) -> dict[str, int]:
    return dict(connection.execute(sa.select(nodes.c.id, nodes.c.beats)).all())


def remove(connection: sa.Connection, node: str) -> None:
    connection.execute(nodes.delete().where(nodes.c.id == node))
