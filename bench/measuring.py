"""Times whole processes, and builds the inputs that several benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
VLLM_RULES = SHARED / "vllm/rules/2026-03-20-b4c1aef21.yml"
CACHE = ROOT / ".tools/bench"
PULLWRIGHT = Path(sys.executable).with_name("pullwright")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process."""


def once(command, cwd=None):
    # Users run with bytecode cached.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, cwd=cwd, env=variables)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {process.returncode}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def best_of(rounds, commands, cwd=None):
    """The commands take turns, so that a busy moment of the machine falls on all of them."""
    runs = [{name: once(command, cwd) for name, command in commands.items()} for _ in range(rounds)]
    return {name: min(run[name] for run in runs) for name in commands}


def require_shared():
    if not SHARED.is_dir():
        print(f"SKIPPED: the shared material is not at {SHARED}.")
        sys.exit()


def cached(name, build):
    """A directory that `build(path)` makes once."""
    path, draft = CACHE / name, CACHE / f"{name}.{os.getpid()}"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        build(draft)
        draft.rename(path)
    return path


def vllm():
    require_shared()
    return cached("vllm", lambda path: subprocess.run([sys.executable, SHARED / "vllm/make-repo", path], check=True))
