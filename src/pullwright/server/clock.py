"""The server's time, on a machine whose clock may be fast or be turned back."""

import logging
import math
import threading
from collections.abc import Callable
from email.utils import parsedate_to_datetime

from pullwright.queue.timing import MAX_CLOCK_SKEW
from pullwright.server.logs import log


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
