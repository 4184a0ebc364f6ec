"""Who is signed in to the dashboard. A row is of use only together with the cookie that it was made for."""

import sqlalchemy as sa

from pullwright.store.database import put
from pullwright.store.tables import sessions

_c = sessions.c


def find(connection: sa.Connection, digest: str, now: float) -> bytes | None:
    sealed: bytes | None = connection.scalar(sa.select(_c.sealed).where(_c.digest == digest, _c.ends_at > now))
    return sealed


def add(connection: sa.Connection, digest: str, login: str | None, sealed: bytes, now: float, ends_at: float) -> None:
    connection.execute(sessions.delete().where(_c.ends_at <= now))
    put(connection, sessions, {"digest": digest, "login": login, "sealed": sealed, "ends_at": ends_at})


def change(connection: sa.Connection, digest: str, sealed: bytes) -> None:
    connection.execute(sessions.update().where(_c.digest == digest).values(sealed=sealed))


def end(connection: sa.Connection, digest: str) -> None:
    connection.execute(sessions.delete().where(_c.digest == digest))


def end_those_by_secret(connection: sa.Connection) -> None:
    connection.execute(sessions.delete().where(_c.login.is_(None)))
