"""Between a look at a pull request and the queue's tables: what the look is told, and what it leaves for the queue."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from pullwright.forge.deliveries import Delivery
from pullwright.language.attributes import Change
from pullwright.language.conditions import Condition, Group, parse_comparison
from pullwright.model.pull import Need, Pull
from pullwright.model.wording import moment
from pullwright.queue import storage
from pullwright.queue.state import Batch, State
from pullwright.queue.warnings import warnings_of
from pullwright.rules.plan import Plan
from pullwright.rules.queueing.view import Freeze, Notice, QueueView, Request, RunningBuild
from pullwright.server import keys
from pullwright.store import effects, pulls, queues, wakes
from pullwright.store.repositories import Repository
from pullwright.store.wakes import Job, Priority, Wake

if TYPE_CHECKING:
    from pullwright.server.server import Server


class StoredQueues:
    """One repository's, for its engine."""

    def __init__(self, server: "Server", repository: str) -> None:
        self.server, self.repository = server, repository

    def parts_needed(self, number: int) -> Need:
        with self.server.database.read() as connection:
            row = queues.pull(connection, self.repository, number)
        return Need.HISTORY if row and row.command == "queue" else Need.NOTHING

    def view(self, pull: Pull, read_at: float) -> QueueView:
        if self.server.settings.shadow:
            return QueueView()
        now = self.server.clock()
        with self.server.database.read() as connection:
            freezes = queues.freezes_of(connection, self.repository, now)
            row = queues.pull(connection, self.repository, pull.number)
            queue = queues.find(connection, self.repository, row.base) if row and row.base else None
            paused = queues.pause_of(connection, self.repository) if row else None
            with_head = (
                pulls.open_with_head(connection, self.repository, pull.head_sha) if pull.same_head is None else []
            )
        active = tuple(_freeze(each) for each in freezes if each.is_active(now))
        view = QueueView("served", read_at, freezes=active, may_share_head=bool(set(with_head) - {pull.number}))
        if row is None:
            return view
        state = storage.load(queue.state) if queue else State()
        batch, sent = (
            state.batch_of(pull.number),
            row.scopes if row.scopes and row.scopes["head"] == pull.head_sha else {},
        )
        return replace(
            view,
            facts=_attributes(state, pull.number) | ({"scope": tuple(sent["scopes"])} if sent else {}),
            has_all_scopes=bool(sent.get("all")),
            request=Request(row.command, row.queue, row.comment or "", row.head, row.covers) if row.command else None,
            request_number=row.request or 0,
            is_tested_in_place=bool(batch and batch.attempt and not batch.attempt.branch and not batch.is_passed),
            notice=Notice.from_json(row.notice) if row.notice else None,
            untold=row.untold,
            paused=paused,
            build=_build_of(batch),
            warnings=tuple(warnings_of(state).get(pull.number, ())),
        )

    def ask(self, number: int, request: Request) -> bool:
        """False for a command that is stored already, or that a later one has overtaken."""
        with self.server.database.write() as connection:
            if request.command == "resume":
                return self._resume(connection, number)
            row = queues.pull(connection, self.repository, number)
            (kind, _, comment), before = request.comment.partition(" "), ((row and row.comment) or "").partition(" ")
            if kind == before[0] and int(comment) <= int(before[2]):
                return False
            assert request.link
            request = request._replace(head=pulls.head_before(connection, self.repository, number, request.link))
            queues.ask(connection, self.repository, number, self.server.clock(), **request._asdict())
        return True

    def _resume(self, connection: sa.Connection, number: int) -> bool:
        now = self.server.clock()
        if was_held := queues.end_hold_for_lost_state(connection, self.repository, now):
            wakes.wake(connection, [Wake(keys.freezes(self.repository), now)])
            what = "let merges go on after a lost record of the queue"
            effects.record(
                connection,
                effects.Entry(now, self.repository, number, "Merge queue", "queue", what, "a command", "done"),
            )
        return was_held


