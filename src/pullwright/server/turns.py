"""Whose turn it is: people's events before sweeps, and each repository in turn, as far as the budgets allow."""

import itertools
from collections import Counter
from typing import TYPE_CHECKING

from pullwright.store import repositories, wakes
from pullwright.store.wakes import Key, Priority

if TYPE_CHECKING:
    from pullwright.server.server import Server


class Turns:
    def __init__(self, server: "Server") -> None:
        self.server = server
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    def next(self, places: int) -> list[Key]:
        """The keys to start now, where `places` jobs may run at once."""
        server, now = self.server, self.server.clock()
        if not server.credentials.is_complete:
            return []
        with server.database.read() as connection:
            claimed = wakes.claimed(connection)
            due = wakes.due(connection, now) if len(claimed) < places else {}
            if not due:
                return []
            installations = repositories.installations(connection)
            server.link.share_out(installations)
            busy = Counter(row.repository for row in claimed)
            free = places - len(claimed)
            # Sweeps leave half the places to events, and one repository leaves a quarter to the others.
            free_for_sweeps = places // 2 - sum(row.priority != Priority.EVENT for row in claimed)
            names = [n for n in due if server.link.budget(installations.get(n)).allows(n, due[n])]
            chosen: list[Key] = []
            for name in sorted(names, key=lambda n: (due[n], busy[n], self._last_turn.get(n, 0))):
                is_event = due[name] is Priority.EVENT
                most = min(max(1, free // len(names)), free - len(chosen), places * 3 // 4 - busy[name])
                most = most if is_event else min(most, free_for_sweeps, max(1, places // 4) - busy[name])
                if most > 0:
                    keys = wakes.next_of(connection, name, due[name], now, most)
                    chosen, self._last_turn[name] = chosen + keys, next(self._turns)
                    free_for_sweeps -= 0 if is_event else len(keys)
        return chosen
