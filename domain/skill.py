"""The Skill aggregate: what is known of one skill, and how each event changes that."""

from __future__ import annotations

from skilltrail.domain import events
from skilltrail.domain.actors import Actor
from skilltrail.domain.events import Change, Digest, Frozen
from skilltrail.domain.landing import Status
from skilltrail.domain.records import Record
from skilltrail.domain.scopes import SkillKey


class Proposal(Frozen):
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
    def authors(self) -> set[str]:
        return {self.seen_by or self.actor.name, *self.edited_by}


class Skill(Frozen):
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


def evolve(skill: Skill, record: Record) -> Skill:
    event = record.event
    changes: dict[str, object] = {"version": record.version}
    if isinstance(event, events.ProposalEvent):
        changes["pending"] = _queue_after(skill.pending, record)
    elif isinstance(event, events.Landed):
        changes |= {
            "status": status_after(event),
            "revision": event.revision,
            "tree": event.tree,
            "pending": _without(skill.pending, event.id),
        }
        if isinstance(event, events.Revised):
            changes["previous"] = event.previous
        if isinstance(event, events.Imported):
            changes |= {"source": event.source, "upstream": event.upstream}
        elif ends_lineage(event):
            changes |= {"source": None, "upstream": None}
    return skill.model_copy(update=changes)


def status_after(event: events.Landed) -> Status:
    return _STATUS_AFTER.get(type(event), "active")


def ends_lineage(event: events.Landed) -> bool:
    """Whether the skill no longer follows the source that it was imported from."""
    return type(event) in (events.Created, events.Deleted) or bool(
        type(event) is events.Archived and event.source
    )


_STATUS_AFTER: dict[type[events.Landed], Status] = {events.Archived: "archived", events.Deleted: "deleted"}


def _queue_after(pending: dict[str, Proposal], record: Record) -> dict[str, Proposal]:
    match event := record.event:
        case events.Proposed() | events.CandidateProposed():
            proposal = Proposal(
                id=event.id,
                change=event.change,
                actor=Actor(record.actor, record.authenticated),
                reason=record.reason,
                candidate=event.candidate if isinstance(event, events.CandidateProposed) else None,
                seen_by=event.seen_by if isinstance(event, events.Proposed) else None,
                approvals={},
            )
        case events.Amended():
            editors = tuple(dict.fromkeys((*pending[event.id].edited_by, record.actor)))
            proposal = pending[event.id].model_copy(update={"change": event.change, "edited_by": editors})
        case events.Approved():
            approvals = {**pending[event.id].approvals, record.actor: event.tree}
            proposal = pending[event.id].model_copy(update={"approvals": approvals})
        case events.Rejected() | events.Superseded():
            return _without(pending, event.id)
        case _:
            return pending
    return {**pending, proposal.id: proposal}


def _without(pending: dict[str, Proposal], proposal_id: str | None) -> dict[str, Proposal]:
    return {key: proposal for key, proposal in pending.items() if key != proposal_id}
