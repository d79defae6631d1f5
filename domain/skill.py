"""The Skill aggregate: what is known of one skill, and how each event changes that."""

from __future__ import annotations

from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.event_types import EVENT_TYPES, Status, closed_proposal, lands, offers
from skilltrail.domain.events import Change, Digest, Frozen
from skilltrail.domain.records import Record
from skilltrail.domain.scopes import SkillKey


class Proposal(Frozen):
    """A change that waits for a decision."""

    id: str
    change: Change
    actor: Actor
    reason: Digest | None = None
    candidate: Digest | None = None
    seen_by: str | None = None
    edited_by: tuple[str, ...] = ()
    # Each approver's name, and the tree that they approved.
    approvals: dict[str, Digest] = {}

    @property
    def proposer(self) -> str:
        """Its actor or, for an edit on disk, the actor whose process found it."""
        return self.seen_by or self.actor.name

    @property
    def authors(self) -> set[str]:
        """Everyone who wrote some of it."""
        return {self.proposer, *self.edited_by}


class Skill(Frozen):
    """One skill after all its events: its content, its source and its pending proposals."""

    scope: str
    name: str
    version: int = 0
    status: Status = "absent"
    revision: int = 0
    tree: Digest | None = None
    previous: int | None = None
    source: Digest | None = None
    upstream: Digest | None = None
    pending: dict[str, Proposal] = {}

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def live_tree(self) -> Digest | None:
        return self.tree if self.status == "active" else None

    @property
    def live_revision(self) -> int | None:
        return self.revision if self.status == "active" else None

    def as_if_approved(self, proposal_id: str) -> Skill:
        """The skill that a pending proposal would bring in, for a change that is to wait behind it."""
        proposal = self.pending.get(proposal_id)
        if self.live_tree or proposal is None or proposal.change.base:
            raise ConflictError(f"{proposal_id[:80]!r} is not waiting to bring '{self.name}' in; try again.")
        return self.model_copy(update={"status": "active", "tree": proposal.change.tree, "previous": None})


def evolve(skill: Skill, record: Record) -> Skill:
    """The skill after one more event."""
    event = record.event
    changes = {"version": record.version, "pending": _queue_after(skill.pending, record)}
    if lands(event):
        changes |= {"status": EVENT_TYPES[event.type].status, **event.effect()}
    elif event.type == "commit_imported":
        changes |= {"revision": event.revision, "tree": event.tree}
    return skill.model_copy(update=changes)


def _queue_after(pending: dict[str, Proposal], record: Record) -> dict[str, Proposal]:
    event = record.event
    if closed := closed_proposal(event):
        return {key: proposal for key, proposal in pending.items() if key != closed}
    if event.type == "approved":
        approvals = {**pending[event.id].approvals, record.actor: event.tree}
        proposal = pending[event.id].model_copy(update={"approvals": approvals})
    elif event.type == "amended":
        editors = tuple(dict.fromkeys((*pending[event.id].edited_by, record.actor)))
        proposal = pending[event.id].model_copy(update={"change": event.change, "edited_by": editors})
    elif offers(event):
        proposal = Proposal(
            id=event.id,
            change=event.change,
            actor=Actor(record.actor, record.authenticated),
            reason=record.reason,
            candidate=event.fields().get("candidate"),
            seen_by=event.fields().get("seen_by"),
            approvals={},
        )
    else:
        return pending
    return {**pending, proposal.id: proposal}
