"""The audit log, and whether the history verifies."""

from typing import Any

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES

PAGE = 50
_FILTERS = ("name", "actor", "event", "since", "until")
# Opening the page checks the history again once the last result is this old.
_FRESH_SECONDS = 3_600


def log(context: RequestContext) -> Response:
    """The audit log, filtered and newest first."""
    entries, error = [], None
    filters: dict[str, Any] = {name: context.query(name) or None for name in _FILTERS}
    try:
        latest = context.repository.history(before=context.number("before"), last=PAGE + 1, **filters)
        entries = list(latest)[::-1]
    except InvalidInputError as refusal:
        error = str(refusal)
    verification = context.state.verification
    verification.start(unless_within=_FRESH_SECONDS)
    return context.page(
        "audit.html",
        status=400 if error else 200,
        entries=entries[:PAGE],
        has_older=len(entries) > PAGE,
        events=EVENT_TYPES,
        error=error,
        verifying=verification.running,
        verified=verification.last,
    )


def verify(context: RequestContext) -> Response:
    """Starts verifying the history again."""
    context.state.verification.start()
    return context.go_to("/audit")


ROUTES: Routes = (("GET", "/audit", log, "read"), ("POST", "/audit/verify", verify, "decide"))
