"""Folds records into the stored views. One fold serves a single commit and a whole rebuild."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from skilltrail.domain import events
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.records import Record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import ends_lineage, status_after
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import encode_traits
from skilltrail.domain.tree import document_path
from skilltrail.projections.database import Database, Row
from skilltrail.projections.views import PendingView, SkillView, Views

# The audit trail's columns that depend on the event: event, id, action, revision, tree and details.
Particulars = tuple[str, str | None, str | None, int | None, str | None, dict[str, object] | None]


def project(database: Database, records: Iterable[Record], contents: Contents) -> None:
    fold = _Fold(Views(database))
    fold.run(records)
    fold.save(lambda: contents)


def rebuild(database: Database, records: Iterable[Record], fetch: Callable[[str], bytes | None]) -> int:
    """Makes the views anew, and returns how many records that took."""
    views = Views(database)
    views.clear()
    fold = _Fold(views)
    fold.run(records)
    fold.save(lambda: Contents(fetch))
    views.index()
    return views.position()


class _Fold:
    """Audit rows stream to the database; of a skill or a proposal only the last state is written."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._landed: dict[tuple[str, str], tuple[int, events.Landed]] = {}
        self._lineage: dict[tuple[str, str], tuple[str | None, str | None]] = {}
        self._opened: dict[str, Record] = {}
        self._amended: dict[str, events.Change] = {}
        self._closed: list[str] = []
        self._erased: list[str] = []
        self._settings: dict[tuple[str, str], str] = {}

    def run(self, records: Iterable[Record]) -> None:
        self._views.database.run_many(
            "INSERT INTO audit VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)", self._rows(records)
        )

    def save(self, contents: Callable[[], Contents]) -> None:
        statements: dict[str, list[Any]] = {
            "INSERT OR REPLACE INTO skills VALUES (?,?,?,?,?,?,?,?,?,?,?)": [
                self._skill(SkillKey(*key), position, event, contents())
                for key, (position, event) in self._landed.items()
            ],
            "INSERT INTO pending VALUES (?,?,?,?,?,?,?,?,?,?,?,?)": list(
                map(_pending, self._opened.values())
            ),
            "UPDATE pending SET base = ?, tree = ? WHERE id = ?": [
                (change.base, change.tree, proposal_id) for proposal_id, change in self._amended.items()
            ],
            "DELETE FROM pending WHERE id = ?": [(proposal_id,) for proposal_id in self._closed],
            "INSERT OR IGNORE INTO erased VALUES (?)": [(digest,) for digest in self._erased],
            "INSERT OR REPLACE INTO settings VALUES (?,?,?)": [
                (*key, value) for key, value in self._settings.items()
            ],
        }
        for statement, rows in statements.items():
            if rows:
                self._views.database.run_many(statement, rows)

    def _rows(self, records: Iterable[Record]) -> Iterator[Row]:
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
            self._amended[event.id] = event.change
        else:
            self._opened[event.id] = record
        seen = event.type == "proposed" and event.seen_by
        details: dict[str, object] | None = {"seen_by": seen} if seen else None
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
            self._erased += event.erasures()
        fields = vars(event)
        details = {name: fields[name] for name in _DETAILS[type(event)] if fields[name]}
        return event.type, event.id, event.action, event.revision, event.tree, details or None

    def _purged(self, _: Record, event: events.Purged) -> Particulars:
        self._erased += event.erased
        return event.type, None, None, None, None, None

    def _configured(self, record: Record, event: events.PolicySet | events.ToolsDeclared) -> Particulars:
        self._settings[event.type, record.scope] = event.value
        return event.type, None, None, None, None, {"value": event.value}

    def _foreign(self, _: Record, event: events.EntryImported) -> Particulars:
        # Its id is another tool's, so it stays out of the column that proposals are looked up by.
        return event.event, None, event.action, None, None, {"occurred_at": event.occurred_at, "id": event.id}

    def _close(self, proposal_id: str) -> None:
        if self._opened.pop(proposal_id, None) is None:
            self._closed.append(proposal_id)

    def _skill(self, key: SkillKey, position: int, event: events.Landed, contents: Contents) -> SkillView:
        lineage = self._lineage.get(key)
        if lineage is None:
            stored = self._views.skill(key)
            lineage = (stored.source, stored.upstream) if stored else (None, None)
        status = status_after(event)
        described = _describe(key.name, event.tree, contents) if status == "active" else ("", "", "")
        return SkillView(*key, status, event.revision, event.tree, *described, position, *lineage)


def _pending(record: Record) -> PendingView:
    event = record.event
    assert isinstance(event, events.Offered)
    change = event.change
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
    )


def _describe(name: str, tree_digest: str, contents: Contents) -> tuple[str, str, str]:
    try:
        tree = contents.tree(tree_digest)
        digest = tree[document_path(tree)].digest
        document = read_document(contents.read(digest), name)
    except (ErasedError, InvalidInputError):
        # A copy that is catching up can pass a revision that a later event has erased.
        return "", "", ""
    return digest, document.description, encode_traits(document.fields)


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
_HANDLERS: dict[type[events.Event], Callable[[_Fold, Record, Any], Particulars]] = {
    **dict.fromkeys((events.Proposed, events.CandidateProposed, events.Amended), _Fold._offered),
    events.Approved: _Fold._approved,
    **dict.fromkeys((events.ApprovalFailed, events.Rejected, events.Superseded), _Fold._declined),
    **dict.fromkeys(_LANDED, _Fold._changed),
    events.Purged: _Fold._purged,
    **dict.fromkeys((events.PolicySet, events.ToolsDeclared), _Fold._configured),
    events.EntryImported: _Fold._foreign,
}
