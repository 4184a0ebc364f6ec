"""Simulates one choice of queue settings over all arrivals."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from pullwright.queue import effects, observations
from pullwright.queue.machine import advance
from pullwright.queue.settings import QueueSettings, lands_branch
from pullwright.queue.simulation.ci import Ci, JobEnd, RunningCi
from pullwright.queue.state import QueueState

REQUEUE_SECONDS = 1800.0


class Arrival(NamedTuple):
    """A pull request that enters the queue at a given time."""

    time: float
    scopes: tuple[str, ...] = ()
    barrier: bool = False


class SimulationOutcome(NamedTuple):
    """The waits and the number of CI runs of one simulation."""

    waits: list[float]
    """The seconds from each merged pull request's first arrival to its merge, sorted."""
    runs: int
    thrown_out: int
    """How often a good pull request was dequeued."""
    ci_time: float
    """The time for which jobs have run, in whole passing runs."""


def simulate(
    settings: QueueSettings, arrivals: Sequence[Arrival], ci: Ci, max_retries: Sequence[int] = ()
) -> SimulationOutcome:
    """Runs the state machine over the arrivals, all of which go to the first queue of `settings`.

    `max_retries` has what the `retry_rules` allow for each job.
    """
    return _Simulation(settings, arrivals, RunningCi(ci, len(arrivals), max_retries)).run()


class _Simulation:
    """An executor for the state machine that answers effects from a model, and jumps from event to event."""

    def __init__(self, settings: QueueSettings, arrivals: Sequence[Arrival], ci: RunningCi) -> None:
        self.queue, queue = next(iter(settings.queues.items()))
        self.state = QueueState(
            replace(settings, queues={self.queue: replace(queue, timeout=None)}), base="0", base_tree="0"
        )
        self.arrivals = arrivals
        self.ci = ci
        self.order = count(1)
        # A tree is the sum of its pull requests' random numbers.
        self.content = [ci.random.getrandbits(48) for _ in arrivals]
        self.pulls_in: dict[str, Sequence[int]] = {}
        """The unmerged pull requests in each build that is composed and not yet published."""
        self.events: list[tuple[float, int, observations.Eligible | JobEnd]] = []
        self.waits: list[float] = []
        self.runs = 0
        self.thrown_out = 0

    def run(self) -> SimulationOutcome:
        state = self.state
        events = self.events
        for number, arrival in enumerate(self.arrivals):
            self._schedule_arrival(number, arrival.time)
        while events or state.wake_at is not None:
            now = events[0][0] if events else state.wake_at
            assert now is not None
            is_due = state.wake_at is not None and state.wake_at <= now
            now = min(now, state.wake_at or now)
            observed: list[observations.Observation] = []
            while events and events[0][0] <= now:
                event = heappop(events)[2]
                observed += self.ci.end(event) if isinstance(event, JobEnd) else [event]
            if observed or is_due:
                self._work(now, observed)
        return SimulationOutcome(sorted(self.waits), self.runs, self.thrown_out, self.ci.time_in_runs)

    def _work(self, now: float, observed: Sequence[observations.Observation]) -> None:
        state = self.state
        while True:
            advance(state, observations.Tick(now, observed))
            if not (observed := [each for effect in effects.work(state) for each in self._answer(effect)]):
                break
        self.ci.keep_only({b.build.id for b in state.batches if b.build and b.build.stage == "checking"}, now)
        self._collect_status_updates()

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
            elif update.phase == "dequeued" and not self.ci.is_broken(number):
                self.thrown_out += 1
                self._schedule_arrival(number, state.now + REQUEUE_SECONDS)
        state.to_report.clear()
        state.to_remove.clear()

    def _answer(self, effect: effects.Work) -> Sequence[observations.Observation]:
        if isinstance(effect, effects.MergeBuild):
            tree = str(int(effect.base) + sum(self.content[head.number] for head in effect.pulls))
            return [observations.Merged(tuple([head.number for head in effect.pulls]), tree, tree)]
        if isinstance(effect, effects.Rerun):
            self._schedule([self.ci.rerun(effect.build_id, effect.check.name, self.state.now)])
            return [observations.RerunAsked(effect.build_id, effect.check.name), self.ci.checked(effect.build_id)]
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
        self.pulls_in[build] = [*ahead, *pulls]
        return observations.Composed(build, f"{trees[-1]} {build}", tuple(map(str, trees)))

    def _start_ci(self, build: str, commit: str) -> None:
        self.runs += 1
        self._schedule(self.ci.start(build, commit, self.pulls_in.pop(build), self.state.now))

    def _schedule(self, ends: Sequence[JobEnd]) -> None:
        for end in ends:
            heappush(self.events, (end.time, next(self.order), end))
