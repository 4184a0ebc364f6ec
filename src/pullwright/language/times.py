"""Parses timestamps, durations, schedules and intervals. Parsers raise ValueError with a sentence for the user."""

import re
from abc import ABC, abstractmethod
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import islice

from pullwright.model.errors import did_you_mean

DAY = timedelta(days=1)
MAX_DURATION = 36_500 * DAY
YEARS = range(1900, 9000)
"""The years in which rules can be evaluated. They are far enough from the calendar's ends that no sum overflows."""
_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86_400),
        ("w week weeks", 604_800),
    )
    for name in names.split()
}
_QUANTITY = re.compile(r"\s*(?:(\d{1,2}):(\d\d)|([+-]?\d{1,12}(?:\.\d{1,6})?)\s*([a-z]+)),?", re.ASCII)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_ZONE = re.compile(r"\[([^\[\]]*)\]")


def parse_duration(text: str) -> timedelta:
    """Parses a duration such as `1 day 6 hours`, `30 s` or `01:30`."""
    text = text.strip().lower()
    position = 0
    seconds = 0.0
    while position < len(text) or not position:
        match = _QUANTITY.match(text, position)
        if not match or (match[4] and match[4] not in _UNITS):
            raise ValueError("Write a duration in days, hours, minutes and seconds, as in `1 day 6 hours` or `30 s`.")
        hours, minutes, amount, unit = match.groups()
        if unit:
            seconds += float(amount) * _UNITS[unit]
        else:
            seconds += int(hours) * 3600 + int(minutes) * 60
        position = match.end()
    if abs(seconds) > MAX_DURATION.total_seconds():
        raise ValueError("A duration is at most 100 years.")
    return timedelta(seconds=seconds)


def _split_zone(text: str) -> tuple[str, tzinfo]:
    """Returns the text without its `[zone]`, and the zone. It may follow either end of a range, and holds for both."""
    names = set(_ZONE.findall(text))
    if len(names) > 1:
        raise ValueError("Both ends must be in the same time zone.")
    if not names:
        return text, UTC
    from zoneinfo import ZoneInfo, available_timezones

    name = names.pop()
    try:
        return _ZONE.sub("", text), ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"`{name}` is not a time zone{did_you_mean(name, available_timezones())}") from None


def parse_timestamp(text: str, zone: tzinfo = UTC) -> datetime:
    """Parses an ISO 8601 time, and returns it in UTC. `zone` applies if the text names none."""
    if "[" in text:
        text, zone = _split_zone(text)
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError("Write a time as `2027-04-05`, `2027-04-05T14:00Z` or `…T14:00[Europe/Paris]`.") from None


def parse_moment(text: str) -> datetime | timedelta:
    """Parses a timestamp, or a relative time such as `14 days ago`, which it returns as a timedelta."""
    if text.lower().endswith("ago"):
        return parse_duration(text[:-3])
    try:
        return parse_timestamp(text)
    except ValueError as error:
        raise ValueError(f"{error} For a time before now, write `14 days ago`.") from None


