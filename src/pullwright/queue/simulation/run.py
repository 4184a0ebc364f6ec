"""Simulates one choice of queue settings over all arrivals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import NamedTuple

from pullwright.queue import effects, observations
from pullwright.queue.machine import advance
from pullwright.queue.settings import QueueSettings, lands_branch
from pullwright.queue.state import QueueState

REQUEUE_SECONDS = 1800.0
# A tree is the sum of its pull requests' random numbers, whose low bits count the broken ones.
_BROKEN_BITS = 24


class Arrival(NamedTuple):
    """A pull request that enters the queue at a given time."""

    time: float
    scopes: tuple[str, ...] = ()
    barrier: bool = False


@dataclass(frozen=True)
class Ci:
    """A model of CI: how long a run takes, the share of broken pull requests, and the share of flaky runs."""

    seconds: float
    failure_rate: float
    flake_rate: float
    seed: int

    def broken(self, arrivals: int) -> list[bool]:
        """Returns, for each arrival, whether it fails every run. The same seed always draws the same ones."""
        random = Random(f"broken {self.seed}")
        return [random.random() < self.failure_rate for _ in range(arrivals)]


class SimulationOutcome(NamedTuple):
    """The waits and the number of CI runs of one simulation."""

    waits: list[float]
    """The seconds from each merged pull request's first arrival to its merge, sorted."""
    runs: int
    thrown_out: int
    """How often a good pull request was dequeued."""


def simulate(settings: QueueSettings, arrivals: Sequence[Arrival], ci: Ci) -> SimulationOutcome:
    """Runs the state machine over the arrivals, all of which go to the first queue of `settings`."""
    return _Simulation(settings, arrivals, ci).run()


class _Simulation:
    """An executor for the state machine that answers effects from a model, and jumps from event to event."""

    def __init__(self, settings: QueueSettings, arrivals: Sequence[Arrival], ci: Ci) -> None:
        self.queue, queue = next(iter(settings.queues.items()))
        self.state = QueueState(
            replace(settings, queues={self.queue: replace(queue, timeout=None)}), base="0", base_tree="0"
        )
        self.arrivals = arrivals
        self.ci = ci
        self.broken = ci.broken(len(arrivals))
        self.random = Random(f"flakes {ci.seed}")
        self.order = count(1)
        self.content = [self.random.getrandbits(48) << _BROKEN_BITS | is_broken for is_broken in self.broken]
        self.events: list[tuple[float, int, observations.Eligible | observations.Checked]] = []
        self.waits: list[float] = []
        self.runs = 0
        self.thrown_out = 0

    def run(self) -> SimulationOutcome:
        state = self.state
        events = self.events
        for number, arrival in enumerate(self.arrivals):
            self._schedule_arrival(number, arrival.time)
        while events or state.wake_at is not None:
            now = min(time for time in (events[0][0] if events else None, state.wake_at) if time is not None)
            observed: list[observations.Observation] = []
            is_due = now == state.wake_at
            while events and events[0][0] <= now:
                observation = heappop(events)[2]
                if isinstance(observation, observations.Eligible) or state.build_at(observation.commit):
                    observed.append(observation)
            while observed or is_due:
                advance(state, observations.Tick(now, observed))
                observed = [observation for effect in effects.work(state) for observation in self._answer(effect)]
                is_due = False
            self._collect_status_updates()
        return SimulationOutcome(sorted(self.waits), self.runs, self.thrown_out)

    def _schedule_arrival(self, number: int, time: float) -> None:
        request = next(self.order)
        _, scopes, barrier = self.arrivals[number]
        pull = observations.Eligible(number, str(number), self.queue, request=request, scopes=scopes, barrier=barrier)
        heappush(self.events, (time, request, pull))

    def _collect_status_updates(self) -> None:
        state = self.state
        for number, update in state.to_report.items():
            if update.phase == "merged":
                self.waits.append(state.now - self.arrivals[number].time)
            elif update.phase == "dequeued" and not self.broken[number]:
                self.thrown_out += 1
                self._schedule_arrival(number, state.now + REQUEUE_SECONDS)
        state.to_report.clear()
        state.to_remove.clear()

    def _answer(self, effect: effects.Work) -> Sequence[observations.Observation]:
        if isinstance(effect, effects.MergeBuild):
            tree = str(int(effect.base) + sum(self.content[head.number] for head in effect.pulls))
            return [observations.Merged(tuple([head.number for head in effect.pulls]), tree, tree)]
        if isinstance(effect, effects.Publish):
            self._start_ci(effect.build_id, effect.commit)
            return [observations.Published(effect.build_id, self.runs)]
        if isinstance(effect, effects.UpdateInPlace):
            composed = self._compose(effect.build_id, effect.base, (), [effect.pull.number])
            self._start_ci(effect.build_id, composed.commit)
            return [composed]
        ahead = [head.number for head in effect.ahead]
        if lands_branch(self.state.settings.queues[self.queue].merge_method):
            ahead = [n for last in ahead if (batch := self.state.batch_of(last)) for n in batch.pulls]
        return [self._compose(effect.build_id, effect.base, ahead, [head.number for head in effect.pulls])]

    def _compose(self, build: str, base: str, ahead: Sequence[int], pulls: Sequence[int]) -> observations.Composed:
        trees = [int(base) + sum([self.content[number] for number in ahead])]
        for number in pulls:
            trees.append(trees[-1] + self.content[number])
        return observations.Composed(build, f"{trees[-1]} {build}", tuple(map(str, trees)))

    def _start_ci(self, build: str, commit: str) -> None:
        self.runs += 1
        fails = int(commit.split()[0]) % (1 << _BROKEN_BITS) or self.random.random() < self.ci.flake_rate
        verdict = observations.Checked(build, commit, "failed" if fails else "passed")
        heappush(self.events, (self.state.now + self.ci.seconds, next(self.order), verdict))
