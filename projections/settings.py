"""The view of settings: the policy, each agent's tools, and each scope's tracked sources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skilltrail.projections.database import Database

if TYPE_CHECKING:
    from skilltrail.domain.records import Record


class LatestSettings:
    """The latest `value` that each type of event has stated, in each scope."""

    TABLES = {"settings": "(event TEXT, scope TEXT, value TEXT, PRIMARY KEY (event, scope)) WITHOUT ROWID"}
    INDEXES: dict[str, str] = {}

    def __init__(self, database: Database) -> None:
        self._database = database

    def apply(self, records: Sequence[Record]) -> None:
        """Keeps each value that is stated."""
        for record in records:
            if value := vars(record.event).get("value"):
                self._database.run(
                    "REPLACE INTO settings VALUES (?,?,?)", (record.event.type, record.scope, value)
                )

    def get(self, event: str, scope: str = "") -> str | None:
        """The value's digest."""
        query = "SELECT value FROM settings WHERE event = ? AND scope = ?"
        digest: str | None = self._database.value(query, (event, scope))
        return digest
