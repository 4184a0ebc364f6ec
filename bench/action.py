"""The time from the Action's start to its first request, against the Action of an earlier commit.

Each run is a job on a new runner: a fresh copy of the Action, and empty caches, pip's own included. Packages come from
the index that this machine is set up to use.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from bench.measuring import ROOT

BASELINE = "4530d25"
ROUNDS = 3
BEFORE = f"{BASELINE}, nothing cached"
COLD = "nothing cached"
RESTORED = "with its cache"
TARGETS = {COLD: 1 / 2, RESTORED: 1 / 6}
# actions/cache makes the same choice.
COMPRESSION = "--use-compress-program=zstd" if shutil.which("zstd") else "--gzip"


class Forge(BaseHTTPRequestHandler):
    """Notes when each request arrives, and refuses it, which ends the run."""

    def do_GET(self):
        self.server.arrivals.append(time.perf_counter())
        self.send_error(401)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Job:
    """One job on a new runner."""

    def __init__(self, folder, source, server):
        self.server = server
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        self.action = shutil.copytree(source, self.folder / "action")
        self.temp = self.folder / "temp"
        self.temp.mkdir()
        site = f"http://127.0.0.1:{server.server_port}"
        pull = {"number": 1, "html_url": f"{site}/acme/widgets/pull/1"}
        event = {"action": "opened", "pull_request": pull, "repository": {"html_url": f"{site}/acme/widgets"}}
        (self.folder / "event.json").write_text(json.dumps(event))
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PULLWRIGHT_", "PYTHON", "GITHUB_", "GITEA_", "FORGEJO_"))
        }
        self.variables = inherited | {
            "PULLWRIGHT_TOKEN": "token",
            "PULLWRIGHT_DATA_DIR": str(self.folder / "data"),
            "GITHUB_SERVER_URL": site,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_OUTPUT": str(self.folder / "outputs"),
            "RUNNER_TEMP": str(self.temp),
            "RUNNER_TOOL_CACHE": str(self.folder / "tools"),
            "PIP_CACHE_DIR": str(self.folder / "pip"),
        }

    def step(self, *command, check=True):
        return subprocess.run(command, cwd=self.folder, env=self.variables, capture_output=True, text=True, check=check)

    def save_cache(self, archive):
        self.step("bash", self.action / "action/install", "stage")
        self.step("tar", COMPRESSION, "-cf", archive, "-C", self.temp, ".")

    def seconds_to_first_request(self, archive=None):
        self.server.arrivals = []
        started = time.perf_counter()
        if (self.action / "action/install").exists():
            self.step("bash", self.action / "action/install", "plan")
        if archive:
            self.step("tar", COMPRESSION, "-xf", archive, "-C", self.temp)
        done = self.step("bash", self.action / "action/run", check=False)
        if not self.server.arrivals:
            sys.exit(f"The Action sent no request:\n{done.stdout}{done.stderr}")
        shutil.rmtree(self.folder)
        return self.server.arrivals[0] - started


def export_baseline(path):
    done = subprocess.run(["git", "archive", BASELINE], cwd=ROOT, capture_output=True)
    if done.returncode:
        print(f"SKIPPED: this clone does not have commit {BASELINE}.")
        sys.exit()
    path.mkdir()
    subprocess.run(["tar", "-x", "-C", path], input=done.stdout, check=True)
    return path


def export_current(path):
    """Copies what the Action uses of the work tree, without the byte code that a runner would not have."""
    for name in ("action", "src"):
        shutil.copytree(ROOT / name, path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("constraints.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, path)
    return path


def measure(folder, server):
    baseline = export_baseline(folder / "baseline")
    current = export_current(folder / "current")
    archive = folder / "cache.tar"
    Job(folder, current, server).save_cache(archive)
    print(f"The cache is an archive of {archive.stat().st_size / 1e6:.1f} MB. Best of {ROUNDS}, taking turns:")
    cases = {BEFORE: (baseline, None), COLD: (current, None), RESTORED: (current, archive)}
    times = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, (source, cache) in cases.items():
            times[name].append(Job(folder, source, server).seconds_to_first_request(cache))
    return times


def main():
    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Forge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        times = measure(Path(folder), server)
        server.shutdown()
    missed = False
    for name, seconds in times.items():
        line = f"  {name:24} {min(seconds):6.2f} s (slowest {max(seconds):5.2f})"
        if name in TARGETS:
            ratio = min(seconds) / min(times[BEFORE])
            is_met = ratio <= TARGETS[name]
            missed |= not is_met
            line += f"  {ratio:.3f} of {BASELINE}, target {TARGETS[name]:.3f}: {'met' if is_met else 'MISSED'}"
        print(line)
    sys.exit(missed)


if __name__ == "__main__":
    main()
