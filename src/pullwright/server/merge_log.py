"""The server's record of the merges that it has asked for, and the lock under which it asks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pullwright.model.forge_errors import StaleHead
from pullwright.model.history import SentMerge
from pullwright.server.jobs.current import current_job
from pullwright.store import merges, pulls
from pullwright.store.database import Database

_LOCK_SECONDS = 10.0
_POLL_SECONDS = 0.05


class StoredMerges:
    """One repository's `engine.merger.MergeLog`. It holds across nodes and restarts."""

    def __init__(self, database: Database, repository: str) -> None:
        self.database = database
        self.repository = repository

    @contextmanager
    def lock(self, base: str) -> Iterator[None]:
        holder = current_job().holder
        deadline = time.monotonic() + _LOCK_SECONDS
        while not self._take_lock(base, holder):
            if time.monotonic() > deadline:
                raise StaleHead(f"other merges into {base} are still under way")
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            with self.database.write() as connection:
                merges.release_lock(connection, holder)

    def _take_lock(self, base: str, holder: str) -> bool:
        with self.database.write() as connection:
            return merges.take_lock(connection, self.repository, base, holder)

    def sent(self, number: int) -> SentMerge | None:
        with self.database.read() as connection:
            row = pulls.find(connection, self.repository, number)
        stored = row and row.sent_merge
        return SentMerge(head_sha=stored[0], base=stored[1], at=stored[2]) if stored else None

    def record(self, number: int, merge: SentMerge | None) -> None:
        with self.database.write() as connection:
            pulls.save(connection, self.repository, number, sent_merge=merge and [merge.head_sha, merge.base, merge.at])
