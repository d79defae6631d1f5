"""The view of pending proposals."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.actors import DISK
from skilltrail.domain.errors import AlreadyDecidedError, ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.event_types import closed_proposal, offers
from skilltrail.domain.names import stored_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.database import Database

if TYPE_CHECKING:
    from skilltrail.domain.records import Record
    from skilltrail.domain.results import Action

_OF_THE_CHANGE = ("action", "base", "tree", "permanent", "source", "upstream", "destination", "channel", "to")


class ProposalView(NamedTuple):
    """A pending proposal as it is stored. Its texts are digests."""

    id: str
    scope: str
    name: str
    action: Action
    base: str | None
    tree: str
    permanent: bool
    source: str | None
    upstream: str | None
    actor: str
    # The actor or, for an edit on disk, the one whose process found it.
    proposer: str
    created_at: str
    reason: str | None
    candidate: str | None
    position: int
    destination: str | None
    channel: str | None
    # The revision that a rollback or a promotion leads to.
    to: int | None
    # That of the event which gave it the content that it has now.
    content_position: int

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)


def offered(earlier: ProposalView | None, record: Record) -> ProposalView:
    """A proposal after an event that gave it content: its first, or another in place of an `earlier` one."""
    fields = record.event.fields()
    change = {name: fields[name] for name in _OF_THE_CHANGE}
    change["content_position"] = record.position
    if earlier:
        return earlier._replace(**change)
    return ProposalView(
        id=fields["id"],
        scope=record.scope,
        name=record.name,
        **change,
        actor=record.actor,
        proposer=fields.get("seen_by") or record.actor,
        created_at=record.time,
        reason=record.reason,
        candidate=fields.get("candidate"),
        position=record.position,
    )


class Proposals:
    """The queue, of every scope."""

    TABLES = {
        "pending": """(id TEXT PRIMARY KEY, scope TEXT, name TEXT, action TEXT, base TEXT, tree TEXT,
            permanent INTEGER, source TEXT, upstream TEXT, actor TEXT, proposer TEXT, created_at TEXT,
            reason TEXT, candidate TEXT, position INTEGER, destination TEXT, channel TEXT, "to" INTEGER,
            content_position INTEGER) WITHOUT ROWID"""
    }
    INDEXES: dict[str, str] = {}

    def __init__(self, database: Database, audit: AuditTrail) -> None:
        self._database = database
        self._audit = audit

    def apply(self, records: Sequence[Record]) -> None:
        """Adds, changes and removes proposals."""
        # In a replay most are decided a few records later, and no row need be made for those.
        offerings: dict[str, list[Record]] = {}
        closed = []
        for record in records:
            if offers(event := record.event):
                offerings.setdefault(event.id, []).append(record)
            elif proposal_id := closed_proposal(event):
                offerings.pop(proposal_id, None)
                closed.append((proposal_id,))
        if waiting := list(starmap(self._after, offerings.items())):
            self._database.run_many(
                "REPLACE INTO pending VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", waiting
            )
        if closed:
            self._database.run_many("DELETE FROM pending WHERE id = ?", closed)

    def all(self, name: str | None = None) -> list[ProposalView]:
        """Oldest first, or only those for skills of one name."""
        query = "SELECT * FROM pending WHERE ?1 IS NULL OR name = ?1 ORDER BY position"
        return list(map(ProposalView._make, self._database.rows(query, (name,))))

    def get(self, proposal_id: str) -> ProposalView | None:
        """None unless it is pending."""
        rows = self._database.rows("SELECT * FROM pending WHERE id = ?", (proposal_id,))
        return ProposalView._make(rows[0]) if rows else None

    def find(self, identifier: str) -> ProposalView:
        """The proposal that someone means: by its id, or by the name of a skill that has just one."""
        if not isinstance(identifier, str):
            raise InvalidInputError("A proposal is named by its id, as text.")
        if proposal := self.get(identifier):
            return proposal
        match self.all(stored_name(identifier)):
            case [only]:
                return only
            case [*several] if several:
                ids = ", ".join(
                    f"{it.id} ({it.action}{f' in {it.channel}' if it.channel else ''}, by {it.proposer})"
                    for it in several
                )
                raise ConflictError(f"'{identifier}' has {len(several)} proposals; choose one of {ids}.")
        if verdict := self._audit.verdict(identifier):
            when = f"{verdict.timestamp[:19]}Z"
            raise AlreadyDecidedError(
                f"{identifier} was already {verdict.event} by {verdict.actor} at {when}."
            )
        raise NotFoundError(
            f"No pending proposal matches {identifier[:80]!r}; `skilltrail pending` lists them."
        )

    def count_capped(self) -> int:
        """How many count toward the cap. Edits on disk and candidates have bounds of their own."""
        query = "SELECT count(*) FROM pending WHERE actor != ? AND candidate IS NULL"
        return int(self._database.value(query, (DISK,)))

    def count_by(self, proposer: str) -> int:
        """How many one actor has waiting, of every kind."""
        return int(self._database.value("SELECT count(*) FROM pending WHERE proposer = ?", (proposer,)))

    def _after(self, proposal_id: str, offerings: list[Record]) -> ProposalView:
        first, *later = offerings
        earlier = self.get(proposal_id) if first.event.type in ("amended", "revised") else None
        return reduce(offered, later, offered(earlier, first))
