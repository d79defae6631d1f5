"""What readers and agents may see of a team's history: what was approved, and their own proposals.

Text that nobody has approved may be meant to mislead an agent, so it goes to reviewers alone.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from skilltrail.domain.actors import Actor
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.roles import has_role
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import LANDING, AuditTrail, HistoryEntry
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.domain.records import Record
    from skilltrail.projections.database import Row

WITHHELD = "[withheld]"
_PUBLIC = (*LANDING, "policy_set", "tools_declared", "purged")


def sees_everything(actor: Actor) -> bool:
    return has_role(actor, "reviewer")


def proposer(views: Views, proposal_id: str) -> str | None:
    return AuditTrail(views.database, views.blob).proposer(proposal_id)


def may_see_proposal(actor: Actor, views: Views, proposal_id: str) -> bool:
    return sees_everything(actor) or proposer(views, proposal_id) == actor.name


def check_may_see(actor: Actor, views: Views, proposal_id: str) -> None:
    if not may_see_proposal(actor, views, proposal_id):
        raise NotAllowedError(
            f"{proposal_id} is someone else's proposal; it takes a reviewer's token to read it."
        )


def may_see_record(actor: Actor, views: Views, record: Record) -> bool:
    """Whether the actor gets the record's texts and files. The record itself holds only their digests."""
    event = record.event
    return _is_open_to(actor, views, event.type, getattr(event, "id", None), record.actor)


def disclosed_blobs(record: Record, contents: Contents) -> set[str]:
    """What a reader or an agent gets of a record that they may see.

    It leaves out a source's own tree, and a base, which may be one: a reviewer may have cut text from that.
    """
    tree = getattr(getattr(record.event, "change", record.event), "tree", None) if record.trees() else None
    return contents.reachable(filter(None, [tree])).union(record.texts())


def may_see_tree(actor: Actor, trail: AuditTrail, key: SkillKey, tree: str | None) -> bool:
    """For a proposal's base, which is either a revision or a source's own tree."""
    return tree is None or sees_everything(actor) or trail.was_revision(key, tree)


def trail_for(actor: Actor, views: Views) -> AuditTrail:
    return AuditTrail(views.database, views.blob) if sees_everything(actor) else _DiscreetTrail(views, actor)


def _is_open_to(actor: Actor, views: Views, event: str, proposal_id: str | None, author: str) -> bool:
    if sees_everything(actor) or event in _PUBLIC or author == actor.name:
        return True
    return event != "entry_imported" and bool(proposal_id and may_see_proposal(actor, views, proposal_id))


class _DiscreetTrail(AuditTrail):
    def __init__(self, views: Views, actor: Actor) -> None:
        super().__init__(views.database, views.blob)
        self._views = views
        self._actor = actor

    def _entries(self, rows: list[Row]) -> list[HistoryEntry]:
        return [self._discreet(entry) for entry in super()._entries(rows)]

    def _discreet(self, entry: HistoryEntry) -> HistoryEntry:
        event = "entry_imported" if entry.imported else entry.event
        if entry.reason is None or _is_open_to(self._actor, self._views, event, entry.id, entry.actor):
            return entry
        return entry._replace(reason=WITHHELD)
