"""What the installer does for each step of the Action."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import installation
import machine_cache
from packages import InstallError

# GitHub lets only events such as these write to the default branch's cache. See "Cache access for low-trust workflow
# triggers" in its dependency caching reference.
EVENTS_THAT_SAVE = ("push", "schedule", "workflow_dispatch", "repository_dispatch")


def main(arguments: list[str]) -> int:
    try:
        match arguments:
            case ["plan"]:
                plan()
            case ["stage"]:
                stage()
            case ["ensure", scratch]:
                found = ensure(installation.current_key(), Path(scratch))
                Path(scratch, "paths").write_bytes(os.fsencode(f"{sys.executable}\n{found}\n"))
            case _:
                raise InstallError("Usage: action/install plan | stage | ensure DIRECTORY")
    except InstallError as error:
        print(f"::error::{error}")
        return 2
    except OSError as error:
        print(f"::error::Pullwright could not be installed: {error}. Check the runner's disk and its permissions.")
        return 2
    return 0


def plan() -> None:
    """Writes the step's outputs: whether actions/cache is to restore and to save, and its key and path."""
    key = installation.current_key()
    path = _restored_path(key)
    restore = _may_cache() and path is not None and not machine_cache.has(key)
    save = restore and os.environ.get("GITHUB_EVENT_NAME") in EVENTS_THAT_SAVE
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"key={key}\npath={path or ''}\nrestore={str(restore).lower()}\nsave={str(save).lower()}\n")


def stage() -> None:
    """Installs, and puts a copy where actions/cache saves it from."""
    key = installation.current_key()
    path = _restored_path(key)
    if path is None:
        raise InstallError("RUNNER_TEMP is not set. Only a runner has a cache to save to.")
    shutil.rmtree(path, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        shutil.copytree(ensure(key, Path(scratch)), path)


def ensure(key: str, scratch: Path) -> Path:
    """Returns an intact installation: the one restored for this job, the machine's, or a new one under `scratch`."""
    if _may_cache():
        restored = _restored_path(key)
        if restored and restored.exists():
            if machine_cache.is_private(restored) and installation.is_intact(restored, key):
                return restored
            print(f"The restored cache is damaged, and is not used. If this repeats, delete the cache {key}.")
        try:
            return machine_cache.ensure(key)
        except OSError as error:
            print(f"Pullwright is installed for this job only, since the machine's cache cannot be used: {error}")
    installation.build(scratch / key, key)
    return scratch / key


def _restored_path(key: str) -> Path | None:
    """Returns where actions/cache unpacks. It is the job's own, so one repository's cache never reaches another's."""
    temporary = os.environ.get("RUNNER_TEMP")
    return Path(temporary, key).absolute() if temporary else None


def _may_cache() -> bool:
    choice = os.environ.get("PULLWRIGHT_CACHE") or "auto"
    if choice not in ("auto", "true", "false"):
        raise InstallError(f"The input `cache` is {choice!r}. Set it to `auto`, `true` or `false`.")
    if choice == "auto":
        # These runners may share their caches between all jobs, those of a fork's pull request included.
        return not (os.environ.get("GITEA_ACTIONS") or os.environ.get("FORGEJO_ACTIONS"))
    return choice == "true"
