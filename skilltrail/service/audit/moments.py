"""Points and periods in the history, from positions and from times as people type them."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import TypedDict

from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.times import parse_time
from skilltrail.projections.entries import Selection
from skilltrail.service.library import Library

Time = str | datetime | date


class Period(TypedDict, total=False):
    """A span of time. Both ends count, and `on` is a whole day or month in their place."""

    since: Time | None
    until: Time | None
    on: str | None


def time_of(value: Time, *, end: bool = False) -> str:
    """A time as the logs write it. With `end`, a whole day or minute means its last moment."""
    if not isinstance(value, str | date):
        raise InvalidInputError("A time is text such as '2027-01-02 14:30', a date or a datetime.")
    return timestamp(parse_time(value, now=datetime.now(UTC), end=end))


def period_of(
    since: Time | None = None, until: Time | None = None, on: str | None = None
) -> tuple[str | None, str | None]:
    """The two ends of a `Period`, as the logs write them."""
    if on is not None:
        if since is not None or until is not None:
            raise InvalidInputError("Give `on`, or `since` and `until`, not both.")
        return _day_of(on)
    start = None if since is None else time_of(since)
    end = None if until is None else time_of(until, end=True)
    if start and end and start > end:
        raise InvalidInputError(
            f"The period starts at {start[:19]}Z, after its end at {end[:19]}Z; swap them."
        )
    return start, end


def moment_of(library: Library, when: int | Time) -> tuple[int, str]:
    """The position and the time meant. Digits alone are a position."""
    if isinstance(when, str) and re.fullmatch(r"#?-?[0-9]{1,18}", when.strip()):
        when = int(when.strip().lstrip("#"))
    if not isinstance(when, int) or isinstance(when, bool):
        time = time_of(when, end=True)  # type: ignore[arg-type]
        return library.trail.position_at(time), time
    last = library.views.position()
    if not 0 <= when <= last:
        raise NotFoundError(f"The history has positions 0 to {last}; for a date, write it like 2027-01-02.")
    entries = library.trail.entries(Selection(after=when - 1, before=when + 1))
    return when, entries[0].timestamp if entries else ""


def _day_of(text: str) -> tuple[str, str]:
    """The first and last moment of a day, a month or a minute. Of '3 days ago', those of that whole day."""
    start, end = time_of(text), time_of(text, end=True)
    if datetime.fromisoformat(end) - datetime.fromisoformat(start) > timedelta(seconds=0.5):
        return start, end
    day = datetime.fromisoformat(start).astimezone().date()
    return time_of(day), time_of(day, end=True)
