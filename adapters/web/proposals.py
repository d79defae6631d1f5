"""The queue, a proposal, and deciding or editing it."""

from contextlib import suppress
from itertools import dropwhile
from typing import NamedTuple
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from skilltrail.adapters.web.context import FILE_FIELD, RequestContext, Routes, status_of, typed_texts
from skilltrail.adapters.web.diffs import DiffView, diff_view, line_counts
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
)
from skilltrail.domain.event_types import LANDING, OFFERING
from skilltrail.domain.text.document import decode
from skilltrail.domain.text.text_box import from_text_box, to_text_box
from skilltrail.domain.tree import digest_of
from skilltrail.types import HistoryEntry, PendingProposal, Preview

PAGE = 25
_FOLDER_CHECK_SECONDS = 20


class QueueRow(NamedTuple):
    """A proposal in the queue, with its kinds of finding and its size in lines."""

    proposal: PendingProposal
    kinds: list[str]
    added: int
    removed: int


def queue(context: RequestContext) -> Response:
    """The pending proposals, oldest first."""
    waiting = context.repository.pending_ids()
    paging = context.paging(PAGE, len(waiting))
    rows = []
    for proposal_id in waiting[paging.offset :][:PAGE]:
        with suppress(AlreadyDecidedError):
            preview = context.repository.preview(proposal_id, shown=False)
            kinds = dict.fromkeys(finding.kind for finding in context.state.analyzer.findings(preview))
            rows.append(QueueRow(preview.proposal, list(kinds), *line_counts(preview.before, preview.after)))
    is_new = not rows and not context.repository.count("active")
    return context.page("queue.html", rows=rows, paging=paging, is_new=is_new)


def version(context: RequestContext) -> Response:
    """The state's version, which open pages poll. While someone watches, edits on disk reach the queue."""
    context.state.folder_check.start(unless_within=_FOLDER_CHECK_SECONDS)
    return PlainTextResponse(context.version)


def proposal(context: RequestContext) -> Response:
    """One proposal, pending or decided."""
    repository = context.repository
    try:
        preview = preview_of(context)
    except AlreadyDecidedError:
        return _decided(context)
    findings = context.state.analyzer.findings(preview)
    candidate = repository.learning.candidate(preview.proposal.id)
    later = list(dropwhile(preview.proposal.id.__ne__, context.repository.pending_ids()))[1:]
    return context.page(
        "proposal.html",
        following=f"/proposals/{later[0]}" if later else "/",
        proposal=preview.proposal,
        seen=preview.seen,
        diff_view=diff_view(preview.before, preview.after, findings, whole=bool(context.query("whole"))),
        conflicts={path: decode(file.content, "replace") for path, file in preview.conflicts.items()},
        is_editable=bool(preview.editable_files()),
        skill=next(
            (it for it in repository.named(preview.proposal.name) if it.key == preview.proposal.key), None
        ),
        entries=list(repository.history(proposal=preview.proposal.id)),
        candidate=candidate,
        runs=repository.learning.sample_runs(candidate) if candidate else [],
    )


def approve(context: RequestContext) -> Response:
    """Approves the version that the form showed."""
    digest = context.form.get("digest")
    if not digest:
        raise InvalidInputError("An approval names the digest that was reviewed; open the proposal again.")
    try:
        outcome = context.repository.approve(
            context.part("id"), reason=context.reason(), expect=digest, shown=context.form.get("version")
        )
    except (ConflictError, NotAllowedError) as error:
        return back_to_proposal(context, f"Not approved. {error}")
    # Not on to the next proposal, where a second click would approve what nobody has read.
    return context.report(outcome, "/")


def reject(context: RequestContext) -> Response:
    """Rejects the version that the form showed."""
    try:
        outcome = context.repository.reject(
            context.part("id"), reason=context.reason(), shown=context.form.get("version")
        )
    except ConflictError as error:
        return back_to_proposal(context, f"Not rejected. {error}")
    return context.report(outcome, "/")


def withdraw(context: RequestContext) -> Response:
    """Takes the signed-in person's own proposal back."""
    return context.report(context.repository.withdraw(context.part("id")), "/")


