"""The server's figures, against the test forges over real HTTP: python -m bench.server [PART...]

The stand-in for GitHub runs in this process, so it competes with the server for the processors.
"""

import contextlib
import gc
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench import server_speed
from bench.measuring import VLLM_RULES, require_shared
from bench.server_speed import gitea, stand_in
from tests.engine.bot import repo_with
from tests.forges.github import bulk
from tests.forges.github.quota import Quota
from tests.server import busy, faults
from tests.server.harness import Node, Stepped, as_app
from tests.server.postgresql import PostgreSQL
from tests.support import rule

ROUNDS = 50


def day(folder):
    """Counts requests and measures no time, so the server runs in this process, on a simulated clock."""
    with stand_in(folder) as github:
        repo, _ = busy.vllm_repo(github, VLLM_RULES.read_text(), 3_000)
        os.environ.update(as_app(github), PULLWRIGHT_DATA_DIR=str(folder / "data"), PULLWRIGHT_WRITES_PER_HOUR="0")
        with contextlib.closing(Stepped(github)) as server:
            server.settle().advance(601).advance(3601)
            for budget in server.server.forges.budgets.values():
                budget.writes_per_hour = 480  # as on github.com, once the 3,000 have been taken on
            quota = github.hub.quota = Quota()
            github.traffic.reset()
            counts = busy.live(server, repo, 24, each_hour=partial(_progress, quota))
            server.advance(600)
        requests, writes = len(github.traffic.requests), len(github.traffic.writes)
        owed = sum(
            "Summary" not in [r.name for r in repo.model.check_runs_of(p.head_oid)] for p in repo.model.open_pulls()
        )
    print(f"Busy day, 3,000 open, {counts}: {requests:,} requests, {writes:,} of them writes, {quota.refusals} refused")
    peaks = quota.peaks
    print(f"  busiest hour: {peaks['graphql']:,} of 5,000 GraphQL points, {peaks['core']:,} of 5,000 REST requests,")
    print(f"  {peaks['writes']} of 500 writes; {owed} pull requests still without a Summary at the end")
    return not quota.refusals and not owed


def _progress(quota, hour):
    print(f"  hour {hour}: peaks so far {dict(quota.peaks)}, {quota.refusals} refused", file=sys.stderr, flush=True)


def _rounds(forge, folder, database):
    with forge as opened:
        calm, stormy = faults.run_rounds(opened, folder, ROUNDS, database)
    differing = [number for number in calm if calm[number] != stormy.get(number)]
    print(f"{ROUNDS} fault rounds, {folder.name}: {len(differing)} of {len(calm)} pull requests end differently")
    for number in differing:
        print(f"  #{number}\n    undisturbed: {calm[number]}\n    disturbed:   {stormy.get(number)}")
    return not differing


def faults_sqlite(folder):
    return _rounds(stand_in(folder), folder, dict)


def faults_postgresql(folder):
    with contextlib.closing(PostgreSQL()) as postgresql:
        return _rounds(stand_in(folder), folder, postgresql.new_database)


def faults_gitea(folder):
    return _rounds(gitea(), folder, dict)


def takeover(folder):
    with stand_in(folder) as github, contextlib.ExitStack() as stack:
        repo = repo_with(github, rule("seen", [], label={"add": ["seen"]}))
        settings = as_app(github) | stack.enter_context(contextlib.closing(PostgreSQL())).new_database()
        first, second = (stack.enter_context(contextlib.closing(Node(folder / n, settings))).start() for n in "ab")
        first.listen_to(repo).settle(github)
        # With every read held at the forge, both nodes have jobs under way.
        github.traffic.delay(60, "graphql")
        sent = len(github.traffic.requests)
        pulls = bulk.open_many(repo, [[f"{number}.txt"] for number in range(12)])
        first.wait_for(lambda: len(github.traffic.requests) > sent and first.metrics()['work{state="waiting"}'] == 0)
        time.sleep(1)
        first.kill()
        killed = time.monotonic()
        github.traffic.reset()
        second.wait_for(lambda: all(pull.labels for pull in pulls))
        seconds, taken = time.monotonic() - killed, sum(line.get("jobs", 0) for line in second.logs)
    print(f"Takeover: {taken} jobs of the killed node were done {seconds:.1f} s after the kill (target: 15 s)")
    return taken and seconds < 15


PARTS = {
    "latency": server_speed.latency,
    "latency-gitea": server_speed.latency_on_gitea,
    "load": server_speed.load,
    "history": server_speed.history,
    "takeover": takeover,
    "faults-sqlite": faults_sqlite,
    "faults-postgresql": faults_postgresql,
    "faults-gitea": faults_gitea,
    "day": day,
}


def main(names=()):
    """Exits with 1 if a target is missed."""
    require_shared()
    if unknown := set(names) - PARTS.keys():
        sys.exit(f"There is no part {', '.join(sorted(unknown))}. Choose from {', '.join(PARTS)}.")
    gc.set_threshold(200_000)  # the stand-in's state is large, and a collection would stall its replies
    missed = []
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := Path(scratch, name)).mkdir()
            missed += [] if PARTS[name](folder) else [name]
        print(f"  load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors", flush=True)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
