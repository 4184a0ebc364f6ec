"""Keeps what costs requests and cannot change while a pull request's head and base stay, such as its files.

Each value is a file under the data directory, so that a later `run` finds it too. The read before a merge uses none
that it would have to trust.
"""

import hashlib
import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pullwright.git.clone import data_directory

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
