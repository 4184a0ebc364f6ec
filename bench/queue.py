"""The merge queue: the time of a step and of a merge, and its promises. `python -m bench.queue [PART...]`"""

import os
import sys
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from time import monotonic, process_time

from bench.server_speed import gitea, stand_in
from pullwright.queue import observations as seen
from pullwright.queue import serialization
from pullwright.queue.machine import step
from tests.queue.disturbances import disturb
from tests.queue.mistakes import COMPLAINTS, must_be_caught
from tests.queue.world import World, settings
from tests.server.harness import Node, with_token
from tests.server.merge_queue.scenes import queue_branches, ready, repo_with, rules

QUEUED = 500
LEAST_DISTURBANCES = 100_000
SETTINGS = {
    "serial": {},
    "serial, batches of 1 to 16": {"max_batch": 16},
    "parallel, batches of 4": {"mode": "parallel", "batch_size": 4, "max_parallel_checks": 20, "default_capacity": 2},
}


def step_times(options: dict[str, object]) -> dict[str, float]:
    """The median milliseconds to load the state, take one step and write it out again, for each kind of event."""
    world = World(settings(**options))
    for number in range(1, QUEUED + 1):
        directories = tuple(f"src/part{number % divisor}" for divisor in (7, 11, 13))
        world.open(number, scopes=(f"scope{number % 12}",), directories=directories)
    world.sweep()
    check = world.read_attempts()[0]
    events = {
        "a pass": [check._replace(verdict="passed")],
        "a failure": [check._replace(verdict="failed")],
        "an urgent arrival": [seen.Eligible(QUEUED + 1, "head", priority=3000, interrupts=True)],
        "a moved base": [seen.Base("moved", "moved")],
        "a sweep of all": world.read_all(),
    }

    def once(facts: list[seen.Observation]) -> float:
        started = process_time()
        serialization.dump(step(serialization.load(world.stored), seen.Tick(world.now + 60, facts))[0])
        return 1000 * (process_time() - started)

    return {name: median(once(facts) for _ in range(30)) for name, facts in events.items()}


def green_to_merge(forge, folder: Path, count: int) -> list[float]:
    """From just before CI reports its pass until the forge has the merge request."""
    repo, asked, seconds = repo_with(forge, rules(merge_queue={"max_parallel_checks": 2})), [], []
    for number in range(count):
        ready(repo, f"file{number}")
    with closing(Node(folder, with_token(forge, repo))) as node:
        node.start().listen_to(repo)
        forge.traffic.before("(PUT|POST) .*/merge$", lambda: asked.append(monotonic()), times=None)
        for _ in range(count):
            node.wait_for(lambda: queue_branches(repo) and node.is_idle(), seconds=300)
            node.settle(forge, 300)
            first = min(queue_branches(repo).values(), key=lambda c: int(repo.git("rev-list", "--count", f"main..{c}")))
            base, asked[:], began = repo.branches()["main"], [], monotonic()
            repo.status(first, "ci")
            node.wait_for(lambda base=base: repo.branches()["main"] != base, seconds=120)
            seconds.append(asked[0] - began)
    return seconds


def latency(name: str, count: int = 20) -> bool:
    with TemporaryDirectory() as scratch, stand_in(Path(scratch)) if name == "the stand-in" else gitea() as forge:
        seconds = green_to_merge(forge, Path(scratch, "node"), count)
    middle, p95 = median(seconds), quantiles(seconds, n=20, method="inclusive")[-1]
    print(
        f"Green check to merge request on {name}, {count} times: median {middle:.2f} s, p95 {p95:.2f} s (target: 1 s)"
    )
    print(f"  load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors", flush=True)
    return p95 < 1


def steps() -> None:
    print(f"One step with {QUEUED} queued, loading and storing included (CPU time, median of 30):")
    for name, options in SETTINGS.items():
        print(f"  {name}: " + ", ".join(f"{event} {time:.1f} ms" for event, time in step_times(options).items()))


def promises() -> None:
    totals: dict[str, int] = {}
    seed = 0
    while totals.get("disturbances", 0) < LEAST_DISTURBANCES:
        seed += 1
        totals = {name: totals.get(name, 0) + count for name, count in disturb(200, seed).items()}
    print("The promises held over " + ", ".join(f"{count:,} {name}" for name, count in totals.items()) + ".")
    for mistake, complaint in COMPLAINTS.items():
        must_be_caught(mistake)
        print(f"Caught on purpose: {mistake.__name__.replace('_', ' ')} ({complaint}).")


PARTS = {
    "steps": steps,
    "latency": lambda: latency("the stand-in"),
    "latency-gitea": lambda: latency("Gitea", 8),
    "promises": promises,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"There is no part {', '.join(sorted(unknown))}. Choose from {', '.join(PARTS)}.")
    if missed := [name for name in sys.argv[1:] or PARTS if PARTS[name]() is False]:
        sys.exit(f"Missed: {', '.join(missed)}")
