"""What a handler is given."""

from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.domain.events import AnyEvent
from skilltrail.domain.gate import Decision, Gate
from skilltrail.domain.records import NewEvent
from skilltrail.domain.results import Outcome
from skilltrail.domain.skill import Proposal
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.projections.views import Views


class UnitOfWork(NamedTuple):
    """The gate of the command's skill, and the views, as they stand under the write lock."""

    gate: Gate
    views: Views
    references: BlobReferences

    def proposal(self, proposal_id: str) -> Proposal:
        """One of the skill's pending proposals. Raises with what became of it, if it is none."""
        if proposal := self.gate.skill.pending.get(proposal_id):
            return proposal
        view = self.views.proposals.find(proposal_id)
        if (view.id, view.key) != (proposal_id, self.gate.skill.key):
            raise InvalidInputError(f"{view.id} is not a proposal for that skill; leave `skill` out.")
        raise StoreError(f"The views list {view.id}, and the history does not; run `skilltrail verify`.")

    def erasing_gate(self) -> Gate:
        """The gate, told what deleting the skill for good would erase."""
        gate = self.gate
        erasable = tuple(sorted(self.references.content_of(gate.skill.key)))
        return gate._replace(context=gate.context._replace(erasable=erasable))

    def record(self, action: str, event: AnyEvent | None) -> Decision:
        """The decision to append an event that needs no approval. None changes nothing."""
        gate = self.gate
        outcome = Outcome("applied" if event else "unchanged", action, *gate.skill.key)
        return Decision(outcome, (NewEvent(event, gate.actor, gate.reason),) if event else ())
