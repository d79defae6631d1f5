"""The history's events, filtered and newest first."""

from collections.abc import Iterator

import orjson
from starlette.responses import Response

from skilltrail.adapters.reports import LOG_FIELDS
from skilltrail.adapters.web.audit.lists import PAGE, Filters, download
from skilltrail.adapters.web.audit.verification import banner
from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.types import Annotator, HistoryEntry

_FIELDS = (*LOG_FIELDS, "token", "token_issuer", "approval", "details", "token_doubt")


def log(context: RequestContext) -> Response:
    """A page of the events or, with a `format`, all of them as a file."""
    repository, entries, error = context.repository, [], None
    filters = Filters(context, "name", "actor", "event", "on", "since", "until")
    annotator = repository.annotator()
    if context.query("format"):
        whole = repository.history(before=repository.trail.position() + 1, as_found=True, **filters.values)
        return download(
            context, "log", _FIELDS, _records(whole, annotator, flat=context.query("format") == "csv")
        )
    try:
        before = context.number("before")
        latest = repository.history(before=before, last=PAGE + 1, as_found=True, **filters.values)
        entries = list(latest)[::-1]
    except InvalidInputError as refusal:
        error = str(refusal)
    saw_damage = any(entry.is_altered for entry in entries)
    return context.page(
        "audit.html",
        status=400 if error else 200,
        filters=filters,
        entries=entries[:PAGE],
        has_older=len(entries) > PAGE,
        annotator=annotator,
        events=EVENT_TYPES,
        error=error,
        banner=banner(context, saw_damage=saw_damage),
    )


def _records(
    entries: Iterator[HistoryEntry], annotator: Annotator, *, flat: bool
) -> Iterator[dict[str, object]]:
    """As `log --json` has them, and more. A `flat` record has its details in one field."""
    for entry in entries:
        record = entry.as_dict()
        if entry.token:
            record["token_issuer"] = annotator.issuer(entry)
            record["token_doubt"] = annotator.provenance(entry).doubt
        if flat and entry.event == "purged":
            record["name"] = ", ".join(map(str, annotator.purged_skills(entry)))
        if approval := annotator.approval(entry):
            record["approval"] = approval.fate
        if flat and entry.details:
            record["details"] = orjson.dumps(entry.details).decode()
        yield record


ROUTES: Routes = (("GET", "/audit", log, "read"),)
