"""What became of an author's proposals, and what others said of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import CLOSING
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.library import Library
from skilltrail.service.review.precedents import taken_back

# Beside a decision, these are worth an author's attention.
_REMARKS = ("commented", "changes_requested", "amended", "checked", "approved")
_MOST_ROLLBACKS = 100


class Feedback(NamedTuple):
    """One of the actor's own proposals, with what was said and decided."""

    id: str
    action: str
    name: str
    # `pending`, `approved`, `rejected`, `superseded`, `withdrawn` or `rolled_back`.
    status: str
    # Comments, requests for changes, reviewers' edits, checks and earlier approvals, oldest first.
    remarks: list[HistoryEntry]
    # The entry that gave it that status.
    verdict: HistoryEntry | None


def decisions(library: Library, name: str | None, limit: int) -> list[Feedback]:
    """The actor's proposals that were decided or rolled back last, the latest first."""
    trail = library.trail
    ids = trail.proposals_by(library.actor.name, CLOSING, name=name, limit=limit)
    rollbacks = _rollbacks(trail, library.actor.name, 0)
    found = (_feedback(trail, it, 0, rollbacks.get(it)) for it in {*ids, *rollbacks})
    return sorted((it for it in found if name in (None, it.name)), key=_position, reverse=True)[:limit]


@contextmanager
def unread_feedback(library: Library, limit: int) -> Iterator[list[Feedback]]:
    """What others have said and decided since the actor was last told, the latest first.

    One block on this machine gets each remark. If the block raises, the next one gets it again.
    """
    actor, trail = library.actor, library.trail
    position = trail.position()
    told = position if library.store.is_read_only else library.seen.advance_feedback(actor, position)
    try:
        yield _since(trail.as_of(position), actor.name, told, limit) if told < position else []
    except BaseException:
        if told < position:
            library.seen.rewind_feedback(actor, told)
        raise


def _since(trail: AuditTrail, author: str, after: int, limit: int) -> list[Feedback]:
    ids = trail.proposals_by(author, (*_REMARKS, *CLOSING), after=after, limit=limit)
    rollbacks = _rollbacks(trail, author, after)
    news = []
    for proposal_id in {*ids, *rollbacks}:
        feedback = _feedback(trail, proposal_id, after, rollbacks.get(proposal_id))
        remarks = [it for it in _worth_telling(feedback.remarks) if it.actor != author]
        verdict = feedback.verdict
        if remarks or (verdict and verdict.actor != author):
            news.append(feedback._replace(remarks=remarks))
    return sorted(news, key=_position, reverse=True)


def _feedback(
    trail: AuditTrail, proposal_id: str, after: int, rollback: HistoryEntry | None = None
) -> Feedback:
    first, *thread = trail.entries(Selection(id=proposal_id))
    verdict = rollback or trail.verdict(proposal_id)
    remarks = [it for it in thread if it.event in _REMARKS and it.position > after and it != verdict]
    status = verdict.event if verdict else "pending"
    return Feedback(proposal_id, str(first.action), first.name, status, remarks, verdict)


def _rollbacks(trail: AuditTrail, author: str, after: int) -> dict[str, HistoryEntry]:
    """The rollbacks since a position that undid the author's proposals, by the proposal's id."""
    found: dict[str, HistoryEntry] = {}
    since = Selection(event="rolled_back", after=after)
    for rollback in trail.entries(since, limit=_MOST_ROLLBACKS, newest_first=True):
        with suppress(NotFoundError):
            found = {
                it.id: rollback
                for it in taken_back(trail, rollback)
                if it.id and trail.proposer(it.id) == author
            } | found
    return found


def _worth_telling(remarks: list[HistoryEntry]) -> Iterator[HistoryEntry]:
    """Of a check, only a last result that is a failure. Of an approval that lands nothing, only its words."""
    last = {it.detail("check"): it for it in remarks if it.event == "checked"}
    failures = [it for it in last.values() if it.detail("verdict") == "failed"]
    for entry in remarks:
        if entry in failures if entry.event == "checked" else entry.reason or entry.event != "approved":
            yield entry


def _position(feedback: Feedback) -> int:
    return max(entry.position for entry in (*feedback.remarks, feedback.verdict) if entry)
