"""A real PostgreSQL on loopback, in a temporary folder."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile

import psycopg

from tests.forges.tools import INITDB, DidNotStart
from tests.server.harness import free_port


class PostgreSQL:
    def __init__(self):
        # Not pytest's folder: PostgreSQL refuses to run as root, and `nobody` cannot enter that.
        self.home, self.port, self._as = tempfile.mkdtemp(prefix="postgresql-"), free_port(), {}
        self._names = (f"test{number}" for number in itertools.count(1))
        if os.geteuid() == 0:
            account = pwd.getpwnam("nobody")
            self._as = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            os.chown(self.home, account.pw_uid, account.pw_gid)
        self._call("initdb", "--no-sync", "--auth=trust", "--username=pullwright", "--encoding=UTF8", "--locale=C")
        try:
            self.start()
        except AssertionError as failure:
            shutil.rmtree(self.home)
            raise DidNotStart from failure

    def _call(self, program, *arguments):
        line = [INITDB.with_name(program), "-D", f"{self.home}/data", *arguments]
        done = subprocess.run(line, cwd=self.home, capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._call("pg_ctl", "start", "--wait", "--log", f"{self.home}/log", "-o", options)
        self.is_running = True

    def crash(self):
        """With no checkpoint, so that the next start has to recover."""
        self._call("pg_ctl", "stop", "--mode=immediate")
        self.is_running = False

    def new_database(self):
        url, name = f"postgresql://pullwright:never-in-a-log@127.0.0.1:{self.port}", next(self._names)
        if not self.is_running:
            self.start()
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"PULLWRIGHT_DATABASE_URL": f"{url}/{name}"}

    def close(self):
        if self.is_running:
            self.crash()
        shutil.rmtree(self.home)
