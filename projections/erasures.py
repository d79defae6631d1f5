"""The view of what was erased on purpose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skilltrail.domain.event_types import ERASING
from skilltrail.projections.database import Database

if TYPE_CHECKING:
    from skilltrail.domain.records import Record


class Erasures:
    """The digests of the blobs that events have erased."""

    TABLES = {"erased": "(digest TEXT PRIMARY KEY, event TEXT) WITHOUT ROWID"}
    INDEXES: dict[str, str] = {}

    def __init__(self, database: Database) -> None:
        self._database = database

    def apply(self, records: Sequence[Record]) -> None:
        """Notes what each erases."""
        if erased := [
            (it, record.event.type)
            for record in records
            if record.event.type in ERASING
            for it in record.event.erasures()
        ]:
            self._database.run_many("REPLACE INTO erased VALUES (?, ?)", erased)

    def all(self) -> set[str]:
        """Every digest, also of what was stored again later."""
        return {digest for (digest,) in self._database.rows("SELECT digest FROM erased")}

    def accounts_for(self, digest: str) -> bool:
        """Whether the history holds this content, or has erased it on purpose."""
        query = "SELECT 1 FROM blobs WHERE digest = ?1 UNION ALL SELECT 1 FROM erased WHERE digest = ?1"
        return bool(self._database.value(query, (digest,)))

    def is_purged(self, digest: str) -> bool:
        """Whether a purge erased this content, and nobody has stored it again since."""
        query = """SELECT 1 FROM erased WHERE digest = ?1 AND event = 'purged'
            AND NOT EXISTS (SELECT 1 FROM blobs WHERE digest = ?1)"""
        return bool(self._database.value(query, (digest,)))

    def last_position(self) -> int:
        """That of the last event that may have erased content, or 0."""
        query = "SELECT max(position) FROM audit WHERE event = ?"
        return max(self._database.value(query, (event,)) or 0 for event in ERASING)
