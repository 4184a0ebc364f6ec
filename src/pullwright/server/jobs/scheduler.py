"""Whose turn it is: people's events before sweeps, and each repository in turn, as far as the budgets allow."""

import itertools
from collections import Counter
from typing import TYPE_CHECKING

from pullwright.server.forge_pool import ForgePool
from pullwright.store import jobs, repositories
from pullwright.store.jobs import JobKey, Priority

if TYPE_CHECKING:
    from pullwright.server.app import Server


class Scheduler:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    def next(self, places: int) -> list[JobKey]:
        """The keys to start now, where `places` jobs may run at once."""
        server = self.server
        now = self.server.clock()
        if not server.credentials.is_complete:
            return []
        server.clock_watch.check()
        with server.database.read() as connection:
            claimed = jobs.claimed(connection)
            due = jobs.due(connection, now) if len(claimed) < places else {}
            if not due:
                return []
            installations = repositories.installations(connection)
            server.forges.share_out(installations)
            seats = _WorkerSlots(server.forges, installations, places)
            for name, priority in claimed:
                seats.take(name, priority, 1)
            names = [name for name in due if seats.room(name, due[name])]
            share = max(1, (places - len(claimed)) // max(1, len(names)))
            chosen: list[JobKey] = []
            for name in sorted(names, key=lambda n: (due[n], seats.of_repository[n], self._last_turn.get(n, 0))):
                if most := min(share, seats.room(name, due[name])):
                    keys = jobs.next_of(connection, name, due[name], now, most)
                    seats.take(name, due[name], len(keys))
                    chosen = chosen + keys
                    self._last_turn[name] = next(self._turns)
        return chosen


class _WorkerSlots:
    """Who holds the places. Sweeps leave half of them to events, and a repository leaves a quarter to the others."""

    def __init__(self, link: ForgePool, installations: dict[str, int | None], places: int) -> None:
        self.link = link
        self.installations = installations
        self.places = places
        self.of_repository: Counter[str] = Counter()
        self.of_installation: Counter[int | None] = Counter()
        self.of_all = self.of_sweeps = 0

    def take(self, repository: str, priority: Priority, count: int) -> None:
        self.of_repository[repository] += count
        self.of_installation[self.installations.get(repository)] += count
        self.of_all += count
        self.of_sweeps += 0 if priority is Priority.EVENT else count

    def room(self, repository: str, priority: Priority) -> int:
        installation = self.installations.get(repository)
        held = self.of_repository[repository]
        limits = [self.places - self.of_all, self.places * 3 // 4 - held]
        if priority is not Priority.EVENT:
            limits += [self.places // 2 - self.of_sweeps, max(1, self.places // 4) - held]
        if min(limits) <= 0:
            return 0
        return min(
            *limits, self.link.budget(installation).room(repository, priority, self.of_installation[installation])
        )
