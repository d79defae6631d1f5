"""The usage log: uses, outcomes and runs. It is unchained and can be pruned; its totals stay."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from skilltrail.domain.chain import FORMAT, check_format
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.database import Database

_SCHEMA = (
    # AUTOINCREMENT: a position is never used twice, even after everything is pruned.
    "CREATE TABLE usage (position INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT, event BLOB)",
    # Revision 0 stands for a source skill's unreviewed text.
    """CREATE TABLE totals (scope TEXT, name TEXT, revision INTEGER, uses INTEGER, successes INTEGER,
        failures INTEGER, duration_ms REAL, last_used TEXT,
        PRIMARY KEY (name, scope, revision)) WITHOUT ROWID""",
    "CREATE TABLE hash_key (key BLOB NOT NULL)",
    "INSERT INTO hash_key VALUES (randomblob(32))",
)
_ADD_TO_TOTALS = """INSERT INTO totals VALUES (?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
    uses = uses + excluded.uses, successes = successes + excluded.successes,
    failures = failures + excluded.failures, duration_ms = duration_ms + excluded.duration_ms,
    last_used = max(last_used, excluded.last_used)"""


class Totals(NamedTuple):
    scope: str
    name: str
    revision: int
    uses: int
    successes: int
    failures: int
    duration_ms: float
    # Empty if only outcomes were recorded.
    last_used: str


class UsageLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._prepared = False

    @property
    def database(self) -> Database:
        if not self._prepared:
            self._prepare()
        return self._database

    def append(self, event: Mapping[str, Any]) -> int:
        """Stores a redacted event, as the bus carries it, and returns its position."""
        database = self.database
        # Not synced: a use survives a killed process, and only a power cut can lose the last few.
        with database.write(durable=False):
            if totals := _totals_of(event):
                database.run(_ADD_TO_TOTALS, totals)
            return database.run(
                "INSERT INTO usage VALUES (NULL, ?, ?)", (event["timestamp"], orjson.dumps(event))
            )

    def read(self, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        query = "SELECT position, event FROM usage WHERE position > ? ORDER BY position LIMIT ?"
        rows = self.database.rows(query, (after, limit))
        return [{**orjson.loads(event), "position": position} for position, event in rows]

    def totals(self, key: SkillKey | None = None) -> list[Totals]:
        condition = "WHERE scope = ? AND name = ?" if key else ""
        rows = self.database.rows(
            f"SELECT * FROM totals {condition} ORDER BY name, scope, revision", key or ()
        )
        return list(map(Totals._make, rows))

    def uses_by_name(self) -> dict[str, int]:
        return dict(self.database.rows("SELECT name, sum(uses) FROM totals GROUP BY name"))

    def hash_key(self) -> bytes:
        """The key that tool inputs are hashed with, so that nobody can guess an input from its hash."""
        return bytes(self.database.value("SELECT key FROM hash_key"))

    def _prepare(self) -> None:
        version = self._database.value("PRAGMA user_version")
        check_format(version)
        if not version:
            with self._database.write():
                if not self._database.value("PRAGMA user_version"):
                    for statement in (*_SCHEMA, f"PRAGMA user_version={FORMAT}"):
                        self._database.run(statement)
        self._prepared = True


def _totals_of(event: Mapping[str, Any]) -> Totals | None:
    match event["type"]:
        case "skill:invoked":
            counts = 1, 0, 0, 0.0, event["timestamp"]
        case "skill:completed":
            succeeded = event["outcome"] == "succeeded"
            counts = 0, int(succeeded), int(not succeeded), event["duration_ms"], ""
        case _:
            return None
    return Totals(event["scope"], event["skill"], event["revision"] or 0, *counts)
