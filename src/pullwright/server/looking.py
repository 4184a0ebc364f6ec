"""The job for one pull request: a visit, and what is remembered of it."""

import logging
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from pullwright.engine.visit import Visit
from pullwright.forge.base import NoRepository, NotFound
from pullwright.forge.errors import ForgeDown
from pullwright.model.effects import Alarm, PostCheck, Step
from pullwright.model.finding import InvalidFile
from pullwright.model.pull import Pull
from pullwright.rules.plan import Plan
from pullwright.server import identity, keys, shadowing
from pullwright.server.echoes import Expected, echoes_of
from pullwright.server.explaining import explained, reason_for
from pullwright.server.intake import undelivered_commands
from pullwright.server.logs import log
from pullwright.server.queueing.viewing import is_running_draft, pass_on
from pullwright.server.rulebook import current_rules, publish
from pullwright.server.running import OverShare, running
from pullwright.server.watch import ALWAYS, timer_of, watch_of
from pullwright.store import effects, pulls, wakes
from pullwright.store.repositories import Repository
from pullwright.store.wakes import Job, Priority, Wake

if TYPE_CHECKING:
    from pullwright.server.server import Server

_CLOSED_FOR_GOOD = timedelta(days=90)
_WAIT_SECONDS = (5, 10, 15, 30, 30, 60, 60, 120, 300, 900)
"""Between further looks, once a visit has given up pausing for what the forge is working out."""
_LONG_WAIT_SECONDS = 60
_COMMANDS_AT_ONCE = 20


def look(server: "Server", repository: Repository, job: Job) -> float | None:
    return _Look(server, repository, job).run()


def _pause_after(waits: int) -> int:
    return _WAIT_SECONDS[min(waits, len(_WAIT_SECONDS) - 1)]


