"""The answer to an author who sends what people have already answered."""

from contextlib import suppress

from skilltrail.domain import feedback
from skilltrail.domain.errors import QueueFullError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import Decision, Gate
from skilltrail.domain.records import NewEvent
from skilltrail.domain.results import Outcome
from skilltrail.domain.skill import Proposal
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import trail_for
from skilltrail.service.review.precedents import Attempt, open_request, precedent, with_words

SENT_AGAIN = "Sent the same change again, without revising it."


def with_earlier_answer(decision: Decision, change: Change, gate: Gate, views: Views) -> Decision:
    """The gate's decision, with a note of what people have said of this change, if anything."""
    outcome = decision.result
    if not isinstance(outcome, Outcome) or (outcome.status == "unchanged" and not outcome.id):
        return decision
    trail, proposal = trail_for(gate.actor, views), gate.skill.pending.get(outcome.id or "")
    thread = trail.entries(Selection(id=proposal.id)) if proposal and not decision.events else []
    if proposal and (request := open_request(thread)):
        note = f"It has this change already, and {request.actor} requested changes{with_words(request)}"
        if proposal.proposer != gate.actor.name or change.source:
            return Decision(outcome._replace(note=note))
        note += " To revise it, give its id as `revises` with your change."
        return Decision(outcome._replace(note=note), _sign_for_reviewer(gate, proposal, thread, request))
    if said := precedent(trail, gate.skill.key, outcome.id, Attempt.of(change), gate.contents):
        outcome = outcome._replace(note=" ".join(filter(None, (outcome.note, said))))
    return decision._replace(result=outcome)


def _sign_for_reviewer(
    gate: Gate, proposal: Proposal, thread: list[HistoryEntry], request: HistoryEntry
) -> tuple[NewEvent, ...]:
    """A comment in the author's name, once for each request, so that an agent in a loop adds no more."""
    if not any(it.position > request.position and it.reason == SENT_AGAIN for it in thread):
        with suppress(QueueFullError):
            return feedback.comment(gate._replace(reason=gate.contents.add_text(SENT_AGAIN)), proposal).events
    return ()
