"""One run of the queue over all arrivals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import NamedTuple

from pullwright.queue import effects as do
from pullwright.queue import observations as seen
from pullwright.queue.machine import advance
from pullwright.queue.settings import QueueSettings, lands_branch
from pullwright.queue.state import QueueState

REQUEUE_SECONDS = 1800.0
# A tree is the sum of its pull requests' random numbers, whose low bits count the broken ones.
_BROKEN_BITS = 24


class Arrival(NamedTuple):
    time: float
    scopes: tuple[str, ...] = ()
    barrier: bool = False


@dataclass(frozen=True)
class Ci:
    seconds: float
    failure_rate: float
    flake_rate: float
    seed: int

    def broken(self, arrivals: int) -> list[bool]:
        random = Random(f"broken {self.seed}")
        return [random.random() < self.failure_rate for _ in range(arrivals)]


class SimulationOutcome(NamedTuple):
    waits: list[float]
    """Of each merged pull request, from its first arrival. Sorted."""
    runs: int
    thrown_out: int
    """How often a good pull request was dequeued."""


def simulate(settings: QueueSettings, arrivals: Sequence[Arrival], ci: Ci) -> SimulationOutcome:
    """All go to the first queue of `settings`."""
    return _Simulation(settings, arrivals, ci).run()


class _Simulation:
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
        self.events: list[tuple[float, int, seen.Eligible | seen.Checked]] = []
        self.waits: list[float] = []
        self.runs = self.thrown_out = 0

    def run(self) -> SimulationOutcome:
        state = self.state
        events = self.events
        for number, arrival in enumerate(self.arrivals):
            self._ask(number, arrival.time)
        while events or state.wake_at is not None:
            now = min(time for time in (events[0][0] if events else None, state.wake_at) if time is not None)
            facts: list[seen.Observation] = []
            is_due = now == state.wake_at
            while events and events[0][0] <= now:
                fact = heappop(events)[2]
                if isinstance(fact, seen.Eligible) or state.build_at(fact.commit):
                    facts.append(fact)
            while facts or is_due:
                advance(state, seen.Tick(now, facts))
                facts = [fact for effect in do.work(state) for fact in self._answer(effect)]
                is_due = False
            self._hear_news()
        return SimulationOutcome(sorted(self.waits), self.runs, self.thrown_out)

    def _ask(self, number: int, time: float) -> None:
        request = next(self.order)
        (_, scopes, barrier) = self.arrivals[number]
        pull = seen.Eligible(number, str(number), self.queue, request=request, scopes=scopes, barrier=barrier)
        heappush(self.events, (time, request, pull))

    def _hear_news(self) -> None:
        state = self.state
        for number, update in state.to_report.items():
            if update.phase == "merged":
                self.waits.append(state.now - self.arrivals[number].time)
            elif update.phase == "dequeued" and not self.broken[number]:
                self.thrown_out += 1
                self._ask(number, state.now + REQUEUE_SECONDS)
        state.to_report.clear()
        state.to_remove.clear()

    def _answer(self, effect: do.Work) -> Sequence[seen.Observation]:
        if isinstance(effect, do.MergeBuild):
            tree = str(int(effect.base) + sum(self.content[head.number] for head in effect.pulls))
            return [seen.Merged(tuple([head.number for head in effect.pulls]), tree, tree)]
        if isinstance(effect, do.Publish):
            self._start_ci(effect.build_id, effect.commit)
            return [seen.Published(effect.build_id, self.runs)]
        if isinstance(effect, do.UpdateInPlace):
            composed = self._compose(effect.build_id, effect.base, (), [effect.pull.number])
            self._start_ci(effect.build_id, composed.commit)
            return [composed]
        ahead = [head.number for head in effect.ahead]
        if lands_branch(self.state.settings.queues[self.queue].merge_method):
            ahead = [n for last in ahead if (batch := self.state.batch_of(last)) for n in batch.pulls]
        return [self._compose(effect.build_id, effect.base, ahead, [head.number for head in effect.pulls])]

    def _compose(self, build: str, base: str, ahead: Sequence[int], pulls: Sequence[int]) -> seen.Composed:
        trees = [int(base) + sum([self.content[number] for number in ahead])]
        for number in pulls:
            trees.append(trees[-1] + self.content[number])
        return seen.Composed(build, f"{trees[-1]} {build}", tuple(map(str, trees)))

    def _start_ci(self, build: str, commit: str) -> None:
        self.runs += 1
        fails = int(commit.split()[0]) % (1 << _BROKEN_BITS) or self.random.random() < self.ci.flake_rate
        verdict = seen.Checked(build, commit, "failed" if fails else "passed")
        heappush(self.events, (self.state.now + self.ci.seconds, next(self.order), verdict))
