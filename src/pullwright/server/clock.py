"""The server's time, on a machine whose clock may be fast or be turned back."""

import logging
import math
import threading
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from pullwright.queue.timing import MAX_CLOCK_SKEW
from pullwright.server.jobs import keys
from pullwright.server.logs import log
from pullwright.store import clock, jobs, repositories
from pullwright.store.database import remember, remembered
from pullwright.store.jobs import JobRequest, Priority

if TYPE_CHECKING:
    from pullwright.server.app import Server

_LATEST = "latest time"


class Clock:
    """The machine's time, less what it is ahead of the forge. A fast clock would end waits and ages early."""

    def __init__(self, machine: Callable[[], float]) -> None:
        self._machine = machine
        self._lead = 0.0
        self._last_reading = -math.inf
        self._lock = threading.Lock()

    def __call__(self) -> float:
        with self._lock:
            return self._read() - self._lead

    def _read(self) -> float:
        reading = self._machine()
        if (turned_back := self._last_reading - reading) > MAX_CLOCK_SKEW:
            self._lead = max(0.0, self._lead - turned_back)
        self._last_reading = reading
        return reading

    def compare_with(self, date_header: str) -> None:
        try:
            forge_time = parsedate_to_datetime(date_header).timestamp()
        except ValueError:
            return
        with self._lock:
            lead = max(0.0, self._read() - forge_time)
            if abs(lead - self._lead) <= MAX_CLOCK_SKEW:
                return
            self._lead = lead if lead > MAX_CLOCK_SKEW else 0.0
        if self._lead:
            log("The clock is ahead of the forge's, so the forge's is used.", logging.WARNING, seconds=round(lead))


class ClockWatch:
    """Corrects the stored times that lie in the future once the clock has gone back.

    Each node compares its clock only with itself, and at its start with the last time that any node noted.
    """

    def __init__(self, server: "Server") -> None:
        self.server = server
        self._noted: float | None = None

    def check(self) -> None:
        server = self.server
        now = self.server.clock()
        if self._noted is not None and abs(now - self._noted) < MAX_CLOCK_SKEW / 2:
            return
        with server.database.write() as connection:
            latest = self._noted or remembered(connection, _LATEST) or now
            remember(connection, _LATEST, now)
            if has_gone_back := latest - now >= MAX_CLOCK_SKEW / 2:
                clock.turn_back(connection, now)
                wanted = (keys.freezes(name) for name in repositories.active(connection))
                jobs.enqueue(connection, (JobRequest(key, now, Priority.CATCH_UP) for key in wanted))
        self._noted = now
        if has_gone_back:
            server.forges.budgets.clear()
            server.pausing.clear()
            log(
                "The clock has gone back, so stored times were corrected.", logging.WARNING, seconds=round(latest - now)
            )
