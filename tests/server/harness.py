"""Two ways to run the server against a test forge.

Node      `pullwright serve` as a process of its own: real HTTP, real DBOS, and it can be killed.
Stepped   the same Server in this process, on a clock that the test moves. It runs the jobs that are due, one at a time,
          when the test calls settle(), so the requests of each event can be counted exactly. GitHub only.
Polling   the same for Gitea, on the real clock and a lead that the test gives it.
"""

import contextlib
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx2

from pullwright.forge.deliveries import delivery_of
from pullwright.forge.github.app import EVENTS, PERMISSIONS
from pullwright.server.app import Server
from pullwright.server.jobs import keys
from pullwright.server.jobs.runner import run_job
from pullwright.server.jobs.scheduler import Scheduler
from pullwright.server.settings import ServerSettings
from pullwright.server.webhooks import dispatch
from pullwright.store import jobs, pulls, queues, repositories
from pullwright.store.jobs import JobRequest
from tests.forges.gitea_server import wait_until
from tests.forges.github import apps
from tests.forges.github.model import Clock, now

SECRET = "the-webhook-secret"


def with_token(forge, *listed):
    return {
        "PULLWRIGHT_FORGE_URL": forge.url,
        "PULLWRIGHT_TOKEN": forge.token,
        "PULLWRIGHT_WEBHOOK_SECRET": SECRET,
        "PULLWRIGHT_REPOSITORIES": ",".join(repo.full_name for repo in listed),
    }


def as_app(github, **options):
    app = github.create_app(PERMISSIONS, EVENTS, **options)
    key = github.hub.folder / "app.pem"
    key.write_text(apps.private_key())
    return {
        "PULLWRIGHT_FORGE_URL": github.url,
        "PULLWRIGHT_APP_ID": str(app.id),
        "PULLWRIGHT_APP_KEY_FILE": str(key),
        "PULLWRIGHT_WEBHOOK_SECRET": SECRET,
    }


def add_webhook(repo, url, events=("pull_request", "push", "status")):
    if repo.forge.kind == "github":
        repo.forge.hooks.listen(url, SECRET)
    else:
        config = {"url": url, "content_type": "json", "secret": SECRET}
        repo.api("POST", "/hooks", {"type": "gitea", "active": True, "config": config, "events": list(events)})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Node:
    def __init__(self, folder, env, *options):
        self.folder, self.options, self.port, self.process = Path(folder), options, 0, None
        self.folder.mkdir(parents=True, exist_ok=True)
        self.env = {"PULLWRIGHT_DATA_DIR": str(self.folder / "data"), **env}
        self.client = httpx2.Client(trust_env=False, timeout=60)

    def start(self):
        """Started again, it has the same address."""
        self._log = self.folder / f"serve-{time.monotonic_ns()}.log"
        line = [sys.executable, "-m", "pullwright", "serve", "--port", str(self.port), *self.options]
        with self._log.open("w") as output:
            self.process = subprocess.Popen(line, env=os.environ | self.env, stderr=output, start_new_session=True)

        def listening():
            assert self.process.poll() is None, self.output
            return re.search(r"Listening on (http://\S+:(\d+))\n", self._log.read_text())

        found = wait_until(listening, "the server to listen")
        self.url, self.port = found[1], int(found[2])
        return self

    def listen_to(self, repo):
        add_webhook(repo, f"{self.url}/webhook")
        return self

    @property
    def output(self):
        return "".join(path.read_text() for path in sorted(self.folder.glob("serve-*.log")))

    @property
    def logs(self):
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]

    def get(self, path, **options):
        return self.client.get(self.url + path, **options)

    def deliver(self, delivery, secret=SECRET):
        headers, body = delivery.signed(secret)
        return self.client.post(f"{self.url}/webhook", content=body, headers=headers)

    def metrics(self):
        """By name and labels as they are printed, without the prefix: `work{state="waiting"}`."""
        rows = (line.rpartition(" ") for line in self.get("/metrics").text.splitlines() if not line.startswith("#"))
        return {name.removeprefix("pullwright_"): float(value) for name, _, value in rows}

    def is_idle(self):
        metrics = self.metrics()
        busy = sum(metrics.get(f'work{{state="{state}"}}', 1) for state in ("running", "waiting", "failing"))
        return metrics["database_up"] and not busy

    def wait_for(self, condition, what="the server", seconds=150, pause=0.05):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"waited {seconds} s for {what}\n{self.output[-4000:]}"
            time.sleep(pause)
        return result

    def settle(self, forge=None, seconds=150):
        """Waits until nothing is due, and the stand-in has no delivery on its way."""
        hooks = getattr(forge, "hooks", None)

        def is_quiet():
            sent = hooks and len(hooks.attempts)
            return self.is_idle() and (not hooks or (hooks.is_idle and sent == len(hooks.attempts)))

        self.wait_for(is_quiet, "the server to finish its work", seconds, pause=seconds / 600)

    def kill(self):
        if self.process and self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        self.kill()
        self.client.close()


