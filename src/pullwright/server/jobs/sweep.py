"""Catching up on what no delivery told: the periodic sweep, and the comparison after a push to a base branch."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from pullwright.forge.bulk import ListedPull, Mergeability, MergeabilityRequest
from pullwright.language.attributes import Trigger
from pullwright.model.finding import InvalidFile
from pullwright.rules.markers import fingerprint
from pullwright.server.jobs import keys
from pullwright.server.jobs.base_sensitivity import sensitivity_from_json
from pullwright.server.jobs.rule_file import current_rules
from pullwright.server.webhooks.event_filter import EventFilter
from pullwright.store import jobs, pulls, repositories, tables
from pullwright.store.database import put
from pullwright.store.jobs import ANYTHING, Job, JobRequest, Priority
from pullwright.store.repositories import RepositoryRow

if TYPE_CHECKING:
    from pullwright.server.app import Server

_SAME_MOMENT = 2.0
"""A forge's times are whole seconds, so a change right after a listing can leave `updated_at` as it was."""
_OVERLAP = 60.0
_QUIET_FACTOR = 6
"""A repository without a rule file is swept this many times less often."""
_DAY = 86_400.0
_OLD_PER_SWEEP = 50
"""No listing shows teams, protection or resolved threads, so what has had no look for a day gets one."""
_RETRY_SECONDS = (2.0, 300.0)


def sweep(server: "Server", repository: RepositoryRow, job: Job) -> float:
    started = server.clock()
    rules = current_rules(server, repository, afresh=True)
    if rules is None:
        with server.database.write() as connection:
            repositories.change(connection, repository.name, swept_at=started)
        return started + server.sweep_seconds * _QUIET_FACTOR
    # With a broken rule file the last sweep's time stands, so that the next good one finds what has happened since.
    if not isinstance(rules.loaded, InvalidFile):
        event_filter = EventFilter.of(rules.loaded)
        sweeper = server.forges.engine(repository).forge.bulk()
        with server.database.read() as connection:
            was_open = [row.number for row in pulls.open_ones(connection, repository.name)]
        since = datetime.fromtimestamp(max(repository.swept_at - _OVERLAP, int(repository.first_seen)), UTC)
        found = [*sweeper.open_pulls(Trigger.CHECK in event_filter.changes), *sweeper.closed_since(since)]
        listing = _Listing(repository, rules.digest, {listed.number: listed for listed in found}, started)
        with server.database.write() as connection:
            jobs.enqueue(connection, listing.store(connection, was_open))
            if Trigger.BASE_PUSH in event_filter.changes:
                jobs.enqueue(connection, listing.moved_bases(connection))
            repositories.change(connection, repository.name, swept_at=started)
    return server.clock() + server.sweep_seconds


class _Listing:
    def __init__(self, repository: RepositoryRow, digest: str, found: dict[int, ListedPull], now: float) -> None:
        self.repository = repository
        self.name = repository.name
        self.digest = digest
        self.found = found
        self.now = now

    def _mark(self, listed: ListedPull) -> str:
        is_settled = listed.updated_at.timestamp() < self.now - _SAME_MOMENT
        return fingerprint(*listed._replace(base_tip=None)) if is_settled else ""

    def store(self, connection: sa.Connection, was_open: list[int]) -> list[JobRequest]:
        """Each mark is stored with the wake-up that it calls for, so the look comes after what the mark stands for."""
        known = {row.number: row for row in pulls.open_ones(connection, self.name)}
        # One that has never had a look has no mark, so it is woken until it has had one.
        marks = pulls.marks_of_closed(connection, self.name, [n for n, one in self.found.items() if not one.is_open])
        marks |= {number: row.mark for number, row in known.items()}
        changed = [listed for n, listed in sorted(self.found.items()) if (marks.get(n) or None) != self._mark(listed)]
        rows = [
            {"repository": self.name, "number": one.number, "mark": self._mark(one), "told_sha": one.head_sha}
            for one in changed
        ]
        put(connection, tables.pulls, *rows)
        wanted = dict.fromkeys(self._backlog(list(known.values())), Priority.BACKLOG)
        wanted |= {n: Priority.CATCH_UP for n, row in known.items() if sensitivity_from_json(row.watch).on_others}
        wanted |= {n: Priority.CATCH_UP for n in was_open if n in known and n not in self.found}
        for one in changed:
            is_news = one.updated_at.timestamp() >= int(self.repository.first_seen) or marks.get(one.number)
            wanted[one.number] = Priority.CATCH_UP if is_news else Priority.BACKLOG
        return [JobRequest(keys.pull(self.name, number), self.now, priority) for number, priority in wanted.items()]

    def _backlog(self, known: list[sa.Row[Any]]) -> Iterator[int]:
        yield from (row.number for row in known if row.digest != self.digest)
        old = sorted((row for row in known if row.looked_at < self.now - _DAY), key=lambda row: row.looked_at)
        yield from (row.number for row in old[:_OLD_PER_SWEEP])

    def moved_bases(self, connection: sa.Connection) -> list[JobRequest]:
        tips = repositories.tips(connection, self.name)
        moved = {one.base for one in self.found.values() if one.is_open and one.base_tip != tips.get(one.base)}
        return [JobRequest(keys.base(self.name, base), self.now, Priority.CATCH_UP) for base in moved]


