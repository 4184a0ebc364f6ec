"""Conditions on time, and when they next change."""

import pytest

from tests.support import rule, rule_file, simulate, verdict

OFFICE = "schedule=Mon-Fri 09:00-17:00[Europe/Paris]"
JULY_NIGHTS = "current-datetime=XXXX-07-XXT22:00/XXXX-07-XXT06:00"


# 26 March 2027 is a Friday. Clocks in Paris go forward on 28 March and back on 31 October.
@pytest.mark.parametrize(
    ("condition", "now", "holds", "change"),
    [
        (OFFICE, "2027-03-26T08:00", True, "2027-03-26T16:00:01"),
        (OFFICE, "2027-03-26T16:00:00.5", True, "2027-03-26T16:00:01"),
        (OFFICE, "2027-03-26T16:00:01", False, "2027-03-29T07:00:00"),
        (OFFICE, "2027-10-30T12:00", False, "2027-11-01T08:00:00"),
        ("schedule=Mon[Asia/Tokyo]", "2027-03-28T16:00", True, "2027-03-29T15:00:00"),
        ("schedule!=Fri-Mon", "2027-03-27T10:00", False, "2027-03-30T00:00:00"),
        ("schedule=Fri 22:00-06:00", "2027-03-27T05:00", True, "2027-03-27T06:00:01"),
        ("schedule=Fri 22:00-06:00", "2027-03-26T05:00", False, "2027-03-26T22:00:00"),
        ("schedule=22:00-06:00[Europe/Paris]", "2027-03-27T21:00", True, "2027-03-28T04:00:01"),
        (JULY_NIGHTS, "2027-08-01T05:00", True, "2027-08-01T06:00:01"),
        (JULY_NIGHTS, "2027-08-02T05:00", False, "2028-07-01T22:00:00"),
        ("current-datetime=XXXX-12-24T00:00/XXXX-01-02T23:59", "2028-01-01", True, "2028-01-02T23:59:01"),
        ("current-datetime=XXXX-XX-31T14:00/XXXX-XX-31T19:00", "2027-04-01", False, "2027-05-31T14:00:00"),
        ("current-datetime=XXXX-XX-25T00:00/XXXX-XX-31T23:59", "2027-03-02", False, "2027-03-25T00:00:00"),
        ("current-datetime=XXXX-02-29T00:00/XXXX-02-29T12:00", "2097-01-01", False, "2104-02-29T00:00:00"),
        ("current-datetime=2023-07-XXT14:00/XXXX-07-XXT19:00", "2027-07-02T15:00", False, None),
        (
            "current-datetime=2027-07-13T14:00/2027-07-13T16:00[Europe/Paris]",
            "2027-07-13",
            False,
            "2027-07-13T12:00:00",
        ),
        ("current-datetime>=2027-01-01T09:00[America/New_York]", "2027-01-01", False, "2027-01-01T14:00:00"),
        ("updated-at<14 days 3 hours ago", "2027-03-10", False, "2027-03-15T03:00:00"),
        ("updated-at<24h ago", "2027-03-10", True, None),
        ("updated-at<2027-03-01T00:30[Europe/Paris]", "2027-03-10", False, None),
        ("merged-at<1 day ago", "2027-03-10", False, None),
    ],
)
def test_the_verdict_and_its_next_change(condition, now, holds, change):
    result = simulate(rule_file(rule("it", [condition])), {"updated-at": "2027-03-01"}, "--now", now).json
    assert (result["matched"] == ["it"], result.get("next-change")) == (holds, change and f"{change}+00:00")


@pytest.mark.parametrize(
    "condition",
    [
        "schedule=09:00-17:00[Europe/Pariss]",
        "schedule=09:00[UTC]-17:00[Asia/Tokyo]",
        "schedule=09:00-25:00",
        "current-datetime=XXXX-02-30/XXXX-03-01",
        "current-datetime=2027-02-01/2027-01-01",
        "updated-at<3 fortnights ago",
    ],
)
def test_a_time_that_means_nothing_is_refused(condition):
    assert verdict(condition, {}) == "error"
