"""One proposal: reading it, discussing it and deciding it."""

from contextlib import suppress
from itertools import dropwhile
from urllib.parse import quote

from starlette.responses import Response

from skilltrail.adapters.web.conflicts import conflicts_of
from skilltrail.adapters.web.context import RequestContext, Routes, status_of
from skilltrail.adapters.web.diffs import diff_view
from skilltrail.adapters.web.state import Flash
from skilltrail.adapters.web.threads import ThreadView, thread_view
from skilltrail.domain.errors import (
    AlreadyDecidedError,
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
    without_command,
)
from skilltrail.domain.event_types import LANDING, OFFERING
from skilltrail.domain.results import TEXTLESS, Outcome
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import Files
from skilltrail.types import PendingProposal, Preview


def proposal(context: RequestContext) -> Response:
    """One proposal, pending or decided."""
    if context.repository.may_see(context.part("id")):
        with suppress(AlreadyDecidedError):
            return _pending(context)
    return _record(context)


def _pending(context: RequestContext, error: SkillError | None = None) -> Response:
    repository, preview = context.repository, preview_of(context)
    if preview.is_withheld:
        return _record(context)
    proposal = preview.proposal
    thread = thread_view(repository, repository.thread(proposal.id), repository.proposed_files(proposal))
    skill = repository.skill(proposal.key)
    suspension = repository.suspension(proposal.key) if proposal.action == "resume" else None
    sides = preview.before, preview.after
    if suspension and skill:
        with suppress(NotFoundError):
            sides = repository.differing_files(suspension.digest, skill.tree)
    news = repository.interdiff(proposal.id)
    conflicts = conflicts_of(repository, preview)
    candidate = repository.learning.candidate(proposal.id)
    later = list(dropwhile(proposal.id.__ne__, repository.pending_ids()))[1:]
    return context.page(
        "proposal.html",
        status=status_of(error) if error else 200,
        error=error and without_command(error),
        following=f"/proposals/{later[0]}" if later else "/",
        proposal=proposal,
        seen=preview.seen,
        skill=skill,
        suspension=suspension,
        diff_view=diff_view(*sides, context.state.analyzer.findings(preview), thread.line_comments),
        news=news and (news.changes, diff_view(news.before, news.after)),
        conflicts={path: decode(file.content, "replace") for path, file in conflicts.texts.items()},
        choices=conflicts.choices,
        is_editable=bool(conflicts) if proposal.stale else proposal.action not in TEXTLESS,
        review=repository.review_state(proposal),
        refusal=refusal_of(context, proposal) if context.may_decide else None,
        thread=thread,
        candidate=candidate,
        runs=repository.learning.sample_runs(candidate) if candidate else [],
    )


def _record(context: RequestContext) -> Response:
    """A decided proposal or, for someone who may not read proposals, what is public of any."""
    repository, proposal_id = context.repository, context.part("id")
    entries = list(repository.history(proposal=proposal_id))
    if not entries:
        raise _unknown(proposal_id)
    is_open = repository.may_see(proposal_id)
    # What landed, which may be a merge with later changes, or else the last version.
    shown = [entry for entry in entries if entry.event in LANDING or (is_open and entry.event in OFFERING)]
    if repository.is_withheld(entries[-1].key):
        is_open, shown = False, []
    thread, diff = ThreadView(entries, {}, []), None
    with suppress(NotFoundError):
        files: Files = repository.contents().files(shown[-1].digest) if shown else {}
        thread = thread_view(repository, entries, files) if is_open else thread
        if shown:
            sides = repository.differing_files(*repository.trees_of(shown[-1]))
            diff = diff_view(*sides, comments=thread.line_comments)
    verdict = repository.trail.verdict(proposal_id)
    return context.page("decided.html", thread=thread, verdict=verdict, diff_view=diff, is_open=is_open)


def discuss(context: RequestContext) -> Response:
    """Takes a comment or a request for changes. If that is refused, the answer holds what was typed."""
    repository, form, proposal_id = context.repository, context.form, context.part("id")
    text, path, line = form.get("text", "").replace("\r\n", "\n"), form.get("path"), form.get("line", "")
    try:
        if line and not (line.isdecimal() and len(line) < 10):
            raise InvalidInputError("A line is a whole number.")
        if "request_changes" in form:
            place = ":".join(filter(None, (path, line)))
            reason = f"{place}: {text}" if path and text.strip() else text
            repository.request_changes(proposal_id, reason=reason, shown=form.get("version"))
            return back_to_proposal(context, Flash("done", "You have asked for changes."))
        number = int(line) if line else None
        saved = repository.comment(
            proposal_id, text, path=path or None, line=number, shown=form.get("version")
        )
    except SkillError as error:
        return _pending(context, error)
    position = next(repository.history(proposal=saved.id, event="commented", last=1)).position
    anchor = f"{'comment' if line else 'event'}-{position}"
    return context.go_to(f"/proposals/{saved.id}#{anchor}", Flash("done", "Your comment is saved."))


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
        return back_to_proposal(context, Flash("warning", f"Not approved. {without_command(error)}"))
    return report(context, outcome, "Your approval is recorded.")


def reject(context: RequestContext) -> Response:
    """Rejects the version that the form showed."""
    try:
        outcome = context.repository.reject(
            context.part("id"), reason=context.reason(), shown=context.form.get("version")
        )
    except ConflictError as error:
        return back_to_proposal(context, Flash("warning", f"Not rejected. {without_command(error)}"))
    return context.report(outcome, "/")


def withdraw(context: RequestContext) -> Response:
    """Takes the signed-in person's own proposal back."""
    return context.report(context.repository.withdraw(context.part("id")), "/")


def refusal_of(context: RequestContext, proposal: PendingProposal, *, among_many: bool = False) -> str | None:
    """Why this person's approval would fail now."""
    if proposal.stale:
        return f"It is stale: {proposal.stale_because}."
    refusal = context.repository.approval_refusal(proposal.id, among_many=among_many)
    return refusal and without_command(refusal)


def preview_of(context: RequestContext) -> Preview:
    """The preview of the proposal that the address names."""
    repository, proposal_id = context.repository, context.part("id")
    if not repository.may_see(proposal_id):
        raise _unknown(proposal_id)
    # A form that was sent says itself what was on screen.
    return repository.preview(proposal_id, shown=not (context.form or context.is_background))


def report(context: RequestContext, outcome: Outcome, if_pending: str) -> Response:
    """Goes to the queue once it is decided. On the next proposal, a second click would approve it unread."""
    if outcome.status != "pending":
        return context.report(outcome, "/")
    note = without_command(outcome.note or "")
    return back_to_proposal(context, Flash("done", f"{if_pending} {note}".strip()))


def back_to_proposal(context: RequestContext, notice: Flash) -> Response:
    """Goes to the proposal, with a message."""
    return context.go_to(f"/proposals/{quote(context.part('id'))}", notice)


def _unknown(proposal_id: str) -> NotFoundError:
    return NotFoundError(f"There is no proposal {proposal_id[:80]!r} for you to see; the queue lists them.")


ROUTES: Routes = (
    ("GET", "/proposals/{id}", proposal, "read"),
    ("POST", "/proposals/{id}", discuss, "propose"),
    ("POST", "/proposals/{id}/approve", approve, "decide"),
    ("POST", "/proposals/{id}/reject", reject, "decide"),
    ("POST", "/proposals/{id}/withdraw", withdraw, "propose"),
)
