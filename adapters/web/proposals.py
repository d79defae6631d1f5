"""The queue, a proposal, and deciding it."""

from __future__ import annotations

from contextlib import suppress
from itertools import dropwhile
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from skilltrail.adapters.web.diffs import Spread, line_counts, spread
from skilltrail.adapters.web.sessions import Notice
from skilltrail.adapters.web.visit import Visit
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
)
from skilltrail.domain.event_types import LANDING, OFFERING
from skilltrail.domain.text.document import decode

if TYPE_CHECKING:
    from skilltrail.projections.audit import HistoryEntry
    from skilltrail.service.previews import PendingProposal, Preview

PAGE = 25
_FOLDER_CHECK_SECONDS = 20


class Row(NamedTuple):
    proposal: PendingProposal
    kinds: list[str]
    added: int
    removed: int


def queue(visit: Visit) -> Response:
    waiting = visit.repository.pending_ids()
    paging = visit.paging(PAGE, len(waiting))
    rows = []
    for proposal_id in waiting[paging.offset :][:PAGE]:
        with suppress(AlreadyDecidedError):
            preview = visit.repository.preview(proposal_id, shown=False)
            kinds = dict.fromkeys(finding.kind for finding in visit.site.screener.findings(preview))
            rows.append(Row(preview.proposal, list(kinds), *line_counts(preview.before, preview.after)))
    is_new = not rows and not visit.repository.count("active")
    return visit.page("queue.html", rows=rows, paging=paging, is_new=is_new)


def pulse(visit: Visit) -> Response:
    """Asked by every open page. While someone watches, edits on disk reach the queue too."""
    visit.site.folder_check.start(unless_within=_FOLDER_CHECK_SECONDS)
    return PlainTextResponse(visit.pulse)


def proposal(visit: Visit) -> Response:
    repository = visit.repository
    try:
        preview = preview_of(visit)
    except AlreadyDecidedError:
        return _decided(visit)
    findings = visit.site.screener.findings(preview)
    candidate = repository.learning.candidate(preview.proposal.id)
    later = list(dropwhile(preview.proposal.id.__ne__, visit.repository.pending_ids()))[1:]
    return visit.page(
        "proposal.html",
        following=f"/proposals/{later[0]}" if later else "/",
        proposal=preview.proposal,
        seen=preview.seen,
        spread=spread(preview.before, preview.after, findings, whole=bool(visit.query("whole"))),
        conflicts={path: decode(file.content, "replace") for path, file in preview.conflicts.items()},
        is_editable=bool(preview.editable_files()),
        skill=next(
            (it for it in repository.named(preview.proposal.name) if it.key == preview.proposal.key), None
        ),
        entries=list(repository.history(proposal=preview.proposal.id)),
        candidate=candidate,
        runs=repository.learning.sample_runs(candidate) if candidate else [],
    )


def approve(visit: Visit) -> Response:
    digest = visit.form.get("digest")
    if not digest:
        raise InvalidInputError("An approval names the digest that was reviewed; open the proposal again.")
    try:
        outcome = visit.repository.approve(
            visit.part("id"), reason=visit.reason(), expect=digest, shown=visit.form.get("version")
        )
    except (ConflictError, NotAllowedError) as error:
        return shown_again(visit, f"Not approved. {error}")
    # Not on to the next proposal, where a second click would approve what nobody has read.
    return visit.report(outcome, "/")


def reject(visit: Visit) -> Response:
    try:
        outcome = visit.repository.reject(
            visit.part("id"), reason=visit.reason(), shown=visit.form.get("version")
        )
    except ConflictError as error:
        return shown_again(visit, f"Not rejected. {error}")
    return visit.report(outcome, "/")


def _decided(visit: Visit) -> Response:
    entries = list(visit.repository.history(proposal=visit.part("id")))
    versions = [entry for entry in entries if entry.event in OFFERING]
    landed = [entry for entry in entries if entry.event in LANDING]
    changes = {}
    with suppress(NotFoundError):
        if versions:
            changes["As proposed"] = _change(visit, versions[0])
        if versions[1:]:
            changes[f"As edited by {versions[-1].actor}"] = _change(visit, versions[-1])
        # A merge with later changes is a third version.
        if landed and (approved := _change(visit, landed[0])) not in changes.values():
            changes["As approved"] = approved
    verdict = visit.repository.trail.verdict(visit.part("id"))
    return visit.page("decided.html", entries=entries, verdict=verdict, changes=changes)


def _change(visit: Visit, entry: HistoryEntry) -> Spread:
    files = visit.repository.differing_files(*visit.repository.trees_of(entry))
    return spread(*files, whole=bool(visit.query("whole")))


def preview_of(visit: Visit) -> Preview:
    repository, proposal_id = visit.repository, visit.part("id")
    if not repository.may_see(proposal_id):
        raise NotFoundError(
            f"There is no proposal {proposal_id[:80]!r} for you to see; the queue lists them."
        )
    # A form that was sent says itself what was on screen.
    return repository.preview(proposal_id, shown=not visit.form)


def shown_again(visit: Visit, why: str) -> Response:
    return visit.go_to(f"/proposals/{quote(visit.part('id'))}", Notice("warning", why))
