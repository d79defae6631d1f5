"""What a handler is given."""

from collections.abc import Callable
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.domain.events import AnyEvent, Change
from skilltrail.domain.gate import Decision, Gate
from skilltrail.domain.records import NewEvent
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.projections.entries import Selection
from skilltrail.projections.rolled_back import is_unapproved_target
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import suspension_of
from skilltrail.service.rollbacks import channels_moved_by


class UnitOfWork(NamedTuple):
    """The gate of the command's skill, and the views, as they stand under the write lock."""

    gate: Gate
    views: Views
    references: BlobReferences
    load: Callable[[SkillKey], Skill]

    def proposal(self, proposal_id: str) -> Proposal:
        """One of the skill's pending proposals. Raises with what became of it, if it is none."""
        if proposal := self.gate.skill.pending.get(proposal_id):
            return proposal
        view = self.views.proposals.find(proposal_id)
        if (view.id, view.key) != (proposal_id, self.gate.skill.key):
            raise InvalidInputError(f"{view.id} is not a proposal for that skill; leave `skill` out.")
        raise StoreError(f"The views list {view.id}, and the history does not; run `skilltrail verify`.")

    def gate_for(self, change: Change) -> Gate:
        """The gate, told what the change would erase, where it leads, and which channels it moves."""
        gate = self.gate
        erasable = self._erasable(gate.skill.key) if change.permanent else ()
        destination = self.load(SkillKey.parse(change.destination)) if change.destination else None
        retreats = channels_moved_by(change, gate.skill.key, gate.skill.pointers, self.views)
        was_suspended = gate.skill.status == "archived" and bool(suspension_of(self.views, gate.skill.key))
        is_rollback = change.action == "rollback"
        context = gate.context._replace(
            erasable=erasable,
            destination=destination,
            retreats=retreats,
            to_unapproved=is_rollback and is_unapproved_target(self.views.audit, gate.skill.key, change.to),
            was_suspended=was_suspended,
        )
        return gate._replace(context=context)

    def _erasable(self, key: SkillKey) -> tuple[str, ...]:
        """A skill's files, and its checks' reports, whose answers quote them. Reasons stay."""
        checked = self.views.audit.entries(Selection(event="checked"))
        reports = self.references.texts_of(key) & {entry.detail("report") for entry in checked}
        return tuple(sorted(self.references.content_of(key) | reports))

    def record(self, action: str, event: AnyEvent | None) -> Decision:
        """The decision to append an event that needs no approval. None changes nothing."""
        gate = self.gate
        outcome = Outcome("applied" if event else "unchanged", action, *gate.skill.key)
        return Decision(outcome, (NewEvent(event, gate.actor, gate.reason),) if event else ())
