"""Which machines and agents last held which revision."""

from starlette.responses import Response

from skilltrail.adapters.reports import HOLDER_FIELDS
from skilltrail.adapters.web.audit.lists import PAGE, Filters, download
from skilltrail.adapters.web.context import RequestContext, Routes, status_of
from skilltrail.domain.errors import SkillError


def holders(context: RequestContext) -> Response:
    """A page of the holders, those that lag first, or with a `format` all of them as a file."""
    # A period that was meant for uses would hide just the machines that fell silent before it.
    filters, rows, caveats, error = Filters(context, "name"), [], [], None
    if context.query("format"):
        records = (it.as_dict() for it in context.repository.holders(**filters.values))
        gap = "-incomplete" if context.repository.holder_caveats(**filters.values) else ""
        return download(context, f"holders{gap}", HOLDER_FIELDS, records)
    try:
        rows = context.repository.holders(**filters.values)
        caveats = context.repository.holder_caveats(**filters.values)
    except SkillError as refusal:
        error = refusal
    paging = context.paging(PAGE, len(rows))
    return context.page(
        "audit_holders.html",
        status_of(error) if error else 200,
        filters=filters,
        rows=rows[paging.offset :][:PAGE],
        lagging=len({(it.machine, it.actor, it.kind, it.place, it.reported_at) for it in rows if it.lags}),
        caveats=caveats,
        paging=paging,
        annotator=context.repository.annotator(),
        error=error and str(error),
    )


ROUTES: Routes = (("GET", "/audit/holders", holders, "decide"),)
