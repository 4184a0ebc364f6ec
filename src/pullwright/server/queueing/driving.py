"""The job for one base branch's queue: it tells the machine what is new, and carries out what it asks."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pullwright.engine.queueing import preparing
from pullwright.engine.queueing.merging import Merger
from pullwright.engine.queueing.reading import Later, Reader
from pullwright.forge.base import NoRepository, NotFound
from pullwright.forge.errors import Overtaken, Refused
from pullwright.model.finding import InvalidFile
from pullwright.model.wording import moment
from pullwright.queue import effects as do
from pullwright.queue import observations as seen
from pullwright.queue import storage
from pullwright.queue.settings import lands_branch, settings_of
from pullwright.queue.wishes import concerns_all, facts_in
from pullwright.rules.plan import Plan
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.waits import PUT_OFF
from pullwright.server import keys
from pullwright.server.intake import undelivered_commands
from pullwright.server.queueing.ledger import Ledger
from pullwright.server.rulebook import current_rules
from pullwright.store import pulls, queues
from pullwright.store.repositories import Repository
from pullwright.store.wakes import ANYTHING, Job, Wake

if TYPE_CHECKING:
    from pullwright.server.server import Server

MAX_STALL_SECONDS = 900
"""Seconds for which the merge queue retries a write that the forge is not ready for. Then the pull request leaves."""
_EFFECTS_PER_JOB = 40
_RETRY_SECONDS = (0.25, 60.0)
_NO_RULES = "the rule file is missing or has errors"


def drive(server: "Server", repository: Repository, job: Job) -> float | None:
    return None if server.settings.shadow else _Drive(server, repository, job).run()


class _Drive:
    def __init__(self, server: "Server", repository: Repository, job: Job) -> None:
        self.server, self.repository, self.name, self.job = server, repository, repository.name, job
        rules = current_rules(server, repository)
        self.has_rules, forge_id = rules is not None, rules.overview.repository.id if rules else repository.forge_id
        self.engine = server.link.engine(repository)
        self.ledger = Ledger(server, repository.name, job.key.subject, forge_id)
        self.state = self.ledger.state
        self.reader = Reader(self.engine, job.key.subject, repository.name, forge_id)
        self.merger = Merger(self.reader, self._standing, self._has_open_command, self._look_at)

    def run(self) -> float | None:
        ledger, state = self.ledger, self.state
        # An earlier job may have died between its merge and the record of it.
        if (merge := do.owed_merge(state)) and (landed := self.merger.landed(merge)):
            ledger.tell(landed)
        self._read_news()
        retry = self._work()
        if self.reader.timers and ledger.due_at:
            ledger.due_at = min(ledger.due_at, *self.reader.timers)
            ledger.save()
        return min(filter(None, (retry, state.wake_at, ledger.due_at)), default=None)

    @property
    def _ruleset(self) -> Ruleset | None:
        loaded = self.engine.rules().loaded if self.has_rules else None
        return loaded if isinstance(loaded, Ruleset) else None

    def _standing(self) -> list[seen.Fact]:
        if (ruleset := self._ruleset) is None:
            return [seen.Paused(_NO_RULES)]
        with self.server.database.read() as connection:
            pause = queues.pause_of(connection, self.name)
        self.ledger.on_position = [each for each in ruleset.comparisons if each.attribute.name == "queue-position"]
        # A branch that lands needs a draft of its own, and checks on that very commit.
        reuse = not any(lands_branch(queue.method) for queue in ruleset.queues.values())
        digest, is_strict = self.engine.rules().digest, self.ledger.is_strict
        settings = settings_of(ruleset.settings, digest, must_be_up_to_date=is_strict, reuse_results=reuse)
        return [seen.Configured(settings), seen.Paused(pause)]

    def _read_news(self) -> None:
        """Only what the causes name, unless a timer is due, so a long queue makes no event cost more."""
        ledger, state, now, causes = self.ledger, self.state, self.server.clock(), self.job.causes
        is_due = ANYTHING in causes or any(at is not None and at <= now for at in (ledger.due_at, state.wake_at))
        facts = self._standing()
        if state.entries and (is_due or keys.BASE in causes):
            facts.append(self.reader.tip(state))
        for batch in state.batches if self._ruleset else ():
            if batch.attempt and (is_due or batch.attempt.id in causes):
                facts += self.reader.attempt(batch, state)
        ledger.due_at = None if is_due else ledger.due_at
        ledger.tell(facts, now)

    def _take_wishes(self) -> None:
        ledger, state = self.ledger, self.state
        with self.server.database.read() as connection:
            rows = queues.wishes(connection, self.name, ledger.base)
        wishes = [(storage.load_intent(row.wish), row.read_at) for row in rows]
        wanted = [wish for wish, _ in wishes if wish.kind == "wanted"]
        ledger.is_strict = wanted[-1].is_strict if wanted else ledger.is_strict
        # Nobody follows the base of an empty queue.
        ledger.tell([*self._standing(), *([self.reader.tip(state)] if wanted and not state.entries else [])])
        if self._ruleset and any(concerns_all(w, state) and at >= state.entries[w.number].read_at for w, at in wishes):
            self._read_all_pulls()
        for wish, read_at in wishes:
            ledger.tell(facts_in(wish, state), read_at)
        ledger.save(rows)

    def _read_all_pulls(self) -> None:
        began = self.server.clock()
        plans = filter(None, (self.reader.look(n, entry.pull.head) for n, entry in self.state.entries.items()))
        wishes = [
            plan.queueing.wish for plan in plans if plan.queueing and plan.situation.pull.base == self.ledger.base
        ]
        self.ledger.tell([fact for wish in wishes for fact in facts_in(wish, self.state)], began)

    def _work(self) -> float | None:
        """Gives the time at which to go on, if anything is left to do."""
        ledger = self.ledger
        for _ in range(_EFFECTS_PER_JOB):
            self._take_wishes()
            if (effect := next(iter(do.owed(self.state)), None)) is None:
                if ledger.stalled_at:
                    ledger.stalled_at = None
                    ledger.save()
                return None
            try:
                facts = self._perform(effect)
            except (Later, Overtaken, InvalidFile) as why:
                now = self.server.clock()
                ledger.stalled_at = ledger.stalled_at or now
                if now - ledger.stalled_at < MAX_STALL_SECONDS or isinstance(effect, do.Remove | do.Announce):
                    if now - ledger.stalled_at >= PUT_OFF.total_seconds() and not isinstance(
                        effect, do.Remove | do.Announce
                    ):
                        since = moment(datetime.fromtimestamp(ledger.stalled_at, UTC))
                        ending = f"The queue tries for {MAX_STALL_SECONDS // 60} minutes in all, and then takes it out"
                        ledger.tell(
                            [
                                seen.Stalled(
                                    effect.attempt, f"The queue has waited for the forge since {since}: {why}. {ending}"
                                )
                            ]
                        )
                    ledger.save()
                    return now + min(max((now - ledger.stalled_at) / 2, _RETRY_SECONDS[0]), _RETRY_SECONDS[1])
                facts = [seen.Refused(effect.attempt, f"it was tried for {MAX_STALL_SECONDS // 60} minutes: {why}")]
            if ledger.stalled_at and not isinstance(effect, do.Remove | do.Announce):
                facts.append(seen.Stalled(effect.attempt, None))
            ledger.stalled_at = None
            ledger.tell(facts)
            if isinstance(effect, do.Publish | do.Update):
                self._read_first_result(effect.attempt)
        ledger.save()
        return self.server.clock()

    def _read_first_result(self, attempt: str) -> None:
        """Its checks may have ended already, or the queue may wait for none."""
        self.ledger.save()
        for batch in [batch for batch in self.state.batches if batch.attempt and batch.attempt.id == attempt]:
            self.ledger.tell(self.reader.attempt(batch, self.state))

    def _perform(self, effect: do.Effect) -> list[seen.Fact]:
        assert not isinstance(effect, do.Announce), "saving passes those on"
        if isinstance(effect, do.Remove):
            return preparing.remove(effect, self.reader)
        if self._ruleset is None:
            raise Later(_NO_RULES)
        try:
            with self.reader.doubting_refusals():
                match effect:
                    case do.Compose():
                        return preparing.compose(effect, self.reader)
                    case do.Publish():
                        return preparing.publish(effect, self.reader)
                    case do.Update():
                        return preparing.update(effect, self.reader, self.state)
                    case do.Merge():
                        with self.engine.setup.merges.turn(self.ledger.base):
                            return self.merger.merge(effect, self.state)
        except NoRepository:
            raise
        except (Refused, NotFound) as refusal:
            landed = self.merger.landed(effect) if isinstance(effect, do.Merge) else []
            return landed or [seen.Refused(effect.attempt, str(refusal))]

    def _has_open_command(self, plan: Plan) -> bool:
        """It may be a `dequeue`, whose delivery is still on its way."""
        with self.server.database.read() as connection:
            commands = pulls.commands(connection, self.name, plan.situation.pull.number)
        return not all(commands.values()) or bool(undelivered_commands(self.repository, plan, commands))

    def _look_at(self, number: int) -> None:
        self.server.wake(Wake(keys.pull(self.name, number), self.server.clock()))
