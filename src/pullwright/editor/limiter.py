"""Runs the editor's work in a few threads of its own, so that it holds up neither the event loop nor webhooks."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from anyio import CapacityLimiter, Semaphore, to_thread
from starlette.exceptions import HTTPException

MAX_WAITING = 32
"""Requests of the editor that wait for their turn."""
T = TypeVar("T")


class RequestLimiter:
    """Limits how many of the editor's requests run at once, and answers 503 if too many are waiting."""

    def __init__(self, threads: int) -> None:
        self._free = Semaphore(threads)
        self._threads = CapacityLimiter(threads)
        self._latest: dict[Hashable, object] = {}
        self._waiting = 0

    async def run(self, work: Callable[[], T]) -> T:
        await self._wait()
        try:
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            self._free.release()

    async def run_latest(self, client: Hashable, work: Callable[[], T]) -> T | None:
        """Like `run`, but skips the work and returns None if the same client sends another request before it starts."""
        self._latest[client] = work
        try:
            return await self.run(lambda: work() if self._latest.get(client) is work else None)
        finally:
            if self._latest.get(client) is work:
                del self._latest[client]

    async def _wait(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise HTTPException(503, "Too many people are using the editor right now. Try again in a moment.")
        self._waiting += 1
        try:
            await self._free.acquire()
        finally:
            self._waiting -= 1