class Period(ABC):
    """A set of stretches of time, each of which includes both its ends."""

    @abstractmethod
    def stretches(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Yields each (start, end) in order, beginning with one that started before `now` if there is one."""

    def contains(self, now: datetime) -> bool:
        return next((start <= now for start, end in self.stretches(now) if now < _first_moment_after(end)), False)

    def next_flip(self, now: datetime) -> datetime | None:
        """Returns when `contains` may next change its result, or None if it never will."""
        inside_until = None
        # Stretches may join up without end, so stop after some. An early answer costs only one more evaluation.
        for start, end in islice(self.stretches(now), 40):
            if _first_moment_after(end) <= now:
                continue
            if inside_until is None and now < start:
                return start
            if inside_until is not None and start > inside_until:
                break
            inside_until = _first_moment_after(end)
        return inside_until


def _first_moment_after(end: datetime) -> datetime:
    """Returns the first moment outside a stretch: 17:00:01 for one that ends at 17:00."""
    return end + (timedelta.resolution if end.microsecond else timedelta(seconds=1))


@dataclass(frozen=True)
class Interval(Period):
    """A single stretch of time."""

    start: datetime
    end: datetime

    def stretches(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        yield self.start, self.end


@dataclass(frozen=True)
class Schedule(Period):
    """The same hours on certain days of each week, as in `Mon-Fri 09:00-17:00`."""

    weekdays: frozenset[int]
    start: time
    end: time
    zone: tzinfo

    def stretches(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        today = now.astimezone(self.zone).date()
        for day in (today + offset * DAY for offset in range(-1, 9)):
            if day.weekday() in self.weekdays:
                # A night shift belongs to the day on which it starts.
                last = day + DAY if self.end < self.start else day
                yield _in_utc(day, self.start, self.zone), _in_utc(last, self.end, self.zone)


@dataclass(frozen=True)
class _DatePattern:
    """The dates that fit a pattern such as `XXXX-12-2X`."""

    years: re.Pattern[str]
    months: tuple[int, ...]
    days: tuple[int, ...]

    def since(self, first: date, backwards: bool = False, or_month_end: bool = False) -> Iterator[date]:
        """Yields the matching dates from `first` on. With `or_month_end`, a day that a month lacks means its last."""
        step = -1 if backwards else 1
        for year in range(first.year, YEARS.start - 2 if backwards else YEARS.stop + 1, step):
            for month in self.months[::step] if self.years.fullmatch(str(year)) else ():
                length = monthrange(year, month)[1]
                for number in self.days[::step]:
                    day = date(year, month, min(number, length))
                    if (number <= length or or_month_end) and (day <= first if backwards else day >= first):
                        yield day


@dataclass(frozen=True)
class Recurrence(Period):
    """An interval with wildcards.

    It runs from each day that matches the first date to the next that matches the last.
    """

    first_day: _DatePattern
    start: time
    last_day: _DatePattern
    end: time
    zone: tzinfo

    def stretches(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        today = now.astimezone(self.zone).date()
        earlier = next(self.first_day.since(today - 2 * DAY, backwards=True), today - DAY)
        overnight = self.end.replace(tzinfo=None) < self.start.replace(tzinfo=None)
        # "Every night in July" ends on 1 August, and does not wait for the next July.
        nightly = overnight and self.first_day == self.last_day and len(self.last_day.days) > 1
        for day in self.first_day.since(earlier):
            last_days = self.last_day.since(day + DAY if overnight else day, or_month_end=True)
            last = day + DAY if nightly else next(last_days, None)
            if last is None:
                return
            yield _in_utc(day, self.start, self.zone), _in_utc(last, self.end, self.zone)


def _in_utc(day: date, clock: time, zone: tzinfo) -> datetime:
    return datetime.combine(day, clock, clock.tzinfo or zone).astimezone(UTC)


def parse_interval(text: str) -> Period:
    """Parses `start/end`. With `X` for digits of the dates, the interval recurs."""
    text, zone = _split_zone(text)
    first, slash, last = (part.strip() for part in text.partition("/"))
    if not slash:
        raise ValueError("Write an interval as `2027-07-13T14:00/2027-07-13T16:00`, or compare with `<` or `>`.")
    if "X" not in text:
        interval = Interval(parse_timestamp(first, zone), parse_timestamp(last, zone))
        if interval.end < interval.start or interval.end.year == date.max.year:
            raise ValueError("The interval must end after it starts, and before the year 9999.")
        return interval
    return Recurrence(*_wildcard_date(first), *_wildcard_date(last), zone)


def _wildcard_date(text: str) -> tuple[_DatePattern, time]:
    match = re.fullmatch(r"([\dX]{4}-[01X][\dX]-[0-3X][\dX])(?:[T ]([^X]+))?", text)
    try:
        clock = time.fromisoformat(match[2] or "00:00") if match else None
    except ValueError:
        clock = None
    if not match or clock is None:
        raise ValueError("`X` stands for a digit of the date, as in `XXXX-07-14T14:00/XXXX-07-14T19:00`.")
    year, month, day = (re.compile(part.replace("X", ".")) for part in match[1].split("-"))
    months = tuple(number for number in range(1, 13) if month.fullmatch(f"{number:02}"))
    longest = max((monthrange(2000, number)[1] for number in months), default=0)
    days = tuple(number for number in range(1, longest + 1) if day.fullmatch(f"{number:02}"))
    if not days:
        raise ValueError(f"No date fits `{match[1]}`.")
    return _DatePattern(year, months, days), clock


def parse_schedule(text: str) -> Schedule:
    """Parses weekdays, hours or both, as in `Mon-Fri 09:00-17:00[Europe/Paris]`."""
    text, zone = _split_zone(text)
    match = re.fullmatch(
        r"(?:([a-z]+)(?: ?- ?([a-z]+))?)? ?(?:(\d\d?):(\d\d) ?- ?(\d\d?):(\d\d))?", " ".join(text.lower().split())
    )
    if not match or not match[0]:
        raise ValueError("Write a schedule as `Mon-Fri`, `09:00-17:00` or `Mon-Fri 09:00-17:00[Europe/Paris]`.")
    first = _weekday(match[1] or "monday")
    last = _weekday(match[2] or match[1] or "sunday")
    weekdays = frozenset((first + offset) % 7 for offset in range((last - first) % 7 + 1))
    if not match[3]:
        return Schedule(weekdays, time.min, time.max, zone)
    try:
        return Schedule(weekdays, time(int(match[3]), int(match[4])), time(int(match[5]), int(match[6])), zone)
    except ValueError:
        raise ValueError("Times of day run from 00:00 to 23:59.") from None


def _weekday(name: str) -> int:
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            return number
    raise ValueError(f"`{name}` is not a day of the week{did_you_mean(name, _WEEKDAYS)}")
