"""Keeps what cannot change while a pull request's head and base stay the same, such as its files and its commits."""

import threading
from collections.abc import Hashable, Sized
from typing import Any

from cachetools import TTLCache

MAX_CACHED_ITEMS = 100_000
"""Files and commits that a process keeps from its earlier reads of pull requests."""
MAX_CACHED_SECONDS = 3600
"""Seconds for which it keeps them. A commit can gain a verified signature or a linked account without a push."""


def _size(value: object) -> int:
    return 1 + len(value) if isinstance(value, Sized) else 1


_values: TTLCache[Hashable, Any] = TTLCache(MAX_CACHED_ITEMS, MAX_CACHED_SECONDS, getsizeof=_size)
_lock = threading.Lock()


def cached(key: Hashable) -> Any:
    """Returns the value that was kept under a key, or None. A `final` read must not use this."""
    with _lock:
        return _values.get(key)


def keep(key: Hashable, value: object) -> None:
    """Keeps a value. The key must name the forge, the repository's id, and all that the value depends on."""
    if _size(value) <= MAX_CACHED_ITEMS:
        with _lock:
            _values[key] = value
