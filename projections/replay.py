"""Folds records into the stored views. One fold serves a single commit and a whole rebuild."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import orjson

from skilltrail.domain import events
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.domain.records import Record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import ends_lineage, status_after
from skilltrail.projections.database import Database, Row
from skilltrail.projections.describing import describe
from skilltrail.projections.views import PendingView, SkillView, Views

# The audit trail's columns that depend on the event: event, id, action, revision, tree and details.
Particulars = tuple[str, str | None, str | None, int | None, str | None, dict[str, object] | None]


def project(database: Database, records: Iterable[Record], contents: Contents) -> None:
    _apply(database, records, lambda: contents)


def rebuild(database: Database, records: Iterable[Record], fetch: Callable[[str], bytes | None]) -> int:
    """Makes the views anew, and returns how many records that took.

    The old views may be the only witness of events that were removed, so then it refuses and keeps them.
    """
    views = Views(database)
    with database.write(), uncollected():
        seen = views.witnessed()
        views.clear()
        _apply(database, records, lambda: Contents(fetch))
        count = database.value("SELECT count(*) FROM audit")
        if count < seen:
            raise StoreError(
                f"The history has {count:,} events and its views have seen {seen:,}, so rebuilding would "
                "hide that some were removed. Run `skilltrail verify`, then load a backup into a new home, "
                "or go on without them with `skilltrail rebuild --accept-loss`."
            )
        views.index()
        return int(count)


@contextmanager
def uncollected() -> Iterator[None]:
    """A walk of the whole history makes no cycles, and looking for them would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _apply(database: Database, records: Iterable[Record], contents: Callable[[], Contents]) -> None:
    fold = Fold(Views(database).skill)
    database.run_many("INSERT INTO audit VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", fold.rows(records))
    for table, rows in fold.tables(contents).items():
        if rows:
            database.run_many(f"REPLACE INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
    if fold.amended:
        changes = [
            (change.base, change.tree, change.upstream, proposal) for proposal, change in fold.amended.items()
        ]
        database.run_many("UPDATE pending SET base = ?, tree = ?, upstream = ? WHERE id = ?", changes)
    if fold.closed:
        database.run_many("DELETE FROM pending WHERE id = ?", [(proposal,) for proposal in fold.closed])


class Fold:
    """Audit rows stream out of it; of a skill or a proposal it keeps only the last state.

    `earlier` gives a skill as it was before the first of the records.
    """

    def __init__(self, earlier: Callable[[SkillKey], SkillView | None] = lambda _: None) -> None:
        self._earlier = earlier
        self._landed: dict[tuple[str, str], tuple[int, events.Landed]] = {}
        self._lineage: dict[tuple[str, str], tuple[str | None, str | None]] = {}
        self._opened: dict[str, Record] = {}
        self._settings: dict[tuple[str, str], str] = {}
        self.amended: dict[str, events.Change] = {}
        # Proposals that were opened before the first of the records.
        self.closed: list[str] = []
        self.erased: set[str] = set()

    def tables(self, contents: Callable[[], Contents]) -> dict[str, list[Row]]:
        """The rows that the records so far leave in each view, other than the audit trail."""
        return {
            "skills": [
                self._skill(SkillKey(*key), position, event, contents())
                for key, (position, event) in self._landed.items()
            ],
            "pending": self.pending(),
            "erased": [(digest,) for digest in self.erased],
            "settings": [(*key, value) for key, value in self._settings.items()],
        }

    def pending(self) -> list[Any]:
        return [_pending(record, self.amended.get(proposal)) for proposal, record in self._opened.items()]

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        for record in records:
            event = record.event
            kind, proposal_id, action, revision, tree, details = _HANDLERS[type(event)](self, record, event)
            yield (
                record.position,
                record.time,
                kind,
                record.scope,
                record.name,
                record.actor,
                int(record.authenticated),
                proposal_id,
                action,
                revision,
                tree,
                record.reason,
                details and orjson.dumps(details),
            )

    def _offered(
        self, record: Record, event: events.Proposed | events.CandidateProposed | events.Amended
    ) -> Particulars:
        if event.type == "amended":
            self.amended[event.id] = event.change
        else:
            self._opened[event.id] = record
        stated = {"seen_by": getattr(event, "seen_by", None), "base": event.change.base}
        details: dict[str, object] | None = {name: value for name, value in stated.items() if value} or None
        return event.type, event.id, event.change.action, event.revision, event.change.tree, details

    def _approved(self, _: Record, event: events.Approved) -> Particulars:
        return event.type, event.id, event.action, event.revision, event.tree, None

    def _declined(
        self, _: Record, event: events.ApprovalFailed | events.Rejected | events.Superseded
    ) -> Particulars:
        if event.type != "approval_failed":
            self._close(event.id)
        return event.type, event.id, event.action, None, None, None

    def _changed(self, record: Record, event: Any) -> Particulars:
        key = record.scope, record.name
        self._landed[key] = record.position, event
        if event.id:
            self._close(event.id)
        if event.type == "imported":
            self._lineage[key] = event.source, event.upstream
        elif ends_lineage(event):
            self._lineage[key] = None, None
            self.erased.update(event.erasures())
        fields = vars(event)
        details = {name: fields[name] for name in _DETAILS[type(event)] if fields[name]}
        return event.type, event.id, event.action, event.revision, event.tree, details or None

    def _purged(self, _: Record, event: events.Purged) -> Particulars:
        self.erased.update(event.erased)
        return event.type, None, None, None, None, None

    def _configured(self, record: Record, event: events.PolicySet | events.ToolsDeclared) -> Particulars:
        self._settings[event.type, record.scope] = event.value
        return event.type, None, None, None, None, {"value": event.value}

    def _foreign(self, _: Record, event: events.EntryImported) -> Particulars:
        # Its id is another tool's, so it stays out of the column that proposals are looked up by.
        return event.event, None, event.action, None, None, {"occurred_at": event.occurred_at, "id": event.id}

    def _close(self, proposal_id: str) -> None:
        if self._opened.pop(proposal_id, None) is None:
            self.closed.append(proposal_id)

    def _skill(self, key: SkillKey, position: int, event: events.Landed, contents: Contents) -> SkillView:
        lineage = self._lineage.get(key)
        if lineage is None:
            stored = self._earlier(key)
            lineage = (stored.source, stored.upstream) if stored else (None, None)
        status = status_after(event)
        described = describe(key.name, event.tree, contents) if status == "active" else ("", "", "")
        return SkillView(*key, status, event.revision, event.tree, *described, position, *lineage)


def _pending(record: Record, amended: events.Change | None) -> PendingView:
    event = record.event
    assert isinstance(event, events.Offered)
    change = amended or event.change
    return PendingView(
        event.id,
        *record.key,
        change.action,
        change.base,
        change.tree,
        change.permanent,
        record.actor,
        record.time,
        record.reason,
        event.candidate if isinstance(event, events.CandidateProposed) else None,
        record.position,
        change.source,
        change.upstream,
        getattr(event, "seen_by", None) or record.actor,
    )


_LANDED: tuple[type[events.Landed], ...] = (
    *events.Revised.__subclasses__(),
    events.Archived,
    events.Restored,
    events.Deleted,
)
_DETAILS: dict[type[events.Landed], list[str]] = {
    kind: [
        name
        for name in ("approved_by", "edited_by", "previous", "to", "source", "source_version")
        if name in kind.model_fields
    ]
    for kind in _LANDED
}
_HANDLERS: dict[type[events.Event], Callable[[Fold, Record, Any], Particulars]] = {
    **dict.fromkeys((events.Proposed, events.CandidateProposed, events.Amended), Fold._offered),
    events.Approved: Fold._approved,
    **dict.fromkeys((events.ApprovalFailed, events.Rejected, events.Superseded), Fold._declined),
    **dict.fromkeys(_LANDED, Fold._changed),
    events.Purged: Fold._purged,
    **dict.fromkeys((events.PolicySet, events.ToolsDeclared), Fold._configured),
    events.EntryImported: Fold._foreign,
}
