"""The catch-up: a scheduled run that finds the pull requests for which no event came, within the rate limit.

Nothing is stored between runs. What is too much for one run is taken in turns, which the clock decides.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, pairwise, zip_longest
from typing import TypeVar

from pullwright.forge.finder import Finder
from pullwright.forge.interface import Forge
from pullwright.language.attributes import Trigger
from pullwright.rules.ruleset import Ruleset
from pullwright.rules.screening import Screening
from pullwright.rules.triggers import Triggers

MAX_PULLS_PER_HOUR = 150
"""How many pull requests the scheduled runs of one hour evaluate. A run that is less often gets no more than this."""
MAX_SUMMARIES_SOUGHT = 100
"""How many of the newest pull requests one run looks at for a Summary. It takes as many of the others in turn."""
MAX_IN_TURN = 20
"""How many pull requests one run evaluates with no sign of a change, if the rules read something that leaves none."""

_LATENESS = timedelta(minutes=30)
_SHORTEST = timedelta(minutes=5)
_DAY = 24 * 60
_LEAVE_NO_SIGN = Trigger.CHECK | Trigger.REVIEW | Trigger.BASE_PUSH | Trigger.TIME
T = TypeVar("T")


def interval_of(cron: str) -> timedelta:
    """Returns the longest time between two runs of a schedule: a day if it cannot be read, a week if it skips days."""
    try:
        minutes, hours, *days = cron.split()
        times = sorted(60 * hour + minute for hour in _values(hours, 24) for minute in _values(minutes, 60))
        longest = max(later - earlier for earlier, later in pairwise([*times, times[0] + _DAY]))
    except (ValueError, IndexError):
        return timedelta(days=1)
    return max(timedelta(minutes=longest), _SHORTEST) if set(days) == {"*"} else timedelta(weeks=1)


def _values(field: str, size: int) -> set[int]:
    values: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = span.replace("*", f"0-{size - 1}").partition("-")
        end = int(last) if last else size - 1 if step else int(first)
        values.update(range(size)[int(first) : end + 1 : int(step or 1)])
    return values


def window_of(interval: timedelta) -> timedelta:
    """Returns how far back a run looks. GitHub starts scheduled runs late, and drops some."""
    return 2 * interval + _LATENESS


def due(
    forge: Forge, finder: Finder, ruleset: Ruleset | None, interval: timedelta, now: datetime
) -> tuple[list[tuple[int, str | None]], int]:
    """Returns the pull requests to evaluate, with their heads, and how many more may need it."""
    limit = round(MAX_PULLS_PER_HOUR * min(interval / timedelta(hours=1), 1))
    since = now - window_of(interval)
    turn = int(now.timestamp() // interval.total_seconds())
    screening = Screening(ruleset, now) if ruleset else None
    needs_conflict = screening is not None and screening.needs_conflict
    pulls = list(finder.outlines(None, needs_conflict, with_body=False))
    closed = list(islice(forge.bulk().closed_since(since), 2 * MAX_PULLS_PER_HOUR))
    heads = {pull.number: pull.head_sha for pull in pulls} | {pull.number: pull.head_sha for pull in closed}
    numbers = [pull.number for pull in pulls]
    sought = numbers[:MAX_SUMMARIES_SOUGHT] + _in_turn(
        sorted(numbers[MAX_SUMMARIES_SOUGHT:]), MAX_SUMMARIES_SOUGHT, turn
    )
    groups = [
        list(_without_summary(finder, sought)),
        [pull.number for pull in closed],
        [pull.number for pull in pulls if pull.updated_at >= since],
    ]
    if screening:
        # The base can also move with no event, as when the job's own token merges.
        of_base = (p for p in pulls if (p.conflict is not None or not needs_conflict) and screening.after_base_push(p))
        groups.append(sorted(pull.number for pull in pulls if screening.with_time(pull)))
        groups.append(sorted(pull.number for pull in of_base))
    needed = {number for group in groups for number in group}
    if ruleset and Triggers.of(ruleset).changes & _LEAVE_NO_SIGN:
        groups.append(_in_turn(sorted(set(numbers) - needed), min(MAX_IN_TURN, limit // 6), turn))
    chosen = _shared_out(groups, limit, turn)
    return [(number, heads[number]) for number in chosen], len(needed - set(chosen))


def _without_summary(finder: Finder, numbers: Sequence[int]) -> Iterator[int]:
    for start in range(0, len(numbers), finder.batch):
        if finder.is_short_of_quota():
            return
        yield from finder.without_summary(numbers[start : start + finder.batch])


def _in_turn(items: list[T], size: int, turn: int) -> list[T]:
    """Returns `size` of the items, such that successive turns go through them all."""
    start = turn * size % len(items) if len(items) > size else 0
    return (items[start:] + items[:start])[:size]


def _shared_out(groups: list[list[int]], limit: int, turn: int) -> list[int]:
    """Returns up to `limit` numbers, one from each group in rotation, so that a large group starves no other."""
    share = max(1, limit // max(1, sum(map(bool, groups))))
    ordered = [[*_in_turn(group, share, turn), *group] for group in groups]
    mixed = (number for row in zip_longest(*ordered) for number in row if number is not None)
    return list(dict.fromkeys(mixed))[:limit]
