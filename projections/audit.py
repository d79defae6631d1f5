"""The audit trail: every event of the history, as people read it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import orjson

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.results import Revision
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.database import Database, Row

REVISING = ("created", "imported", "edited", "patched", "file_written", "file_removed", "rolled_back")
LANDING = (*REVISING, "archived", "restored", "deleted")
_IS_REVISING = f"event IN {REVISING!r}"
_PAGE = 1_000


class HistoryEntry(NamedTuple):
    position: int
    event: str
    timestamp: str
    id: str | None
    action: str | None
    name: str
    actor: str
    revision: int | None
    reason: str | None
    scope: str
    # The tree that was proposed or that landed.
    digest: str | None
    authenticated: bool
    # Empty on a change that nobody approved.
    approved_by: tuple[str, ...] = ()
    edited_by: tuple[str, ...] = ()
    # What only some events have, such as an import's `source` or a rollback's `to`.
    details: dict[str, Any] | None = None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def imported(self) -> bool:
        """Whether this is a line of another tool's audit log."""
        return bool(self.details and "occurred_at" in self.details)

    def as_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        fields.update(fields.pop("details") or {})
        fields.update(approved_by=list(self.approved_by), edited_by=list(self.edited_by))
        return fields | {"imported": True} if self.imported else fields

    def as_message(self) -> dict[str, Any]:
        """As published on the bus."""
        kind = "entry_imported" if self.imported else self.event
        return {"type": f"skill:{kind}", "skill": self.name, **self.as_dict()}


class Selection(NamedTuple):
    """Which entries to read. Times are as the history writes them, and both ends count."""

    name: str | None = None
    scope: str | None = None
    actor: str | None = None
    event: str | None = None
    id: str | None = None
    since: str | None = None
    until: str | None = None
    after: int | None = None
    before: int | None = None


_CONDITIONS = {
    "name": "name = ?",
    "scope": "scope = ?",
    "actor": "actor = ?",
    "event": "event = ?",
    "id": "id = ?",
    "since": "time >= ?",
    "until": "time <= ?",
    "after": "position > ?",
    "before": "position < ?",
}


class AuditTrail:
    def __init__(self, database: Database, fetch: Callable[[str], bytes | None]) -> None:
        self._database = database
        self._fetch = fetch

    def entries(
        self, selection: Selection, *, limit: int = -1, newest_first: bool = False
    ) -> list[HistoryEntry]:
        chosen = {
            _CONDITIONS[field]: value for field, value in selection._asdict().items() if value is not None
        }
        order = "DESC" if newest_first else "ASC"
        query = f"SELECT * FROM audit WHERE {' AND '.join(chosen) or 1} ORDER BY position {order} LIMIT ?"
        return self._entries(self._database.rows(query, (*chosen.values(), limit)))

    def stream(self, selection: Selection) -> Iterator[HistoryEntry]:
        """Oldest first, in bounded memory."""
        while page := self.entries(selection, limit=_PAGE):
            yield from page
            selection = selection._replace(after=page[-1].position)

    def revisions(self, key: SkillKey) -> list[HistoryEntry]:
        """The entry that made each revision, oldest first."""
        query = f"SELECT * FROM audit WHERE scope = ? AND name = ? AND {_IS_REVISING} ORDER BY revision"
        return self._entries(self._database.rows(query, key))

    def revision_entry(self, key: SkillKey, number: int) -> HistoryEntry:
        query = f"SELECT * FROM audit WHERE scope = ? AND name = ? AND revision = ? AND {_IS_REVISING}"
        if 0 < number < 2**63 and (rows := self._database.rows(query, (*key, number))):
            return self._entries(rows)[0]
        raise NotFoundError(f"'{key.name}' has no revision {number}; `skilltrail log {key.name}` lists them.")

    def revision(self, key: SkillKey, number: int) -> Revision:
        entry = self.revision_entry(key, number)
        return Revision(number, str(entry.digest), (entry.details or {}).get("previous"))

    def was_revision(self, key: SkillKey, tree: str) -> bool:
        query = f"SELECT 1 FROM audit WHERE scope = ? AND name = ? AND tree = ? AND {_IS_REVISING} LIMIT 1"
        return bool(self._database.value(query, (*key, tree)))

    def knows_id(self, proposal_id: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM audit WHERE id = ? LIMIT 1", (proposal_id,)))

    def _entries(self, rows: list[Row]) -> list[HistoryEntry]:
        contents = Contents(self._fetch)
        return [_entry(row, contents) for row in rows]


def _entry(row: Row, contents: Contents) -> HistoryEntry:
    position, time, event, scope, name, actor, authenticated, id_, action, revision, tree, reason, encoded = (
        row
    )
    details = orjson.loads(encoded) if encoded else {}
    for text in details.keys() & ("source", "source_version", "value"):
        details[text] = contents.text(details[text])
    return HistoryEntry(
        position,
        event,
        time,
        details.pop("id", id_),
        action,
        name,
        actor,
        revision,
        contents.text(reason),
        scope,
        tree,
        bool(authenticated),
        tuple(details.pop("approved_by", ())),
        tuple(details.pop("edited_by", ())),
        details or None,
    )
