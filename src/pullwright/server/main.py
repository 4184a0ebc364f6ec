"""Starts a node, and stops it cleanly."""

import fcntl
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from pullwright.model.errors import PullwrightError
from pullwright.server import logs
from pullwright.server.app import Server
from pullwright.server.dashboard.oauth import Client
from pullwright.server.jobs.worker import Worker
from pullwright.server.logs import log
from pullwright.server.routes import application
from pullwright.server.settings import ServerSettings
from pullwright.store.database import Unavailable, why
from pullwright.web.socket import listen, web_server


def serve(settings: ServerSettings, host: str, port: int, announce: Callable[[Server, str], None]) -> None:
    server = Server(settings)
    logs.configure()
    # A thread that has waited for SQLite gets its turn again sooner, which keeps transactions short.
    sys.setswitchinterval(0.001)
    with listen(host, port, "Change --host or --port.") as listener, _sole_use(server):
        _migrate(server)
        jobs = Worker(server)
        jobs.start()
        try:
            server.catch_up()
            gc.freeze()
            gc.set_threshold(20_000)
            web = web_server(application(server, lambda: jobs.is_healthy, [host]))
            # uvicorn raises the signal again once it has stopped, which would end us before the jobs have.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, web.handle_exit)
            url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            announce(server, url)
            _print_link(server, server.settings.public_url or url)
            web.run([listener])
        finally:
            jobs.stop()
    log("Stopped.")
    # A thread may still be waiting for a forge that hangs. Its job is safe in the database.
    sys.stdout.flush()
    os._exit(0)


def _print_link(server: Server, url: str) -> None:
    """Prints the link that signs the operator in. With no forge connected, set-up's address was printed instead."""
    if server.credentials.is_complete:
        what, after = ("The set-up page", "&next=/doctor") if Client(server).keys else ("The dashboard", "")
        link = f"{url}/sign-in?secret={server.secret}{after}"
        sys.stderr.write(f"{what} opens with this link. Keep it to yourself:\n  {link}\n")


@contextmanager
def _sole_use(server: Server) -> Iterator[None]:
    if server.database.is_shared:
        yield
        return
    with (server.settings.data_dir / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PullwrightError(
                f"Another server is using {server.settings.data_dir}. Several nodes need PULLWRIGHT_DATABASE_URL."
            ) from None
        yield


def _migrate(server: Server) -> None:
    """Brings the database's schema up to date. It waits for PostgreSQL, which may still be starting."""
    logged = None
    while True:
        try:
            return server.database.migrate()
        except sa.exc.DatabaseError as error:
            if not (server.database.is_shared and isinstance(error, Unavailable)):
                raise PullwrightError(f"The database cannot be used: {why(error)}.") from None
            if logged != why(error):
                log("Waiting for the database.", logging.WARNING, problem=(logged := why(error)))
            time.sleep(1)
