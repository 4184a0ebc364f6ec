"""One node of the server: its parts, the kinds of job, and what becomes of a job that fails."""

import logging
import math
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial

from pullwright.engine.engine import OtherRepository
from pullwright.engine.reconciler import Reconciler
from pullwright.forge.interface import NoRepository
from pullwright.model.errors import PullwrightError
from pullwright.model.forge_errors import BadToken, ForgeDown, OutOfReach, RateLimited
from pullwright.model.text import shorten
from pullwright.server import credentials as stored_credentials
from pullwright.server.clock import Clock, ClockWatch
from pullwright.server.credentials import Credentials
from pullwright.server.forge_pool import ForgePool
from pullwright.server.jobs import keys, maintenance, pull_request, rule_file, sweep
from pullwright.server.jobs.current import CURRENT_JOB, CurrentJob, JobTakenOver, OverRateShare
from pullwright.server.logs import conceal, log, without_secrets
from pullwright.server.merge_log import StoredMerges
from pullwright.server.merge_queue import pull_state
from pullwright.server.merge_queue.job import run_queue
from pullwright.server.metrics import Metrics
from pullwright.server.settings import ServerSettings
from pullwright.store import action_log, jobs, queues, repositories
from pullwright.store.database import Database, Unavailable, remember, remembered
from pullwright.store.jobs import Job, JobKey, JobRequest, Priority
from pullwright.store.repositories import RepositoryRow

MAX_BACKOFF_SECONDS = 900
"""Seconds between the tries of a server's job that keeps failing. The pause doubles up to this, from one second."""
_BACKOFF_FOR_EVENTS = 30
"""A new event, or the end of an outage, does not wait longer than this."""
_SWEEP_SECONDS = 600
_POLL_SECONDS = 60
_OVER_SHARE_SECONDS = 60
_QUICK_TRIES = 120
_ALL_TRIES = 220
"""For a repository that is archived or cannot be seen: an hour of short pauses, and about a day in all."""

_KINDS: dict[str, Callable[["Server", RepositoryRow, Job], float | None]] = {
    "pull": pull_request.reconcile_pull_request,
    "base": sweep.compare_with_base,
    "sweep": sweep.sweep,
    "rules": rule_file.reread,
    "queue": run_queue,
    "freezes": pull_state.follow_freezes,
}
"""Each gives the time at which its key is to run again. It is run again as well if it raises, or its node dies."""
_CHORES: dict[JobKey, Callable[["Server"], float | None]] = {
    keys.INSTALLATIONS: maintenance.find_installations,
    keys.REDELIVERY: maintenance.redeliver,
    keys.PRUNING: maintenance.prune,
}


