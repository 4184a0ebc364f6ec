"""Keeps what cannot change while a pull request's head and base stay the same, such as its files and its commits."""

import hashlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Hashable, Sized
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachetools import TTLCache

from pullwright.git.clone import data_directory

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


MAX_CACHED_HOURS = 24
"""Hours for which a pull request's list of files is kept under the data directory."""


def load(key: tuple[object, ...], version: object, seconds: float = MAX_CACHED_HOURS * 3600) -> Any:
    """Returns the value that was saved under a key, or None if it is of another version or older than `seconds`."""
    path = _path_of(key)
    with suppress(OSError, ValueError, TypeError):
        if time.time() - path.stat().st_mtime < seconds:
            saved_version, value = json.loads(path.read_bytes())
            return value if saved_version == version else None
    return None


def save(key: tuple[object, ...], version: object, value: object) -> None:
    """Saves a value in place of the key's last one. `version` is all that it depends on. Both have to be JSON."""
    path = _path_of(key)
    # The cache only saves requests, so a full or read-only disk is no failure.
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            json.dump([version, value], file)
        Path(file.name).replace(path)
        _prune(path.parent)


def _path_of(key: tuple[object, ...]) -> Path:
    return data_directory() / "pulls" / hashlib.sha256(json.dumps(key).encode()).hexdigest()


def _prune(directory: Path) -> None:
    """Deletes the values that are too old to be used, once an hour at most."""
    stamp = directory / "pruned"
    now = time.time()
    if stamp.exists() and now - stamp.stat().st_mtime < 3600:
        return
    stamp.touch()
    for entry in os.scandir(directory):
        if now - entry.stat().st_mtime > MAX_CACHED_HOURS * 3600:
            Path(entry.path).unlink()
