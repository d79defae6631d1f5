"""The usage log in PostgreSQL."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import orjson

from skilltrail.adapters.storage.postgres.database import PostgresDatabase
from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT
from skilltrail.domain.clock import now
from skilltrail.domain.errors import ConflictError, StoreError, UnreachableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.logs import log
from skilltrail.projections.database import Row
from skilltrail.projections.gaps import GAPS_TABLE, Gaps, gaps_in, note_gap
from skilltrail.projections.holdings import HELD, HoldingReports, holdings_table
from skilltrail.projections.usage import (
    Totals,
    UsageFilter,
    UsageState,
    claim_batch,
    decoded,
    encoded,
    totals_of,
)
from skilltrail.projections.use_index import STEP, UseCount, UseIndex, UseQuery, index_tables

# An earlier release's store lacks these, until a user who may create tables first needs them.
_LATER_TABLES = index_tables('TEXT COLLATE "C"', "") | holdings_table("BYTEA") | GAPS_TABLE
_LATER_SCHEMA = tuple(f"CREATE TABLE IF NOT EXISTS {table} {it}" for table, it in _LATER_TABLES.items())
_IS_UPGRADED = f"""SELECT count(*) = {len(_LATER_TABLES)} FROM pg_tables
    WHERE schemaname = current_schema AND tablename IN {tuple(_LATER_TABLES)!r}"""
USAGE_SCHEMA = (
    'CREATE TABLE usage (position BIGINT PRIMARY KEY, time TEXT COLLATE "C" NOT NULL, event BYTEA NOT NULL)',
    """CREATE TABLE totals (scope TEXT COLLATE "C", name TEXT COLLATE "C", revision BIGINT, uses BIGINT,
        successes BIGINT, failures BIGINT, duration_ms DOUBLE PRECISION, last_used TEXT COLLATE "C",
        PRIMARY KEY (name, scope, revision))""",
    # Whoever appends holds this row until their commit, so positions become visible in order.
    """CREATE TABLE usage_state AS SELECT 0::bigint AS position,
        sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())) AS hash_key""",
    *_LATER_SCHEMA,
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
        self._is_upgraded = False

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]], timeout: float) -> None:
        if reports := [event for event in events if event["type"] == HELD]:
            self._put_reports(reports, timeout)
        if not (events := [event for event in events if event["type"] != HELD]):
            return
        database, first = self._database, 1
        with database.transaction("BEGIN", timeout):
            if claim_batch(database, batch):
                statement = "UPDATE usage_state SET position = position + ? RETURNING position"
                first = database.value(statement, (len(events),)) - len(events) + 1
                self._insert(enumerate(events, first))
                self._add_to_totals(filter(None, map(totals_of, events)))
        if (first - 1) % STEP + len(events) >= STEP:
            # Apart, so that no other delivery waits for it, and no fault of the index holds up an outbox.
            with suppress(StoreError), database.connection(timeout):
                self._index().step(2 * max(STEP, len(events)))

    def count(self, query: UseQuery) -> list[UseCount]:
        return self._index().count(query)

    def reports(self) -> list[dict[str, Any]]:
        return HoldingReports(self._upgraded()).all()

    def gaps(self) -> Gaps:
        return gaps_in(self._upgraded())

    def has_sound_index(self) -> bool:
        with self._database.read():
            if not self._database.value(_IS_UPGRADED):
                return True
            return self._index().is_sound(self.position(), self.gaps().get("pruned", ""))

    def reindex(self) -> None:
        index = self._index()
        index.clear()
        index.catch_up()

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
        if self._database.value("SELECT 1 FROM usage WHERE time < ? LIMIT 1", (before,)):
            note_gap(self._upgraded(), "pruned", min(before, now()))
        while removed := self._database.value(statement, (before,)):
            pruned += removed
        self._index().prune(before)
        return pruned

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        index = self._index()
        with self._database.write():
            rows = [(encoded(event), position) for position, event in events.items()]
            self._database.run_many("UPDATE usage SET event = ? WHERE position = ?", rows)
            index.clear()
        for table in ("usage", "uses", "observed_runs", "holdings"):
            self._database.vacuum(table)
        index.catch_up()

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        statement = "UPDATE usage_state SET position = ?, hash_key = ? WHERE position = 0 RETURNING 1"
        with self._database.write():
            if not self._database.rows(statement, (state.position, state.hash_key)):
                raise ConflictError("This store has a usage log already; load into a new home or database.")
            self._insert((event["position"], event) for event in events)
            self._add_to_totals(state.totals)
        note_gap(self._upgraded(), "loaded", now())
        self._index().catch_up()

    def _index(self) -> UseIndex:
        return _CopiedIndex(self._upgraded(), partial(self.find, UsageFilter()))

    def _put_reports(self, reports: Sequence[Mapping[str, Any]], timeout: float) -> None:
        try:
            with self._database.connection(timeout):
                for report in reports:
                    HoldingReports(self._upgraded()).put(report)
        except UnreachableError:
            raise
        except StoreError as error:  # The uses behind it in the outbox must still get through.
            log.warning("What this machine holds was not reported. %s", error)

    def _upgraded(self) -> PostgresDatabase:
        database = self._database
        if not (self._is_upgraded or database.value(_IS_UPGRADED)):
            with database.write():
                database.run("SELECT 1 FROM usage_state FOR UPDATE")
                for statement in () if database.value(_IS_UPGRADED) else _LATER_SCHEMA:
                    database.run(statement)
        self._is_upgraded = True
        return database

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


class _CopiedIndex(UseIndex):
    """The index, filled by COPY, which is several times quicker than inserts."""

    _database: PostgresDatabase

    def _insert(self, rows: Sequence[Row]) -> None:
        with (
            self._database.connection() as connection,
            connection.cursor().copy("COPY uses FROM STDIN") as copy,
        ):
            for row in rows:
                copy.write_row(row)
