"""The Skill aggregate: what is known of one skill, and how each event changes that."""

from __future__ import annotations

from pydantic import Field

from skilltrail.domain.actors import Actor
from skilltrail.domain.channels import Pointer, pointers_after
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.event_types import EVENT_TYPES, TAKING_EFFECT, Status, closed_proposal, lands, offers
from skilltrail.domain.events import AnyEvent, Change, Digest, Frozen
from skilltrail.domain.landing import brings_in
from skilltrail.domain.records import Record
from skilltrail.domain.review import Review
from skilltrail.domain.scopes import SkillKey


class Proposal(Frozen):
    """A change that waits for a decision."""

    id: str
    change: Change
    actor: Actor
    reason: Digest | None = None
    candidate: Digest | None = None
    seen_by: str | None = None
    review: Review = Field(default_factory=Review)
    # The tree that its proposer last gave it, once a reviewer has put another in its place.
    written: Digest | None = None

    @property
    def proposer(self) -> str:
        """Its actor or, for an edit on disk, the actor whose process found it."""
        return self.seen_by or self.actor.name

    @property
    def authors(self) -> set[str]:
        """Everyone who wrote some of it."""
        return {self.proposer, *self.review.edited_by}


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
    suspended: bool = False
    # By channel.
    pointers: dict[str, Pointer] = Field(default_factory=dict)
    pending: dict[str, Proposal] = Field(default_factory=dict)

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
        if self.live_tree or proposal is None or not brings_in(proposal.change):
            raise ConflictError(f"{proposal_id[:80]!r} is not waiting to bring '{self.name}' in; try again.")
        return self.model_copy(update={"status": "active", "tree": proposal.change.tree, "previous": None})


def evolve(skill: Skill, record: Record) -> Skill:
    """The skill after one more event."""
    event = record.event
    changes: dict[str, object] = {"version": record.version, "pending": _queue_after(skill.pending, record)}
    if event.type in TAKING_EFFECT:
        was_active = skill.status == "active"
        changes["pointers"] = pointers_after(skill.pointers, was_active, event.type, event.fields())
    if lands(event):
        changes |= {"status": EVENT_TYPES[event.type].status, **event.effect()}
    elif event.type == "commit_imported":
        changes |= {"revision": event.revision, "tree": event.tree}
    return skill.model_copy(update=changes)


def _queue_after(pending: dict[str, Proposal], record: Record) -> dict[str, Proposal]:
    event = record.event
    if closed := closed_proposal(event):
        return {key: proposal for key, proposal in pending.items() if key != closed}
    if event.type == "entry_imported" or (proposal_id := getattr(event, "id", None)) is None:
        return pending
    if proposal := pending.get(proposal_id):
        return {**pending, proposal_id: proposal_after(proposal, event, record.actor)}
    if not offers(event):
        return pending
    proposal = Proposal(
        id=event.id,
        change=event.change,
        actor=Actor(record.actor, record.authenticated, token=record.token),
        reason=record.reason,
        candidate=event.fields().get("candidate"),
        seen_by=event.fields().get("seen_by"),
    )
    return {**pending, proposal.id: proposal}


def proposal_after(proposal: Proposal, event: AnyEvent, actor: str) -> Proposal:
    """A proposal after an event that leaves it waiting."""
    changes: dict[str, object] = {
        "review": proposal.review.after(event.type, actor, event.fields().get("tree"))
    }
    if offers(event):
        written = None if actor == proposal.proposer else proposal.written or proposal.change.tree
        changes |= {"change": event.change, "written": written}
    return proposal.model_copy(update=changes)