class Server:
    def __init__(self, settings: ServerSettings, clock: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.clock = Clock(clock)
        self.node = secrets.token_hex(8)
        self.secret = secrets.token_urlsafe(24)
        """Printed at start. Whoever shows it is the operator."""
        self.metrics = Metrics()
        self._use(stored_credentials.load(settings.data_dir))
        self.database = Database(settings.database_url, settings.data_dir)
        self.nudge: Callable[[], None] = lambda: None
        """Says that there is new work, which would otherwise wait for the next poll."""
        self.flooded_at = -math.inf
        self.pausing: dict[JobKey, Reconciler] = {}
        self.searching: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.clock_watch = ClockWatch(self)

    @cached_property
    def forges(self) -> ForgePool:
        forges = ForgePool(self.credentials, self.settings, self.clock, self.metrics)
        forges.queues_of = partial(pull_state.StoredQueues, self)
        forges.merges_of = partial(StoredMerges, self.database)
        return forges

    @property
    def sweep_seconds(self) -> int:
        return self.settings.sweep_seconds or (_SWEEP_SECONDS if self.credentials.webhook_secret else _POLL_SECONDS)

    def _use(self, credentials: Credentials) -> None:
        self.credentials = credentials
        conceal(credentials.token, credentials.webhook_secret, credentials.client_secret)
        conceal(*self.settings.bot_tokens.values())
        vars(self).pop("forges", None)

    def connect(self, credentials: Credentials) -> None:
        """Saves the credentials that set-up has obtained, and starts to serve with them."""
        stored_credentials.save(credentials, self.settings.data_dir)
        self._use(credentials)
        self.catch_up()

    def catch_up(self) -> None:
        """At start, and after the database has been away."""
        if not self.credentials.is_complete:
            return
        self.clock_watch.check()
        now = self.clock()
        credentials = self.credentials
        with self.database.write() as connection:
            forge = [credentials.site, credentials.app_id]
            if (earlier := remembered(connection, "forge")) and earlier[0] != credentials.site:
                repositories.change(connection, None, forge_id=None)  # another forge has other ids
            if earlier != forge:
                repositories.change(connection, None, is_active=False)
            # Commands made while we only watched have been run by the other bot.
            if remembered(connection, "shadow") != self.settings.shadow:
                repositories.start_afresh(connection, now)
            remember(connection, "forge", forge)
            remember(connection, "shadow", self.settings.shadow)
            listed = () if credentials.app_id else credentials.repositories
            served = repositories.active(connection)
            for name in (n for n, row in served.items() if row.source == "listed" and n not in listed):
                repositories.change(connection, name, is_active=False)
            for name in (name for name in listed if name not in served):
                repositories.add(connection, name, "listed", None, now)
            wanted = [*_CHORES, *map(keys.sweep, repositories.active(connection))]
            for name in repositories.active(connection):
                wanted += [keys.queue(name, base) for base in queues.busy(connection, name)]
            jobs.enqueue(connection, (JobRequest(key, now, Priority.CATCH_UP) for key in wanted))
        self.nudge()

    def wake(self, *wanted: JobRequest) -> None:
        with self.database.write() as connection:
            jobs.enqueue(connection, wanted)
        self.nudge()

    def record(self, entry: action_log.LogEntry, level: int = logging.INFO) -> None:
        """Adds to the log of effects."""
        fields = {name: getattr(entry, name) for name in ("repository", "number", "rule", "reason", "outcome", "error")}
        log(entry.what, level, **fields)
        self.metrics.effects.labels(entry.action, entry.outcome).inc()
        with self.database.write() as connection:
            action_log.record(connection, entry)

    def run(self, key: JobKey, job_id: str, holds_job: Callable[[], bool] = lambda: True) -> None:
        """Runs a job that has been claimed. Raises only if the database is away."""
        with self.database.write() as connection:
            job = jobs.start(connection, key, job_id, f"{self.node}-{secrets.token_hex(4)}")
            repository = repositories.find(connection, key.repository)
        if job is None:
            return
        token = CURRENT_JOB.set(CurrentJob(key.repository, holds_job, job.node))
        try:
            with self.metrics.job_seconds.labels(key.kind).time():
                timer = self._handle(job, repository)
        except Unavailable:
            raise
        except Exception as error:  # noqa: BLE001 - whatever one job does, the others go on
            self._put_back(job, repository, error)
        else:
            # A timer that is due at once goes on with the same piece of work.
            is_soon = timer is not None and timer < self.clock() + 10
            with self.database.write() as connection:
                jobs.finish(connection, job, timer, job.priority if is_soon else Priority.CATCH_UP)
            self.metrics.jobs.labels(key.kind, "done").inc()
        finally:
            CURRENT_JOB.reset(token)

    def _handle(self, job: Job, repository: RepositoryRow | None) -> float | None:
        if job.key in _CHORES:
            return _CHORES[job.key](self)
        return _KINDS[job.key.kind](self, repository, job) if repository else None

    def _put_back(self, job: Job, repository: RepositoryRow | None, error: Exception) -> None:
        now = self.clock()
        budget = self.forges.budget(repository and repository.installation)
        where = {"repository": job.key.repository, "kind": job.key.kind, "subject": job.key.subject}
        problem = None
        until = now + 1
        not_before = now + 1
        if isinstance(error, RateLimited):
            until = not_before = now + max(1.0, error.until.timestamp() - time.time())
            budget.pause(until)
            log("Work waits for the forge's rate limit.", logging.WARNING, seconds=round(until - now), **where)
        elif isinstance(error, OverRateShare):
            until = now + _OVER_SHARE_SECONDS
            not_before = now
        elif isinstance(error, OtherRepository) and repository and not job.failures:
            # The next try reads the repository afresh. It counts as a failure only so that it cannot go round for ever.
            self.forges.drop_engine(repository)
            problem = str(error)
            until = now
            not_before = now
        elif not isinstance(error, JobTakenOver):
            is_expected = isinstance(error, PullwrightError)
            # A job that fails while the forge answers has a problem of its own, and must not hold up the others.
            is_out_of_reach = isinstance(error, OutOfReach | NoRepository | OtherRepository)
            is_outage = (
                isinstance(error, ForgeDown | BadToken)
                and not is_out_of_reach
                and repository
                and self.forges.is_down(repository)
            )
            if is_out_of_reach and repository:
                self.forges.drop_engine(repository)
                if job.failures >= _ALL_TRIES:
                    rule_file.give_up_on(self, repository, str(error))
            problem = without_secrets(shorten(str(error) if is_expected else f"A bug in Pullwright: {error!r}", 500))
            may_pass_soon = is_outage or (is_out_of_reach and job.failures < _QUICK_TRIES)
            pause = min(2 ** min(job.failures, 20), _BACKOFF_FOR_EVENTS if may_pass_soon else MAX_BACKOFF_SECONDS)
            until = now + pause
            not_before = now + min(pause, _BACKOFF_FOR_EVENTS)
            if is_outage:
                budget.note_outage()
            fields = {"problem": problem, "failures": job.failures + 1, "retry_in": pause, **where}
            log("A job failed.", logging.WARNING, None if is_expected else error, **fields)
        with self.database.write() as connection:
            jobs.postpone(connection, job, until, not_before, problem)
        self.metrics.jobs.labels(job.key.kind, "failed" if problem else "postponed").inc()

    def close(self) -> None:
        self.forges.client.close()
        self.database.close()