def _build_of(batch: Batch | None) -> RunningBuild | None:
    attempt = batch and batch.attempt
    if not (attempt and attempt.stage == "checking" and attempt.waiting_since) or attempt.passed_in:
        return None
    return RunningBuild(
        attempt.draft, _moment(attempt.waiting_since), _moment(attempt.deadline) if attempt.deadline else None
    )


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _attributes(state: State, number: int) -> dict[str, Any]:
    if (entry := state.entries.get(number)) is None:
        left = state.departure(number)
        return {"queue-dequeue-reason": left.reason} if left else {}
    batch = state.batch_of(number)
    started = batch and ((batch.attempt and batch.attempt.started_at) or entry.queued_at)
    return {
        "queue-name": entry.pull.queue,
        "queue-position": state.positions()[number],
        "queued-at": _moment(entry.queued_at),
        "queue-merge-started-at": _moment(started) if started else None,
    }


def _freeze(freeze: queues.Freeze) -> Freeze:
    covered, spared = (
        tuple(Condition(text, parse_comparison(text)) for text in texts)
        for texts in (freeze.conditions, freeze.exclude)
    )
    covers = Group("and", (*covered, Group("not", (Group("and", spared),))) if spared else covered)
    until = moment(_moment(freeze.ends_at)) if freeze.ends_at else None
    return Freeze(freeze.reason, covers, until, _moment(freeze.starts_at), bool(freeze.is_for_lost_state))


def pass_on(server: "Server", connection: sa.Connection, repository: Repository, plan: Plan) -> None:
    """After a look. A pull request that has nothing to do with the queue leaves no trace."""
    if plan.queueing is None:
        return
    name, pull, view, wish = repository.name, plan.situation.pull, plan.situation.queue, plan.queueing.wish
    row = queues.pull(connection, name, pull.number)
    if view.untold is not None:
        queues.note_told(connection, name, pull.number, view.untold)
    if plan.queueing.lapsed:
        queues.change_request(connection, name, pull.number, view.request_number, command=None)
    elif view.request and plan.queueing.covers not in (None, view.request.covers):
        covered = {"head": pull.head_sha, "covers": plan.queueing.covers}
        queues.change_request(connection, name, pull.number, view.request_number, **covered)
    if row is None and wish.kind != "wanted":
        return
    told = {pull.base: wish}
    if row and row.base not in (None, pull.base):
        told[row.base] = replace(wish, kind="withdrawn", detail="its base branch was changed")
    queues.save_pull(connection, name, pull.number, base=pull.base)
    for base, each in told.items():
        queues.put_wish(connection, name, base, pull.number, storage.dump_intent(each), view.read_at)
        wakes.wake(connection, [Wake(keys.queue(name, base), server.clock(), cause=keys.WISH)])


def wakes_for(
    server: "Server", connection: sa.Connection, repository: Repository, delivery: Delivery
) -> Iterator[Wake]:
    hint, name, now = delivery.hint, repository.name, server.clock()
    if hint.is_idle or server.settings.shadow:
        return
    if delivery.change in (Change.LABEL, Change.EDIT) and queues.freezes_of(connection, name, now):
        # A freeze has conditions of its own, which the rule file does not show.
        yield from (Wake(keys.pull(name, number), now) for number in hint.numbers)
    if not (repository.interest or {}).get("access") or (delivery.check and delivery.check.is_ours):
        return
    for base, watched in queues.busy(connection, name).items():
        if hint.base == base:
            yield Wake(keys.queue(name, base), now, cause=keys.BASE)
        elif delivery.change is Change.CHECK and hint.head_sha in watched:
            yield Wake(keys.queue(name, base), now, cause=watched[hint.head_sha])
        elif delivery.change is Change.STATE and hint.numbers and f"#{hint.numbers[0]}" in watched:
            yield Wake(keys.queue(name, base), now, cause=watched[f"#{hint.numbers[0]}"])


def is_running_draft(connection: sa.Connection, repository: str, number: int) -> bool:
    """The queue reads it itself, and no rule runs on it, so it needs no look."""
    return any(f"#{number}" in watched for watched in queues.busy(connection, repository).values())


def follow_freezes(server: "Server", repository: Repository, job: Job) -> float | None:
    name, now = repository.name, server.clock()
    with server.database.write() as connection:
        numbers = [row.number for row in pulls.open_ones(connection, name)]
        wakes.wake(connection, (Wake(keys.pull(name, number), now, Priority.CATCH_UP) for number in numbers))
        freezes = queues.freezes_of(connection, name, now)
    return min((at for each in freezes for at in (each.starts_at, each.ends_at) if at and at > now), default=None)
