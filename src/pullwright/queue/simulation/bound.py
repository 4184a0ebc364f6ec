"""A lower bound on the mean wait that any scheduler could reach with a given number of CI runs.

The ideal scheduler knows every arrival and failure in advance, has no flakes, and runs any number of checks at once. A
pull request still needs a run that starts after it arrives, so the best plan cuts the arrivals into consecutive groups
and starts a run as each group's last one arrives. Put a price on a run, and the cheapest cut can be found exactly. No
plan with `runs` runs waits less than that cost minus `price * runs`, whatever the price.
"""

from collections import deque
from collections.abc import Sequence

_PRICES_PER_DOUBLING = 3


class Bound:
    """The lower bound on the mean wait for one series of arrivals, as a function of the CI runs per merge."""

    def __init__(self, times: Sequence[float], ci_seconds: float) -> None:
        """`times` are the sorted arrival times of the pull requests that merge."""
        self._count = len(times)
        self._ci_seconds = ci_seconds
        self._costs = [(0.0, 0.0)]
        since_first = [time - times[0] for time in times]
        price = 1.0
        runs = len(times)
        while runs > 1:
            cost, runs = _cheapest(since_first, price)
            self._costs.append((price, cost))
            # Prices at which runs are this rare matter little, so they are tried more sparsely.
            price *= 2 ** (1 / _PRICES_PER_DOUBLING) if runs * 20 > len(times) and price > 30 else 4

    def mean_wait(self, runs_per_merge: float) -> float:
        return self._ci_seconds + max(cost / self._count - price * runs_per_merge for price, cost in self._costs)


def _cheapest(times: Sequence[float], price: float) -> tuple[float, int]:
    """Returns the least possible sum of delays and run prices, and the number of runs that reaches it.

    This is the convex hull trick: the cost of each possible cut is a line in time, and only the lowest are kept.
    """
    lines = deque([(0, 0.0, 0)])
    total = 0.0
    cost = 0.0
    runs = 0
    for end, time in enumerate(times, 1):
        total += time
        while len(lines) > 1 and lines[1][1] - lines[1][0] * time <= lines[0][1] - lines[0][0] * time:
            lines.popleft()
        begin, height, runs = lines[0]
        cost = height + (end - begin) * time - total + price
        runs = runs + 1
        height = cost + total
        while len(lines) > 1:
            first, low, _ = lines[-2]
            second, high, _ = lines[-1]
            if (height - low) * (second - first) > (high - low) * (end - first):
                break
            lines.pop()
        lines.append((end, height, runs))
    return cost, runs