class _Look:
    def __init__(self, server: "Server", repository: Repository, job: Job) -> None:
        self.server, self.repository, self.job = server, repository, job
        self.number, self.now = int(job.key.subject), server.clock()
        self.where = repository.name, self.number
        with server.database.read() as connection:
            row = pulls.find(connection, *self.where)
            self.commands = pulls.commands(connection, *self.where)
            self.is_running_draft = is_running_draft(connection, *self.where)
        self.before: dict[str, Any] = dict(row._mapping) if row else {}
        self.head = self.before.get("told_sha") or self.before.get("head_sha")
        pending = [link for link, is_done in self.commands.items() if not is_done]
        self.pending, self.has_more_commands = tuple(pending[:_COMMANDS_AT_ONCE]), len(pending) > _COMMANDS_AT_ONCE
        self.waiting_since: float | None = self.before.get("waiting_since")
        self.has_posted_check = False
        self.expected = Expected(self.before.get("written"), self.now)
        self.has_acted = False
        # After an event the forge starts its work anew, and so does our patience.
        self.waits: int = 0 if job.causes else self.before.get("waits") or 0

    def run(self) -> float | None:
        if self.is_running_draft:
            return None
        if self._is_only_echoes():
            with self.server.database.write() as connection:
                pulls.save(connection, *self.where, written=self.expected.stored)
            return self.before.get("timer")
        if (rules := current_rules(self.server, self.repository)) is None:
            return None
        self._keep_to_share()
        self.engine, self.digest = self.server.link.engine(self.repository), rules.digest
        try:
            timer = self._shadow() if self.server.settings.shadow else self._visit()
        except InvalidFile:
            timer = None
            self._note_broken()
        except NoRepository:
            raise
        except NotFound:
            if current_rules(self.server, self.repository, afresh=True):
                with self.server.database.write() as connection:
                    pulls.forget(connection, *self.where)
            return None
        if (latest := self.engine.rules()) is not rules:
            publish(self.server, self.repository._replace(digest=rules.digest), latest)
        return timer

    def _keep_to_share(self) -> None:
        """Charges the job to its pull request and to the people who set it off. Raises OverShare."""
        budget, causes = self.server.link.budget(self.repository.installation), set(self.job.causes)
        pull = f"{self.repository.name}#{self.number}"
        running().users = (pull, *(cause for cause in causes if cause.startswith(keys.BY_PERSON)))
        if budget.is_over_share(pull) or (causes and all(map(budget.is_over_share, causes))):
            fields = {"repository": self.repository.name, "pull": self.number}
            log(
                "Work waits, since its pull request or its sender has had its share of the rate limit.",
                logging.WARNING,
                None,
                **fields,
            )
            raise OverShare

    def _is_only_echoes(self) -> bool:
        timer = self.before.get("timer")
        is_due = self.job.failures or self.pending or (timer is not None and timer <= self.now)
        return self.expected.take(self.job.causes) and bool(self.job.causes) and not is_due

    def _visit(self) -> float | None:
        # A visit that pauses remembers what the forge has accepted and does not show yet.
        visit = self.server.pausing.pop(self.job.key, None)
        if visit is None or visit.engine is not self.engine or visit.comments != self.pending:
            visit = Visit(self.engine, self.number, self.head, self.pending)
        visit.head_sha, visit.on_step = self.head, self._record
        visit.keeps_time = True
        visit.waiting_since = datetime.fromtimestamp(self.waiting_since, UTC) if self.waiting_since else None
        report, waits = visit.run(patient=not self.waits), self.waits
        self.waiting_since = visit.waiting_since.timestamp() if visit.waiting_since else None
        self.has_posted_check = visit.has_posted_check
        plan = running().plan
        assert plan
        is_cut_short = running().met_outage or any(not failure.is_refusal for failure in plan.situation.failed)
        if is_cut_short and report.failures:
            raise ForgeDown("{}: {} failed: {}".format(*report.failures[0]))
        timers = [visit.due.timestamp()] if visit.due else []
        is_waiting = plan.awaits_forge or visit.is_stalled or any(f[1] == "wait" for f in report.failures)
        if visit.is_pausing:
            self.server.pausing[self.job.key] = visit
        elif is_waiting:
            pause = _pause_after(waits)
            timers.append(self.now + pause)
            if pause >= _LONG_WAIT_SECONDS:
                held = [step.effect.describe() for step in plan.steps if step.effect.ends_plan]
                fields = {"repository": self.repository.name, "pull": self.number, "held": held, "retry_in": pause}
                log("The forge is still not ready for a pull request.", logging.WARNING, None, **fields)
        # Our own write is an update too, and a rule that it ends has to be seen to end.
        if self.has_acted and "updated-at" in self.engine.rules().ruleset.attributes:
            timers.append(self.now)
        return self._save(plan, timers, waits + 1 if is_waiting and not visit.is_pausing else 0)

    def _shadow(self) -> float | None:
        plan, waits = self.engine.look(self.number, self.head), self.waits
        is_waiting = plan.awaits_forge
        timers = [unknown.until.timestamp() for unknown in plan.waiting if unknown.until]
        timers += [self.now + _pause_after(waits)] * is_waiting
        with self.server.database.write() as connection:
            timers += shadowing.compare(self.server, connection, self.repository, plan, self.now)
        return self._save(plan, timers, waits + 1 if is_waiting else 0)

    def _note_broken(self) -> None:
        with self.server.database.write() as connection:
            pulls.save(connection, *self.where, digest=self.engine.rules().digest, looked_at=self.now, timer=None)
            # They have been answered, with the news that the rule file is broken.
            for link in () if running().met_outage else self.pending:
                pulls.finish_command(connection, *self.where, link)

    def _record(self, step: Step, plan: Plan, failure: str | None) -> None:
        what, reason = step.effect.describe(), reason_for(step, plan)
        if isinstance(step.effect, Alarm):
            alarm = effects.Entry(
                self.server.clock(), *self.where, step.rule, step.action, "merge", reason, "failed", step.effect.message
            )
            self.server.record(alarm, logging.ERROR)
        entry = effects.Entry(
            self.server.clock(),
            *self.where,
            step.rule,
            step.action,
            what,
            reason,
            "failed" if failure else "done",
            failure,
        )
        self.server.record(entry, logging.WARNING if failure else logging.INFO)
        # A check belongs to the commit, so posting one does not update the pull request.
        self.has_acted |= not failure and not isinstance(step.effect, PostCheck)
        if not failure:
            self.expected.add(echoes_of(step, plan, self.server.link.kind))

    def _settle_commands(self, connection: sa.Connection, plan: Plan) -> bool:
        """Closes those that have been dealt with. True if the comments hold one whose delivery has not come."""
        if not plan.awaits_forge or not plan.commands.waiting:
            for link in self.pending:
                pulls.finish_command(connection, *self.where, link)
        lost = undelivered_commands(self.repository, plan, self.commands)
        for comment in lost:
            pulls.add_found_command(connection, *self.where, comment.id, self.before.get("head_sha"))
        return bool(lost) or (self.has_more_commands and not plan.awaits_forge)

    def _wake_those_sharing_its_head(self, connection: sa.Connection, pull: Pull) -> None:
        """They share its checks, which it may have changed, or no longer have a say in."""
        before = self.before.get("head_sha") or ""
        has_left = bool(before) and (before, self.before.get("is_open")) != (pull.head_sha, not pull.closed)
        for sha in {*([before] if has_left else []), *([pull.head_sha] if self.has_posted_check else [])}:
            others = (n for n in pulls.open_with_head(connection, self.repository.name, sha) if n != self.number)
            wakes.wake(connection, (Wake(keys.pull(self.repository.name, n), self.now) for n in others))

    def _wake_those_stacked_on_it(self, connection: sa.Connection, pull: Pull) -> None:
        """Its branch is their base, which is finished once it has ended, and alive again once it is reopened."""
        was_closed = self.before.get("is_open") is False
        if not pull.from_fork and pull.closed != was_closed:
            stacked = pulls.open_into(connection, self.repository.name, pull.head)
            looks = (Wake(keys.pull(self.repository.name, n), self.now, Priority.CATCH_UP) for n in stacked)
            wakes.wake(connection, looks)

    def _is_held_up(self, plan: Plan) -> bool:
        """A merge or an update that the forge has put off, as Gitea does for a while after each push to the base."""
        return not self.server.settings.shadow and any(step.effect.ends_plan for step in plan.steps)

    def _save(self, plan: Plan, timers: list[float], waits: int) -> float | None:
        pull, flip, verdicts = plan.situation.pull, timer_of(plan), explained(plan)
        # A schedule flips for ever, and must not keep a pull request that is long closed awake.
        if flip and not (pull.closed and pull.closed_at and flip > pull.closed_at + _CLOSED_FOR_GOOD):
            timers.append(flip.timestamp())
        values = {name: getattr(pull, name) for name in ("head_sha", "base", "title", "author", "url")}
        values |= {"is_open": not pull.closed, "looked_at": self.now, "digest": self.digest, "waits": waits}
        values |= {"watch": None if pull.closed else (ALWAYS if self._is_held_up(plan) else watch_of(plan)).as_json()}
        values |= {"waiting_since": self.waiting_since}
        with self.server.database.write() as connection:
            identity.confirm(connection, self.repository.name, pull.repository_id)
            self._wake_those_sharing_its_head(connection, pull)
            if self.engine.rules().ruleset.merges:
                self._wake_those_stacked_on_it(connection, pull)
            if not self.server.settings.shadow and self._settle_commands(connection, plan):
                timers.append(self.now)
            if self.expected.stored:
                self.expected.take(wakes.dismiss(connection, self.job, self.expected.echoes))
            pulls.save(connection, *self.where, **values, written=self.expected.stored, timer=min(timers, default=None))
            if told := self.before.get("told_sha"):
                pulls.forget_told(connection, *self.where, told)
            pulls.save_verdicts(connection, *self.where, verdicts, self.now)
            pass_on(self.server, connection, self.repository, plan)
        return min(timers, default=None)
