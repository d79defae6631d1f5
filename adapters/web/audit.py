"""The audit log, and whether the history verifies."""

from __future__ import annotations

from datetime import UTC, datetime

from starlette.responses import Response

from skilltrail.adapters.web.visit import Visit
from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.domain.times import parse_time
from skilltrail.projections.audit import Selection

PAGE = 50
# Opening the page checks the history again once the last result is this old.
_FRESH_SECONDS = 3_600


def log(visit: Visit) -> Response:
    entries, error = [], None
    try:
        entries = visit.repository.trail.entries(_selection(visit), limit=PAGE + 1, newest_first=True)
    except InvalidInputError as refusal:
        error = str(refusal)
    verification = visit.site.verification
    verification.start(unless_within=_FRESH_SECONDS)
    return visit.page(
        "audit.html",
        status=400 if error else 200,
        entries=entries[:PAGE],
        has_older=len(entries) > PAGE,
        events=EVENT_TYPES,
        error=error,
        verifying=verification.running,
        verified=verification.last,
    )


def verify(visit: Visit) -> Response:
    visit.site.verification.start()
    return visit.go_to("/audit")


def _selection(visit: Visit) -> Selection:
    def time(name: str) -> str | None:
        typed = visit.query(name)
        return timestamp(parse_time(typed, now=datetime.now(UTC), end=name == "until")) if typed else None

    return Selection(
        name=visit.query("name") or None,
        actor=visit.query("actor") or None,
        event=visit.query("event") or None,
        since=time("since"),
        until=time("until"),
        before=visit.number("before"),
    )
