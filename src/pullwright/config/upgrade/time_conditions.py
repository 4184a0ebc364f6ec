"""Rewrites conditions on the removed `current-*` attributes with `schedule` and `current-datetime`."""

import calendar
import re

from pullwright.language.conditions import OPERATOR_SPELLINGS, ConditionError, parse_comparison

_CONDITION = re.compile(r"\s*\+?current-(timestamp|time|day-of-week|day|month|year)(\s*)([<>!=]=|[=:≠≥≤<>])\s*(.*?)\s*")
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def upgrade_condition(condition: str) -> str | None:
    """Returns the current form of a condition. None if it uses no removed time attribute, or has no equivalent."""
    if not (match := _CONDITION.fullmatch(condition)):
        return None
    unit = match[1]
    space = match[2]
    operator = OPERATOR_SPELLINGS.get(match[3], match[3])
    value = match[4].strip("\"'")
    if not (parts := _equivalent(unit, operator, value)):
        return None
    text = space.join(parts)
    try:
        parse_comparison(text)
    except ConditionError:
        return None
    return text


def _equivalent(unit: str, operator: str, value: str) -> tuple[str, str, str] | None:
    """Returns the (attribute, operator, value) that means the same as `current-UNIT OPERATOR VALUE`, if any."""
    if unit == "timestamp":
        return "current-datetime", operator, value
    if unit == "time":
        if operator in ("=", "!="):
            return None
        return "schedule", "=" if "<" in operator else "!=", f"00:00-{value}"
    if unit == "day-of-week" and value[:3].title() in _DAYS:
        value = str(_DAYS.index(value[:3].title()) + 1)
    if not re.fullmatch("[0-9]{1,4}", value):
        return None
    number = int(value)
    # "From n on" is written as "not before n", which needs no last day of the month and no last year.
    first = number if operator in ("=", "!=") else 1
    last = number - 1 if operator in ("<", ">=") else number
    sign = "=" if operator in ("=", "<", "<=") else "!="
    if unit == "year" and first != last:
        return "current-datetime", "<" if sign == "=" else ">=", f"{last + 1}-01-01T00:00"
    if unit == "year":
        return "current-datetime", sign, f"{first}-01-01T00:00/{last}-12-31T23:59:59"
    # The 29th to the 31st do not come in every month, so a stretch cannot end on them.
    if not 1 <= first <= last <= {"day-of-week": 7, "day": 31 if first == last else 28, "month": 12}[unit]:
        return None
    if unit == "day-of-week":
        return "schedule", sign, f"{_DAYS[first - 1]}-{_DAYS[last - 1]}"
    if unit == "day":
        return "current-datetime", sign, f"XXXX-XX-{first:02}T00:00/XXXX-XX-{last:02}T23:59:59"
    end = "03-01T00:00" if last == 2 else f"{last:02}-{calendar.monthrange(2001, last)[1]}T23:59:59"
    return "current-datetime", sign, f"XXXX-{first:02}-01T00:00/XXXX-{end}"
