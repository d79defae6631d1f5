"""The usage log in PostgreSQL."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from skilltrail.adapters.storage.postgres.database import PostgresDatabase
from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.usage import (
    Totals,
    UsageFilter,
    UsageState,
    claim_batch,
    decoded,
    encoded,
    totals_of,
)

USAGE_SCHEMA = (
    'CREATE TABLE usage (position BIGINT PRIMARY KEY, time TEXT COLLATE "C" NOT NULL, event BYTEA NOT NULL)',
    """CREATE TABLE totals (scope TEXT COLLATE "C", name TEXT COLLATE "C", revision BIGINT, uses BIGINT,
        successes BIGINT, failures BIGINT, duration_ms DOUBLE PRECISION, last_used TEXT COLLATE "C",
        PRIMARY KEY (name, scope, revision))""",
    # Whoever appends holds this row until their commit, so positions become visible in order.
    """CREATE TABLE usage_state AS SELECT 0::bigint AS position,
        sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())) AS hash_key""",
)
_ADD_TO_TOTALS = """INSERT INTO totals AS old SELECT scope, name, revision, sum(uses), sum(successes),
        sum(failures), sum(duration_ms), max(last_used) FROM json_populate_recordset(NULL::totals, ?::json)
    GROUP BY scope, name, revision ON CONFLICT (name, scope, revision) DO UPDATE SET
        uses = old.uses + excluded.uses, successes = old.successes + excluded.successes,
        failures = old.failures + excluded.failures, duration_ms = old.duration_ms + excluded.duration_ms,
        last_used = greatest(old.last_used, excluded.last_used)"""


class PostgresUsage:
    """The UpstreamUsage of a PostgreSQL store."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]], timeout: float) -> None:
        database = self._database
        with database.transaction("BEGIN", timeout):
            if claim_batch(database, batch):
                statement = "UPDATE usage_state SET position = position + ? RETURNING position"
                first = database.value(statement, (len(events),)) - len(events) + 1
                self._insert(enumerate(events, first))
                self._add_to_totals(filter(None, map(totals_of, events)))

    def find(self, wanted: UsageFilter, after: int, limit: int) -> list[dict[str, Any]]:
        query = """SELECT position, event FROM usage WHERE position > ? AND position(?::bytea IN event) > 0
            AND time BETWEEN coalesce(?, time) AND coalesce(?, time) ORDER BY position LIMIT ?"""
        arguments = after, wanted.containing.encode(), wanted.since, wanted.until, limit
        return decoded(self._database.rows(query, arguments))

    def position(self) -> int:
        return int(self._database.rows("SELECT position FROM usage_state", (), SHORT_TIMEOUT)[0][0])

    def totals(self, key: SkillKey | None) -> list[Totals]:
        condition = "WHERE scope = ? AND name = ?" if key else ""
        query = f"SELECT * FROM totals {condition} ORDER BY name, scope, revision"
        return list(map(Totals._make, self._database.rows(query, key or (), SHORT_TIMEOUT)))

    def hash_key(self) -> bytes:
        return bytes(self._database.rows("SELECT hash_key FROM usage_state", (), SHORT_TIMEOUT)[0][0])

    def state(self) -> UsageState:
        with self._database.read():
            return UsageState(self.position(), self.hash_key(), self.totals(None))

    def prune(self, before: str) -> int:
        statement = """WITH gone AS (DELETE FROM usage WHERE position IN (SELECT position FROM usage
            WHERE time < ? ORDER BY position LIMIT 50000) RETURNING 1) SELECT count(*) FROM gone"""
        pruned = 0
        while removed := self._database.value(statement, (before,)):
            pruned += removed
        return pruned

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        with self._database.write():
            rows = [(encoded(event), position) for position, event in events.items()]
            self._database.run_many("UPDATE usage SET event = ? WHERE position = ?", rows)
        self._database.vacuum("usage")

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        statement = "UPDATE usage_state SET position = ?, hash_key = ? WHERE position = 0 RETURNING 1"
        with self._database.write():
            if not self._database.rows(statement, (state.position, state.hash_key)):
                raise ConflictError("This store has a usage log already; load into a new home or database.")
            self._insert((event["position"], event) for event in events)
            self._add_to_totals(state.totals)

    def _insert(self, events: Iterable[tuple[int, Mapping[str, Any]]]) -> None:
        with (
            self._database.connection() as connection,
            connection.cursor().copy("COPY usage FROM STDIN (FORMAT binary)") as copy,
        ):
            copy.set_types(["int8", "text", "bytea"])
            for position, event in events:
                copy.write_row((position, event["timestamp"], encoded(event)))

    def _add_to_totals(self, totals: Iterable[Totals]) -> None:
        self._database.run(_ADD_TO_TOTALS, (orjson.dumps([each._asdict() for each in totals]).decode(),))
