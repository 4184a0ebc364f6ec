"""The merge queue: its promises over a long disturbed run, and the time of a step. `python -m bench.queue`"""

from statistics import median
from time import process_time

from pullwright.queue import observations as seen
from pullwright.queue import storage
from pullwright.queue.machine import step
from tests.queue.disturbances import disturb
from tests.queue.mistakes import COMPLAINTS, must_be_caught
from tests.queue.world import World, settings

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
        "an urgent arrival": [seen.Wanted(QUEUED + 1, "head", priority=3000, interrupts=True)],
        "a moved base": [seen.Base("moved", "moved")],
        "a sweep of all": world.read_all(),
    }

    def once(facts: list[seen.Fact]) -> float:
        started = process_time()
        storage.dump(step(storage.load(world.stored), seen.Observation(world.now + 60, facts))[0])
        return 1000 * (process_time() - started)

    return {name: median(once(facts) for _ in range(30)) for name, facts in events.items()}


def main() -> None:
    print(f"One step with {QUEUED} queued, loading and storing included (CPU time, median of 30):")
    for name, options in SETTINGS.items():
        print(f"  {name}: " + ", ".join(f"{event} {time:.1f} ms" for event, time in step_times(options).items()))
    totals: dict[str, int] = {}
    seed = 0
    while totals.get("disturbances", 0) < LEAST_DISTURBANCES:
        seed += 1
        totals = {name: totals.get(name, 0) + count for name, count in disturb(200, seed).items()}
    print("The promises held over " + ", ".join(f"{count:,} {name}" for name, count in totals.items()) + ".")
    for mistake, complaint in COMPLAINTS.items():
        must_be_caught(mistake)
        print(f"Caught on purpose: {mistake.__name__.replace('_', ' ')} ({complaint}).")


if __name__ == "__main__":
    main()
