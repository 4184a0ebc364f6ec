"""Opens the database, and brings its schema up to date."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pullwright.model.errors import PullwrightError
from pullwright.store import tables

FILE_NAME = "pullwright.db"
Unavailable = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
"""The database is down, full or busy. Trying again later may work."""

_MIGRATION_LOCK = 0x70756C6C


class Database:
    """The connections to SQLite or PostgreSQL."""

    def __init__(self, url: str | None, directory: Path) -> None:
        self.is_shared = url is not None
        if url is None:
            self.path = directory / FILE_NAME
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
            # One writing connection, so that writers queue here in turn. SQLite's own lock makes them sleep and retry.
            self.engine = _sqlite(self.path, 1)
            self._readers = _sqlite(self.path, 4)
        else:
            self.engine = self._readers = _postgresql(url)

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Opens a transaction. Do not ask the forge inside it, and do not open a second one."""
        with self.engine.begin() as connection:
            yield connection

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with self._readers.connect() as connection:
            yield connection

    def migrate(self) -> None:
        """Brings the schema up to date, in one transaction and on one node at a time."""
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "pullwright.store:migrations")
        try:
            with self.write() as connection:
                lock = f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})" if self.is_shared else "BEGIN IMMEDIATE"
                connection.exec_driver_sql(lock)
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError:
            raise PullwrightError("The database was written by a newer Pullwright. Upgrade this one.") from None

    def close(self) -> None:
        self.engine.dispose()
        self._readers.dispose()


@contextmanager
def reading(url: str | None, directory: Path) -> Iterator[sa.Connection]:
    """Opens the database for a command that runs beside the server. It creates and migrates nothing."""
    if url is None and not (directory / FILE_NAME).exists():
        raise PullwrightError(f"No server has run in {directory}. Set PULLWRIGHT_DATA_DIR as it is for the server.")
    database = Database(url, directory)
    try:
        with database.read() as connection:
            yield connection
    except sa.exc.DatabaseError as error:
        raise PullwrightError(f"The database cannot be read: {why(error)}.") from None
    finally:
        database.close()


def _sqlite(path: Path, connections: int) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(path))
    engine = sa.create_engine(url, pool_size=connections, max_overflow=0, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise PullwrightError("PULLWRIGHT_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    # A node that freezes inside a transaction must not hold its rows for good.
    options = {"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=10000"}
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=12,
        max_overflow=8,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args={name: value for name, value in options.items() if name not in url.query},
    )


def why(error: Exception) -> str:
    """Returns a database error's reason in one line, without the statement."""
    return " ".join(str(getattr(error, "orig", None) or error).split())


def insert(dialect: str, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """Returns an INSERT statement that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)


@cache
def _upsert(dialect: str, table: sa.Table, columns: tuple[str, ...]) -> sa.Executable:
    statement = insert(dialect, table)
    key = table.primary_key.columns.keys()
    changes = {name: statement.excluded[name] for name in columns if name not in key}
    return (
        statement.on_conflict_do_update(index_elements=key, set_=changes)
        if changes
        else statement.on_conflict_do_nothing()
    )


def put(connection: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    """Adds each row, or sets the given columns of the one that has its key."""
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, tuple(rows[0])), list(map(storable, rows)))


def add_missing(connection: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    if rows:
        connection.execute(_upsert(connection.dialect.name, table, ()), list(map(storable, rows)))


def storable(row: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the row without NULs and halves of surrogate pairs, which JSON can hold and a text column cannot."""
    return {
        name: value.replace("\0", "\ufffd").encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in row.items()
    }


def remembered(connection: sa.Connection, name: str) -> Any:
    return connection.scalar(sa.select(tables.state.c.value).where(tables.state.c.name == name))


def remember(connection: sa.Connection, name: str, value: object) -> None:
    put(connection, tables.state, {"name": name, "value": value})
