"""The uses of skills, by agent, skill, day or run."""

from collections.abc import Sequence

from starlette.responses import Response

from skilltrail.adapters.reports import RUN_FIELDS, USE_FIELDS
from skilltrail.adapters.web.audit.lists import PAGE, Filters, download
from skilltrail.adapters.web.context import RequestContext, Routes, status_of
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.types import AgentRun, Followed

GROUPINGS = ("agent", "skill", "day", "run")
# With no filter at all, the page shows the recent past, since the log can hold millions.
_RECENT = "7 days ago"


def uses(context: RequestContext) -> Response:
    """A page of the uses or, with a `format`, all of them as a file."""
    if (by := context.query("by") or GROUPINGS[0]) not in GROUPINGS:
        raise InvalidInputError(f"In this address, by must be one of {', '.join(GROUPINGS)}.")
    filters = Filters(context, "name", "actor", "run", "on", "since", "until")
    if not filters:
        filters.values["since"] = _RECENT
    if context.query("format"):
        records = (row.as_dict() for row in _rows(context, by, filters))
        # A line that said so would break the file for programs.
        gap = f"-pruned-before-{time[:10]}" if (time := _pruned_until(context, filters)) else ""
        return download(context, f"uses-by-{by}{gap}", RUN_FIELDS if by == "run" else USE_FIELDS, records)
    rows: Sequence[Followed | AgentRun] = ()
    error = kept_from = None
    try:
        rows = _rows(context, by, filters)
        kept_from = _pruned_until(context, filters)
    except SkillError as refusal:
        error = refusal
    paging = context.paging(PAGE, len(rows))
    return context.page(
        "audit_uses.html",
        status_of(error) if error else 200,
        filters=filters,
        by=by,
        groupings=GROUPINGS,
        rows=rows[paging.offset :][:PAGE],
        failed=sum(isinstance(row, AgentRun) and row.outcome == "failed" for row in rows),
        paging=paging,
        annotator=context.repository.annotator(),
        kept_from=kept_from,
        error=error and str(error),
    )


def _pruned_until(context: RequestContext, filters: Filters) -> str | None:
    return context.repository.pruned_until(**{it: filters.values[it] for it in ("on", "since", "until")})


def _rows(context: RequestContext, by: str, filters: Filters) -> Sequence[Followed | AgentRun]:
    """The latest first, within each agent or skill."""
    wanted = dict(filters.values)
    wanted |= {"agent": wanted.pop("actor"), "run_id": wanted.pop("run")}
    if by == "run":
        return context.repository.runs(**wanted)[::-1]
    found = context.repository.uses(by_day=by == "day", **wanted)[::-1]
    if by == "day":
        return found
    return sorted(found, key=lambda it: (it.agent, "") if by == "agent" else (it.key.name, it.key.scope))


ROUTES: Routes = (("GET", "/audit/uses", uses, "read"),)
