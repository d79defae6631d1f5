"""Finding the proposal that someone means."""

from __future__ import annotations

from skilltrail.domain.errors import AlreadyDecidedError, ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.names import stored_name
from skilltrail.projections.audit import AuditTrail, Selection
from skilltrail.projections.views import PendingView, Views


def find_proposal(views: Views, trail: AuditTrail, identifier: str) -> PendingView:
    """By id, or by the name of a skill that has just one."""
    if not isinstance(identifier, str):
        raise InvalidInputError("A proposal is named by its id, as text.")
    if proposal := views.proposal(identifier):
        return proposal
    match views.pending(stored_name(identifier)):
        case [only]:
            return only
        case []:
            pass
        case several:
            ids = ", ".join(proposal.id for proposal in several)
            raise ConflictError(f"'{identifier}' has {len(several)} proposals; choose one of {ids}.")
    for entry in trail.entries(Selection(id=identifier), newest_first=True):
        if entry.event in ("approved", "rejected", "superseded"):
            raise AlreadyDecidedError(
                f"{identifier} was already {entry.event} by {entry.actor} at {entry.timestamp[:19]}Z."
            )
    raise NotFoundError(f"No pending proposal matches {identifier[:80]!r}; `skilltrail pending` lists them.")
