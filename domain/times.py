"""Times as people type them. What could mean two moments is refused, never guessed."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError

_MAX_LENGTH = 100
_TICK = timedelta(microseconds=1)
_DAY = timedelta(days=1)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_UNITS = {
    "seconds": "s|secs?|seconds?",
    "minutes": "m|mins?|minutes?",
    "hours": "h|hrs?|hours?",
    "days": "d|days?",
    "weeks": "w|wks?|weeks?",
    "months": "mos?|months?",
    "years": "y|yrs?|years?",
}
_AMOUNT = r"(\d+|an?(?= )|last(?= )) ?([a-z]+)(?:,? (?:and )?)?"
_CLOCK = (
    r"(?:^|(?<=\d)t|,? (?:at )?)(?P<hour>\d\d?)(?=:| ?[ap]\.?m\b)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?P<utc>z|utc|gmt))?(?: ?(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>[0-5]\d)?)?(?=[ ,]|$)"
)


class _Clock(NamedTuple):
    """A time of day, and how long the minute or second that it names lasts."""

    start: time
    length: timedelta


class _AmbiguousError(Exception):
    """Its message completes a sentence that starts with the value."""


def parse_time(value: str | datetime | date, *, now: datetime, end: bool = False) -> datetime:
    """The moment meant, in UTC. Input without a zone is in this machine's zone.

    With `end`, a month, day, minute or second that was named means its last microsecond.
    """
    try:
        if isinstance(value, datetime):
            return _instant(value)
        if isinstance(value, date):
            return _edge(value, value, end)
        return _parse(value, now, end)
    except _AmbiguousError as reason:
        raise InvalidInputError(f"{value!r} {reason}.") from None
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError(
            f"{str(value)[:_MAX_LENGTH]!r} is not a time; write it like '2027-01-02 14:30', '2 Jan 2027', "
            "'yesterday' or '3 days ago'."
        ) from None


def _parse(value: str, now: datetime, end: bool) -> datetime:
    text = " ".join(value.lower().split())
    if not 0 < len(text) <= _MAX_LENGTH:
        raise ValueError(text)
    if text == "now":
        return _instant(now)
    if moment := _ago(text, now):
        return moment
    text = re.sub(
        r"^(\d{8})t(\d\d)(\d\d)(\d\d)?", lambda m: f"{m[1]} " + ":".join(filter(None, m.groups()[1:])), text
    )
    text = text.replace("noon", "12:00").replace("midnight", "0:00")
    today = now.astimezone().date()
    found = re.search(_CLOCK, text)
    if found is None:
        return _edge(*_days(text, today), end)
    clock = _clock(found)
    if clock.start.tzinfo:
        today = now.astimezone(clock.start.tzinfo).date()
    first, last = _days(f"{text[: found.start()]} {text[found.end() :]}".strip(" ,") or "today", today)
    if first != last:
        raise ValueError(text)
    moment = _only_instant(datetime.combine(first, clock.start))
    return moment + clock.length - _TICK if end else moment


def _ago(text: str, now: datetime) -> datetime | None:
    """Days and longer go by the calendar, keeping the time of day; shorter units go by elapsed time."""
    text = text.removesuffix(" ago")
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    amounts = dict.fromkeys(_UNITS, 0)
    for number, word in re.findall(_AMOUNT, text):
        unit = next((unit for unit, spellings in _UNITS.items() if re.fullmatch(spellings, word)), None)
        if unit is None:
            return None
        amounts[unit] += int(number) if number.isdigit() else 1
    months, days = 12 * amounts["years"] + amounts["months"], 7 * amounts["weeks"] + amounts["days"]
    if months or days:
        local = now.astimezone().replace(tzinfo=None)
        year, month = divmod(12 * local.year + local.month - 1 - months, 12)
        day = min(local.day, _month(year, month + 1)[1].day)
        now = local.replace(year, month + 1, day) - days * _DAY
    return _instant(now) - timedelta(
        hours=amounts["hours"], minutes=amounts["minutes"], seconds=amounts["seconds"]
    )


def _clock(found: re.Match[str]) -> _Clock:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + 12 * (found["half"] == "p")
    zone: tzinfo | None = UTC if found["utc"] else None
    if found["sign"]:
        offset = timedelta(hours=int(found["zone_hour"]), minutes=int(found["zone_minute"] or 0))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    fraction = (found["fraction"] or "")[:6]
    start = time(
        hour, int(found["minute"] or 0), int(found["second"] or 0), int(fraction.ljust(6, "0")), zone
    )
    return _Clock(start, _TICK * 10 ** (6 - len(fraction)) if found["second"] else timedelta(minutes=1))


def _days(text: str, today: date) -> tuple[date, date]:
    """The first and last day meant: the same, unless a whole month was named."""
    if found := re.fullmatch(r"(\d{4})-(\d\d)", text):
        return _month(int(found[1]), int(found[2]))
    if (found := re.fullmatch(r"([a-z]+)\.?,? (\d{4})", text)) and (month := _place(found[1], _MONTHS)):
        return _month(int(found[2]), month)
    day = _near_day(text, today) or _dated_day(text, today)
    return day, day


def _near_day(text: str, today: date) -> date | None:
    if (ahead := {"yesterday": -1, "today": 0, "tomorrow": 1}.get(text)) is not None:
        return today + ahead * _DAY
    if found := re.fullmatch(r"(\d+) days? ago", text):
        return today - int(found[1]) * _DAY
    if weekday := _place(text.removeprefix("last "), _WEEKDAYS):
        back = (today.isoweekday() - weekday) % 7
        return today - (back or 7 * text.startswith("last ")) * _DAY
    return None


def _dated_day(text: str, today: date) -> date:
    first_word, _, rest = text.partition(" ")
    if weekday := _place(first_word.rstrip(",."), _WEEKDAYS):
        day = _dated_day(rest, today)
        if day.isoweekday() != weekday:
            raise _AmbiguousError(f"names the wrong weekday for {day}; correct one of them")
        return day
    if found := re.fullmatch(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", text):
        return date(int(found[1]), int(found[3]), int(found[4]))
    if found := re.fullmatch(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", text):
        return _numeric_day(int(found[1]), int(found[3]), found[4])
    if re.fullmatch(r"\d{8}|\d{4}-w\d\d-\d", text):
        return date.fromisoformat(text.upper())
    return _spelled_day(text, today)


def _numeric_day(first: int, second: int, year: str) -> date:
    if len(year) < 4:
        raise _AmbiguousError("does not show which number is the year; write it as YYYY-MM-DD")
    low, high = sorted((first, second))
    day = date(int(year), low, high)
    if low != high <= 12:
        raise _AmbiguousError(f"could be {day} or {date(day.year, high, low)}; write the one you mean")
    return day


def _spelled_day(text: str, today: date) -> date:
    """Without a year, the latest such day that has come."""
    day, month, year = (
        r"(?P<day>\d\d?)(?:st|nd|rd|th)?",
        r"(?P<month>[a-z]+)",
        r"(?:[ ,./-]+(?P<year>\d{4}))?",
    )
    found = re.fullmatch(f"{day}[ ./-]*(?:of )?{month}{year}", text) or re.fullmatch(
        f"{month}[ ./-]*{day}{year}", text
    )
    if found is None:
        raise ValueError(text)
    month_and_day = _place(found["month"], _MONTHS), int(found["day"])
    return date(int(found["year"] or today.year - (month_and_day > (today.month, today.day))), *month_and_day)


def _place(word: str, names: str) -> int:
    """The number, from 1, of the name that `word` is or shortens; else 0."""
    return next((n for n, name in enumerate(names.split(), 1) if len(word) > 2 and name.startswith(word)), 0)


def _month(year: int, month: int) -> tuple[date, date]:
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - _DAY


def _edge(first: date, last: date, end: bool) -> datetime:
    if end:
        return _instant(datetime.combine(last + _DAY, time())) - _TICK
    return _instant(datetime.combine(first, time()))


def _only_instant(moment: datetime) -> datetime:
    before, after = _instant(moment), _instant(moment.replace(fold=1))
    if before != after:
        what = "came twice" if before < after else "was skipped"
        raise _AmbiguousError(f"{what} here when the clocks changed; add an offset from UTC, such as +01:00")
    return before


def _instant(moment: datetime) -> datetime:
    if moment.tzinfo:
        return moment.astimezone(UTC)
    # Before Python 3.12, astimezone() misplaces a time that the clocks skipped, and timestamp() does not.
    whole_seconds = datetime.fromtimestamp(moment.replace(microsecond=0).timestamp(), UTC)
    return whole_seconds.replace(microsecond=moment.microsecond)
