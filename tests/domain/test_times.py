import time
from datetime import UTC, date, datetime

import pytest

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.times import parse_time

NOW = datetime(2027, 3, 30, 10, 0, tzinfo=UTC)  # A Tuesday, two days after the clocks went forward.

pytestmark = pytest.mark.skipif(not hasattr(time, "tzset"), reason="the local zone cannot be set")


@pytest.fixture(autouse=True)
def in_central_europe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        ("2027-01-02", "2027-01-01 23:00"),
        ("2027-01-02 14:30", "2027-01-02 13:30"),
        ("2026-07-02T14:30:05", "2026-07-02 12:30:05"),
        ("2027-01-02T14:30:05.123456789Z", "2027-01-02 14:30:05.123456"),
        ("2027-01-02T14:30:00-05:30", "2027-01-02 20:00"),
        ("20270102T143005Z", "2027-01-02 14:30:05"),
        ("2027/1/2 14:30 UTC", "2027-01-02 14:30"),
        ("2 Jan 2027", "2027-01-01 23:00"),
        ("02-Jan-2027", "2027-01-01 23:00"),
        ("Jan 2, 2027 3pm", "2027-01-02 14:00"),
        ("January 2nd, 2027 at 12:15 a.m.", "2027-01-01 23:15"),
        ("Sat, 02 Jan 2027 14:30:00 +0000", "2027-01-02 14:30"),
        ("Sat Jan  2 14:30:00 UTC 2027", "2027-01-02 14:30"),
        ("25 dec", "2026-12-24 23:00"),
        ("25/12/2026", "2026-12-24 23:00"),
        ("12/25/2026", "2026-12-24 23:00"),
        ("02.02.2027", "2027-02-01 23:00"),
        (" NOW ", "2027-03-30 10:00"),
        ("9:15", "2027-03-30 07:15"),
        ("yesterday", "2027-03-28 22:00"),
        ("yesterday noon", "2027-03-29 10:00"),
        ("tuesday", "2027-03-29 22:00"),
        ("last tuesday 14:00", "2027-03-23 13:00"),
        ("3 days ago", "2027-03-27 11:00"),
        ("3 days ago at 9am", "2027-03-27 08:00"),
        ("72 hours ago", "2027-03-27 10:00"),
        ("a month ago", "2027-02-28 11:00"),
        ("2h", "2027-03-30 08:00"),
        ("1h30m", "2027-03-30 08:30"),
        (date(2027, 1, 2), "2027-01-01 23:00"),
        (datetime(2026, 7, 2, 14, 30), "2026-07-02 12:30"),
        (NOW, "2027-03-30 10:00"),
    ],
)
def test_a_time_means_what_its_writer_meant(value, meant):
    assert parse_time(value, now=NOW) == utc(meant)


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        ("2027-02", "2027-02-28 22:59:59.999999"),
        ("Dec 2026", "2026-12-31 22:59:59.999999"),
        ("2027-03-28", "2027-03-28 21:59:59.999999"),
        (date(2026, 10, 25), "2026-10-25 22:59:59.999999"),
        ("2027-01-02 14:30", "2027-01-02 13:30:59.999999"),
        ("2027-01-02 14:30:05", "2027-01-02 13:30:05.999999"),
        ("2027-01-02T14:30:05.000007Z", "2027-01-02 14:30:05.000007"),
        ("2h", "2027-03-30 08:00"),
        (NOW, "2027-03-30 10:00"),
    ],
)
def test_an_end_includes_all_of_the_period_named(value, meant):
    assert parse_time(value, now=NOW, end=True) == utc(meant)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("01/02/2027", "could be 2027-01-02 or 2027-02-01"),
        ("25/12/26", "which number is the year"),
        ("2026-10-25 02:30", "came twice"),
        ("2027-03-28 02:30", "was skipped"),
        ("Mon 2 Jan 2027", "wrong weekday"),
    ],
)
def test_an_ambiguous_time_is_refused_with_the_reason(value, reason):
    with pytest.raises(InvalidInputError, match=reason):
        parse_time(value, now=NOW)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "soon",
        "42",
        "2027-02-30",
        "25:00",
        "13pm",
        "14:30 CST",
        "Jan 2027 3pm",
        "99999999999 days ago",
        "1.5h",
    ],
)
def test_what_is_not_a_time_is_refused_with_examples(value):
    with pytest.raises(InvalidInputError, match="is not a time; write it like"):
        parse_time(value, now=NOW)
