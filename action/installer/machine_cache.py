"""The installations that stay on a machine between jobs, one directory for each key."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import installation

MAX_UNUSED_DAYS = 7
"""Days after its last use at which an installation is removed. No job runs for so long."""


def has(key: str) -> bool:
    try:
        return is_private(_directory()) and installation.is_intact(_directory() / key, key)
    except OSError:
        return False


def ensure(key: str) -> Path:
    """Returns the installation for a key, and makes it if it is missing or damaged."""
    directory = _directory()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not is_private(directory):
        raise PermissionError(f"another user can write to {directory}")
    path = directory / key
    if not installation.is_intact(path, key):
        with _lock(directory):
            # Another job may have made it while this one waited.
            if not installation.is_intact(path, key):
                _remove_unused(directory)
                _replace(path, key)
    os.utime(path)
    return path


def is_private(path: Path) -> bool:
    """Returns whether a directory is this user's, and no other user can write to it."""
    status = path.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _directory() -> Path:
    base = os.environ.get("RUNNER_TOOL_CACHE") or os.environ.get("XDG_CACHE_HOME")
    try:
        return Path(base or Path.home() / ".cache", "pullwright-action").absolute()
    except RuntimeError:
        raise FileNotFoundError("this user has no home directory") from None


@contextmanager
def _lock(directory: Path) -> Iterator[None]:
    with (directory / "lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _replace(path: Path, key: str) -> None:
    """Builds under another name, so that no job sees half an installation."""
    draft = path.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        installation.build(draft / key, key)
        if os.path.lexists(path):
            path.rename(draft / "damaged")
        (draft / key).rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _remove_unused(directory: Path) -> None:
    for path in directory.glob(f"{installation.KEY_PREFIX}*"):
        if time.time() - path.lstat().st_mtime > MAX_UNUSED_DAYS * 86_400:
            shutil.rmtree(path, ignore_errors=True)
