"""An eval's report: the cases side by side, with both answers."""

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.evals.report import percent
from skilltrail.domain.review import EVALS


def report(context: RequestContext) -> Response:
    """A proposal's latest eval, or the one recorded at the position `check`."""
    repository, position = context.repository, context.number("check")
    thread = repository.thread(context.part("id"))
    evals = [it for it in thread if it.event == "checked" and it.detail("check") == EVALS]
    entry = next((it for it in reversed(evals) if position in (None, it.position)), None)
    if entry is None:
        raise NotFoundError("This proposal has no such eval.")
    waiting = next((it for it in repository.pending(str(entry.key)) if it.id == entry.id), None)
    return context.page(
        "evals.html",
        entry=entry,
        report=repository.eval_report(entry.position),
        others=[it for it in evals if it is not entry],
        is_outdated=waiting is not None and waiting.digest != entry.digest,
        percent=percent,
    )


ROUTES: Routes = (("GET", "/proposals/{id}/evals", report, "read"),)
