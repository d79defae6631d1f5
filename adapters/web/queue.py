"""The queue, its filters, and deciding many proposals at once."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from starlette.responses import PlainTextResponse, Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.diffs import line_counts
from skilltrail.adapters.web.filters import link
from skilltrail.adapters.web.proposals import refusal_of
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.errors import AlreadyDecidedError, InvalidInputError, SkillError, without_command
from skilltrail.domain.review import ReviewState
from skilltrail.domain.text.display import counted
from skilltrail.types import PendingProposal

PAGE = 25
MOST_AT_ONCE = 200
_FILTERS = ("name", "by", "from", "show")
_CHOSEN = "chosen-"
_FOLDER_CHECK_SECONDS = 20


class QueueRow(NamedTuple):
    """A proposal in the queue, with its review, its kinds of finding and its size in lines."""

    proposal: PendingProposal
    review: ReviewState
    kinds: list[str]
    added: int
    removed: int


def queue(context: RequestContext) -> Response:
    """The pending proposals, oldest first."""
    waiting = _matching(context)
    paging = context.paging(PAGE, len(waiting))
    rows = list(_rows(context, waiting[paging.offset :][:PAGE]))
    return context.page(
        "queue.html",
        rows=rows,
        paging=paging,
        filters=_filters(context),
        is_new=not rows and not context.repository.count("active"),
        # That proposals wait is no secret, since the audit log lists them. Their text is.
        withheld=0 if context.identity.may("review") else context.repository.pending_count(),
    )


def version(context: RequestContext) -> Response:
    """The state's version, which open pages poll. While someone watches, edits on disk reach the queue."""
    context.state.folder_check.start(unless_within=_FOLDER_CHECK_SECONDS)
    return PlainTextResponse(context.version)


def batch(context: RequestContext) -> Response:
    """The matching proposals, to choose from. It is not live, since a decision is on what it lists."""
    waiting = _matching(context)
    paging = context.paging(MOST_AT_ONCE, len(waiting))
    rows = _rows(context, waiting[paging.offset :][:MOST_AT_ONCE])
    return context.page(
        "batch.html",
        rows=[(row, refusal_of(context, row.proposal, among_many=True)) for row in rows],
        paging=paging,
        filters=_filters(context),
    )


def decide_batch(context: RequestContext) -> Response:
    """Approves or rejects each chosen proposal as it was listed. One that fails does not stop the rest."""
    verdict, back = context.form.get("verdict"), link("/decide", **_filters(context))
    if verdict not in ("approve", "reject"):
        raise InvalidInputError("Press Approve or Reject.")
    chosen = {name.removeprefix(_CHOSEN): it for name, it in context.form.items() if name.startswith(_CHOSEN)}
    if not chosen:
        return context.go_to(back, Flash("warning", "Nothing was chosen, so nothing was decided."))
    decide = context.repository.approve_each if verdict == "approve" else context.repository.reject_each
    results = decide(chosen, reason=context.reason()).values()
    statuses = [it.status for it in results if not isinstance(it, SkillError)]
    failures = [without_command(it) for it in results if isinstance(it, SkillError)]
    said = [f"{'Approved' if verdict == 'approve' else 'Rejected'} {counted(len(statuses), 'proposal')}."]
    if waiting := statuses.count("pending"):
        said.append(f"Still waiting for others: {waiting}.")
    if failures:
        said += [f"Not decided: {len(failures)}.", *failures[:3]]
        return context.go_to(back, Flash("warning", " ".join(said)))
    return context.go_to("/", Flash("done", " ".join(said)))


def _filters(context: RequestContext) -> dict[str, str]:
    return {name: value for name in _FILTERS if (value := context.query(name))}


def _matching(context: RequestContext) -> list[str]:
    """The ids of the proposals that pass the filters, which mean what those of `pending` do."""
    repository = context.repository
    if not _filters(context):
        return repository.pending_ids()
    name, author, source, show = (context.query(it) or None for it in _FILTERS)
    found = repository.pending(name, by=author, source=source)
    match show:
        case "mine":
            found = [it for it in found if context.is_author_of(it)]
        case "approvable":
            found = [it for it in found if context.may_decide and not refusal_of(context, it)]
        case "plain":
            found = [row.proposal for row in _rows(context, [it.id for it in found]) if not row.kinds]
    return [proposal.id for proposal in found]


def _rows(context: RequestContext, ids: Iterable[str]) -> Iterator[QueueRow]:
    for proposal_id in ids:
        with suppress(AlreadyDecidedError):
            preview = context.repository.preview(proposal_id, shown=False)
            kinds = dict.fromkeys(finding.kind for finding in context.state.analyzer.findings(preview))
            review = context.repository.review_state(preview.proposal)
            yield QueueRow(preview.proposal, review, list(kinds), *line_counts(preview.before, preview.after))


ROUTES: Routes = (
    ("GET", "/", queue, "read"),
    ("GET", "/version", version, "read"),
    ("GET", "/decide", batch, "decide"),
    ("POST", "/decide", decide_batch, "decide"),
)