def run_jobs(server, due):
    for key in due:
        job = secrets.token_hex(8)
        with server.database.write() as connection:
            is_due = jobs.claim(connection, key, job, server.clock())  # unless the last job corrected the clock
        if is_due:
            run_job(server.job_context, server.node, key, job)


def restarted(server, clock, lose_database):
    server.close()
    for path in server.settings.data_dir.glob("pullwright.db*") if lose_database else ():
        path.unlink()
    new = Server(server.settings, clock)
    new.database.migrate()
    new.catch_up()
    return new


class Polling:
    """Has Stepped's verbs for a real Gitea. Its deliveries come when they like, so settle() looks at everything."""

    keeps_real_time = False  # for rules that compare Gitea's own timestamps with the time, to the second

    def __init__(self, gitea):
        self.gitea, self.skew = gitea, 0
        self.clock = gitea.server.proxy.clock = lambda: time.time() + self.skew
        self.server = Server(ServerSettings.from_environment(), self.clock)
        self.server.database.migrate()
        self.server.catch_up()

    def settle(self, failing=0):
        """Runs all that is due, and what becomes due while Gitea catches up with the last push."""
        server, scheduler = self.server, Scheduler(self.server)
        for name in self.read(repositories.active):
            server.job_context.enqueue(JobRequest(keys.sweep(name), server.clock()))
            wanted = [keys.pull(name, row.number) for row in self.read(pulls.open_ones, name)]
            wanted += [keys.queue(name, base) for base in self.read(queues.busy, name)]
            server.job_context.enqueue(*(JobRequest(key, server.clock() + 0.01) for key in wanted))
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            if due := scheduler.next(server.settings.workers):
                run_jobs(server, due)
            elif self.read(jobs.due, server.clock() + 30) and self.gitea.is_checking():
                time.sleep(0.02)
            elif self.read(jobs.due, server.clock() + 4.1):
                self._pass_time()
            else:
                break
        assert failing is None or len(self.read(jobs.failing)) == failing, self.read(jobs.failing)
        return self

    def _pass_time(self):
        if self.keeps_real_time:
            time.sleep(0.02)
        else:
            self.skew += 0.25  # Gitea has caught up, so the server's short pause need not be waited out

    def advance(self, seconds, failing=0):
        self.skew += seconds
        return self.settle(failing)

    def restart(self, lose_database=False, listing=()):
        os.environ["PULLWRIGHT_REPOSITORIES"] += "".join(f",{repo.full_name}" for repo in listing)
        self.server = restarted(self.server, self.clock, lose_database)
        return self

    def read(self, query, *arguments, **options):
        with self.server.database.read() as connection:
            return query(connection, *arguments, **options)

    def close(self):
        self.server.close()


class Stepped:
    """Reads its settings from the environment."""

    def __init__(self, github, shadow=False):
        self.github, Clock.at = github, Clock.at or time.time()
        self.skew = 0  # seconds by which the server's clock is ahead of the forge's
        self.clock = lambda: now().timestamp() + self.skew
        self.server = Server(ServerSettings.from_environment(shadow), self.clock)
        self.server.database.migrate()
        self.scheduler, self.ran = Scheduler(self.server), []
        self.stepping = threading.Lock()
        github.hooks.listen("stepped", SECRET, self.deliver)
        self.server.catch_up()

    def deliver(self, delivery):
        """Never during a step, so that a count of requests does not depend on a race with the echoes."""
        with self.stepping:
            dispatch.accept(self.server, [delivery_of(delivery.event, delivery.payload)])
        return 202

    def step(self):
        """Runs the next jobs. False if none is due."""
        self.github.hooks.flush()
        due = self.scheduler.next(self.server.settings.workers)
        with self.stepping:
            run_jobs(self.server, due)
        self.ran += due
        return bool(due)

    def settle(self, failing=0):
        """Runs all that is due, and checks how many jobs are left failing."""
        while self.step():
            pass
        assert failing is None or len(self.read(jobs.failing)) == failing, self.read(jobs.failing)
        return self

    def advance(self, seconds, failing=0):
        Clock.at += seconds
        return self.settle(failing)

    def cost(self, change):
        """The requests that follow from a change."""
        self.settle()
        self.github.traffic.reset()
        change()
        self.settle()
        return self.github.traffic.requests

    def read(self, query, *arguments, **options):
        with self.server.database.read() as connection:
            return query(connection, *arguments, **options)

    def restart(self, lose_database=False):
        """As a new process would, it keeps nothing in memory."""
        self.github.hooks.flush()
        self.server = restarted(self.server, self.clock, lose_database)
        self.scheduler = Scheduler(self.server)
        return self

    def close(self):
        self.github.hooks.flush()
        self.github.hooks.listen("stepped", SECRET, lambda delivery: 0)
        self.server.close()
        Clock.at = None