def _decided(context: RequestContext) -> Response:
    entries = list(context.repository.history(proposal=context.part("id")))
    versions = [entry for entry in entries if entry.event in OFFERING]
    landed = [entry for entry in entries if entry.event in LANDING]
    changes = {}
    with suppress(NotFoundError):
        if versions:
            changes["As proposed"] = _change(context, versions[0])
        if versions[1:]:
            changes[f"As edited by {versions[-1].actor}"] = _change(context, versions[-1])
        # A merge with later changes is a third version.
        if landed and (approved := _change(context, landed[-1])) not in changes.values():
            changes["As approved"] = approved
    verdict = context.repository.trail.verdict(context.part("id"))
    return context.page("decided.html", entries=entries, verdict=verdict, changes=changes)


def _change(context: RequestContext, entry: HistoryEntry) -> DiffView:
    files = context.repository.differing_files(*context.repository.trees_of(entry))
    return diff_view(*files, whole=bool(context.query("whole")))


def preview_of(context: RequestContext) -> Preview:
    """The preview of the proposal that the address names."""
    repository, proposal_id = context.repository, context.part("id")
    if not repository.may_see(proposal_id):
        raise NotFoundError(
            f"There is no proposal {proposal_id[:80]!r} for you to see; the queue lists them."
        )
    # A form that was sent says itself what was on screen.
    return repository.preview(proposal_id, shown=not context.form)


def back_to_proposal(context: RequestContext, why: str) -> Response:
    """Goes to the proposal, with a warning."""
    return context.go_to(f"/proposals/{quote(context.part('id'))}", Flash("warning", why))


class EditorField(NamedTuple):
    """One file's text area."""

    name: str
    label: str
    text: str


def editor(context: RequestContext) -> Response:
    """The form for editing a proposal."""
    try:
        preview = preview_of(context)
    except AlreadyDecidedError as error:
        return back_to_proposal(context, str(error))
    if context.query("seen") not in ("", preview.seen):
        return back_to_proposal(
            context, "This proposal changed since you opened it; this is how it stands now."
        )
    if not preview.editable_files():
        return back_to_proposal(context, "This proposal has no text to edit.")
    return _editor(context, preview)


def edit(context: RequestContext) -> Response:
    """Saves a reviewer's edit. Whatever goes wrong, the answer holds the text that was typed."""
    preview = None
    try:
        preview = preview_of(context)
        files = {
            path: from_text_box(content, typed)
            for path, content in preview.editable_files().items()
            if (typed := context.form.get(_field_name(path))) is not None
        }
        outcome = context.repository.amend(
            preview.proposal.id,
            files,
            expect=context.form.get("seen", ""),
            shown=context.form.get("version"),
            approve="approve" in context.form,
            reason=context.reason(),
        )
    except SkillError as error:
        if preview and preview.seen == context.form.get("seen"):
            return _editor(context, preview, error)
        unsent = typed_texts(context.form)
        if preview and preview.editable_files():
            return _editor(context, preview, error, unsent)
        return context.page("problem.html", status=status_of(error), message=str(error), unsent=unsent)
    return context.report(outcome, "/")


def _editor(
    context: RequestContext,
    preview: Preview,
    error: SkillError | None = None,
    outdated: list[str] | None = None,
) -> Response:
    """Text that is `outdated` is shown apart: saving it again would undo the change made meanwhile."""
    typed = {} if outdated else context.form
    fields = [
        EditorField(name := _field_name(path), path, typed.get(name, to_text_box(content)))
        for path, content in preview.editable_files().items()
    ]
    return context.page(
        "edit.html",
        status=status_of(error) if error else 200,
        proposal=preview.proposal,
        seen=preview.seen,
        fields=fields,
        error=error and str(error),
        unsent=outdated or [],
    )


def _field_name(path: str) -> str:
    return FILE_FIELD + digest_of(path.encode())[:16]


ROUTES: Routes = (
    ("GET", "/", queue, "read"),
    ("GET", "/version", version, "read"),
    ("GET", "/proposals/{id}", proposal, "read"),
    ("POST", "/proposals/{id}/approve", approve, "decide"),
    ("POST", "/proposals/{id}/reject", reject, "decide"),
    ("POST", "/proposals/{id}/withdraw", withdraw, "propose"),
    ("GET", "/proposals/{id}/edit", editor, "decide"),
    ("POST", "/proposals/{id}/edit", edit, "decide"),
)
