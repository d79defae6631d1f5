"""What readers and agents may see of a team's history: what was approved, and their own proposals.

Text that nobody has approved may be meant to mislead an agent, so it goes to reviewers alone. So does
the text of a suspended skill.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import NotAllowedError, NotFoundError
from skilltrail.domain.event_types import EVENT_TYPES, TAKING_EFFECT
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.domain.contents import Contents
    from skilltrail.domain.records import Record


def suspension_of(views: Views, key: SkillKey) -> HistoryEntry | None:
    """The suspension that a skill is under, or was under when it was archived."""
    skill = views.skills.get(key)
    if not skill or not (skill.suspended or skill.status == "archived"):
        return None
    its = Selection(key.name, key.scope)
    if suspension := views.audit.last(its._replace(event="suspended")):
        later = views.audit.stream(its._replace(after=suspension.position))
        ends = [
            it.event for it in later if it.event in ("resumed", "archived", "deleted") and not it.imported
        ]
        if ends in ([], ["archived"]):
            return suspension
    return None


def may_read_suspended(actor: Actor) -> bool:
    """Only the people who could mend a suspended skill may read it."""
    return actor.may("review") and not actor.is_agent


def is_withheld(actor: Actor, views: Views, key: SkillKey) -> bool:
    """Whether a suspension keeps all text of a skill from the actor: its past and its proposals too."""
    if may_read_suspended(actor) or not (skill := views.skills.get(key)):
        return False
    return bool(suspension_of(views, (skill.status == "moved" and views.audit.moved_to(key)) or key))


def suspended_error(name: str) -> NotFoundError:
    """The refusal for a skill that is withheld."""
    return NotFoundError(f"Skill '{name}' is suspended; go on without it.")


def is_outside_channel(actor: Actor, audit: AuditTrail, key: SkillKey, tree: str | None) -> bool:
    """Whether the actor's token is bound to a channel that never served these files. Reviewers read all."""
    if not (tree and actor.channel) or actor.may("review"):
        return False
    return not any(
        it.digest == tree and actor.channel in (it.detail("channel"), *it.detail("channels", ()))
        for it in audit.stream(Selection(key.name, key.scope, lineage=audit.lineage(key)))
        if it.event in TAKING_EFFECT
    )


def may_see_proposal(actor: Actor, views: Views, proposal_id: str) -> bool:
    """Whether the actor gets a proposal's text, and what others said of it."""
    return actor.may("review") or views.audit.proposer(proposal_id) == actor.name


def check_may_see(actor: Actor, views: Views, proposal_id: str) -> None:
    """Raises NotAllowedError for someone else's proposal, unless the actor is a reviewer."""
    if not may_see_proposal(actor, views, proposal_id):
        raise NotAllowedError(
            f"{proposal_id} is someone else's proposal; it takes a reviewer's token to read it."
        )


def may_see_record(actor: Actor, views: Views, record: Record) -> bool:
    """Whether the actor gets the record's texts and files. The record itself holds only their digests."""
    return _is_open_to(actor, views, record.event.type, record.event.fields().get("id"), record.actor)


def readers_of(views: Views, record: Record) -> set[str] | None:
    """The names of those who get a record's texts and files without being reviewers. None: everyone."""
    return _readers(views, record.event.type, record.event.fields().get("id"), record.actor)


def may_see_tree(actor: Actor, audit: AuditTrail, key: SkillKey, tree: str | None) -> bool:
    """Whether the actor may read a proposal's base, which is a revision or a source's own tree."""
    return tree is None or actor.may("review") or audit.was_revision(key, tree)


def disclosed_blobs(record: Record, contents: Contents) -> set[str]:
    """What a reader or an agent gets of a record that they may see.

    It leaves out a source's own tree, and a base, which may be one: a reviewer may have cut text from that.
    """
    return contents.reachable(filter(None, [record.event.trees().get("tree")])).union(record.texts())


def trail_for(actor: Actor, views: Views) -> AuditTrail:
    """The audit trail, with the texts that the actor may not see withheld.

    Nobody approved an imported commit, so those are revisions only to a person who reviews.
    """

    def is_open(entry: HistoryEntry) -> bool:
        return _is_open_to(
            actor, views, "entry_imported" if entry.imported else entry.event, entry.id, entry.actor
        )

    if not actor.may("review"):
        return views.audit.open_only(is_open)
    return views.audit if actor.is_agent else views.audit.with_commits()


def _is_open_to(actor: Actor, views: Views, event: str, proposal_id: str | None, author: str) -> bool:
    if actor.may("review"):
        return True
    readers = _readers(views, event, proposal_id, author)
    return readers is None or actor.name in readers


def _readers(views: Views, event: str, proposal_id: str | None, author: str) -> set[str] | None:
    if EVENT_TYPES[event].is_public:
        return None
    proposer = views.audit.proposer(proposal_id) if proposal_id and event != "entry_imported" else None
    return {author, proposer or author}