def compare_with_base(server: "Server", repository: RepositoryRow, job: Job) -> float | None:
    """Wakes only the pull requests for which the push changes a verdict."""
    rules = current_rules(server, repository)
    name = repository.name
    base = job.key.subject
    if rules is None or isinstance(rules.loaded, InvalidFile):
        return None
    forge = server.forges.engine(repository).forge
    with server.database.read() as connection:
        tip = repositories.tips(connection, name).get(base)
    if ANYTHING in job.causes or tip is None:
        before = tip
        tip = forge.branch_tip(base)
        if tip is None:
            return None
        if tip != before:
            _note_push(server, name, base, tip)
    with server.database.read() as connection:
        rows = pulls.to_compare(connection, name, base)
    watches = {row.number: sensitivity_from_json(row.watch) for row in rows}
    asked = [
        MergeabilityRequest(row.number, row.head_sha, (w := watches[row.number]).needs_conflict, w.needs_behind)
        for row in rows
    ]

    def settle(batch: Sequence[MergeabilityRequest], standings: dict[int, Mergeability]) -> int:
        """Gives how many the forge is still working out."""
        done = [one.number for one in batch if not (one.conflict and standings.get(one.number, _GONE).conflict is None)]
        changed = [n for n in done if n not in standings or not watches[n].is_same(standings[n])]
        with server.database.write() as connection:
            pulls.compared(connection, name, done)
            jobs.enqueue(
                connection, (JobRequest(keys.pull(name, n), server.clock(), Priority.CATCH_UP) for n in changed)
            )
        return len(batch) - len(done)

    free = [one for one in asked if not one.conflict and not one.behind]
    settle(free, {one.number: Mergeability() for one in free})
    rest = iter([one for one in asked if one.conflict or one.behind])
    sweeper = forge.bulk()
    computing = 0
    # Asking is what starts GitHub computing, so the first pass asks about all. Later ones stop while it is behind.
    while batch := list(islice(rest, sweeper.batch)):
        left = settle(batch, sweeper.standings(tip, batch))
        computing += left
        if ANYTHING not in job.causes and left * 2 > len(batch):
            break
    if not computing:
        return None
    waited = server.clock() - rows[0].base_moved_at
    return server.clock() + min(max(waited, _RETRY_SECONDS[0]), _RETRY_SECONDS[1])


_GONE = Mergeability(conflict=False)


def _note_push(server: "Server", name: str, base: str, tip: str) -> None:
    now = server.clock()
    with server.database.write() as connection:
        repositories.set_tip(connection, name, base, tip)
        pulls.base_moved(connection, name, base, now)
        # A look that is under way may have read the old base, and has not yet said what it watches.
        jobs.enqueue(
            connection, (JobRequest(key, now, Priority.CATCH_UP) for key in jobs.started(connection, name, "pull"))
        )
