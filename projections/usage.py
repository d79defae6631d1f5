"""The usage log: uses, outcomes and runs. It is unchained and can be pruned; its totals stay."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from skilltrail.domain.chain import FORMAT, check_format
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.errors import ConflictError, DamagedError, StoreError
from skilltrail.domain.scopes import SkillKey
from skilltrail.lazy import orjson
from skilltrail.projections.database import Database, Row, not_as_defined
from skilltrail.projections.gaps import GAPS_TABLE, Gaps, gaps_in, note_gap
from skilltrail.projections.holdings import HELD, HoldingReports, holdings_table
from skilltrail.projections.use_index import STEP, UseCount, UseIndex, UseQuery, index_tables

_TABLES = {
    # AUTOINCREMENT: a position is never used twice, even after everything is pruned.
    "usage": "(position INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT, event BLOB)",
    # Revision 0 stands for a source skill's unreviewed text.
    "totals": """(scope TEXT, name TEXT, revision INTEGER, uses INTEGER, successes INTEGER,
        failures INTEGER, duration_ms REAL, last_used TEXT,
        PRIMARY KEY (name, scope, revision)) WITHOUT ROWID""",
    "hash_key": "(key BLOB NOT NULL)",
}
# An earlier release's log lacks these. They are made on first use, so that opening a log writes nothing.
_LATER_TABLES = index_tables() | holdings_table() | GAPS_TABLE
_ADD_TO_TOTALS = """INSERT INTO totals VALUES (?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE SET
    uses = uses + excluded.uses, successes = successes + excluded.successes,
    failures = failures + excluded.failures, duration_ms = duration_ms + excluded.duration_ms,
    last_used = max(last_used, excluded.last_used)"""

DELIVERIES_TABLE = "CREATE TABLE IF NOT EXISTS deliveries (batch TEXT PRIMARY KEY, time TEXT NOT NULL)"
# A machine that lost an answer and then stays off for longer than this counts that batch twice.
_BATCHES_KEPT_FOR = timedelta(days=90)
_IS_READABLE = "(json_valid(CAST(event AS TEXT)) AND CAST(event AS TEXT) LIKE '{%') IS TRUE"


class Totals(NamedTuple):
    """The uses and outcomes of one revision."""

    scope: str
    name: str
    revision: int
    uses: int
    successes: int
    failures: int
    duration_ms: float
    # Empty if only outcomes were recorded.
    last_used: str


class UsageState(NamedTuple):
    """All that the log knows beside its events."""

    position: int
    hash_key: bytes
    totals: list[Totals]


class UsageFilter(NamedTuple):
    """Which usage events are wanted."""

    # A part of the event's JSON.
    containing: str = ""
    # Both ends count.
    since: str | None = None
    until: str | None = None


class UsageLog:
    """The usage log in one SQLite database."""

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
            if totals := totals_of(event):
                database.run(_ADD_TO_TOTALS, totals)
            position = database.run(
                "INSERT INTO usage VALUES (NULL, ?, ?)", (event["timestamp"], orjson.dumps(event))
            )
        if position % STEP == 0:
            with suppress(StoreError):  # The use is recorded, and the next question meets the fault.
                self._index().step(2 * STEP)
        return position

    def report(self, report: Mapping[str, Any]) -> None:
        """Stores what a machine or a process holds: see `holdings.py`."""
        with self.database.write(durable=False):
            self._reports().put(report)

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]]) -> None:
        """Appends the events of a client's outbox, unless a batch of that name has been delivered before."""
        with self.database.write():
            self.database.run(DELIVERIES_TABLE)
            if claim_batch(self.database, batch):
                for event in events:
                    (self.report if event["type"] == HELD else self.append)(event)

    def read(self, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        """The events after a position."""
        return self.find(UsageFilter(), after, limit)

    def find(self, wanted: UsageFilter, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        """The events after a position that match."""
        return self._stored(wanted, after, limit)

    def stream(self, wanted: UsageFilter) -> Iterator[dict[str, Any]]:
        """Every event that matches, oldest first, in bounded memory."""
        after = 0
        while page := self.find(wanted, after):
            after = page[-1]["position"]
            yield from page

    def count(self, query: UseQuery) -> list[UseCount]:
        """The uses that match, added up."""
        return self._index().count(query)

    def has_sound_index(self) -> bool:
        """Whether the index of uses agrees with the events. One that is yet to be made does."""
        with self.database.read():
            if not_as_defined(self.database, _LATER_TABLES):
                return True
            return self._index().is_sound(self.position(), self.gaps().get("pruned", ""))

    def reports(self) -> list[dict[str, Any]]:
        """What each machine and process last said that it holds, oldest first."""
        return [] if not_as_defined(self.database, holdings_table()) else self._reports().all()

    def gaps(self) -> Gaps:
        """What pruning and loading have left out."""
        return {} if not_as_defined(self.database, GAPS_TABLE) else gaps_in(self.database)

    def waiting(self) -> dict[str, int]:
        """By agent, the uses on this machine that have not reached a shared store."""
        return {}

    def position(self) -> int:
        """The last position that was given out, even if its event has been pruned."""
        return self.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'usage'") or 0

    def totals(self, key: SkillKey | None = None) -> list[Totals]:
        """The totals of one skill's revisions, or of every skill's."""
        condition = "WHERE scope = ? AND name = ?" if key else ""
        rows = self.database.rows(
            f"SELECT * FROM totals {condition} ORDER BY name, scope, revision", key or ()
        )
        return list(map(Totals._make, rows))

    def uses_by_name(self) -> dict[str, int]:
        """How often the skills of each name were used."""
        return dict(self.database.rows("SELECT name, sum(uses) FROM totals GROUP BY name"))

    def hash_key(self) -> bytes:
        """The key that tool inputs are hashed with, so that nobody can guess an input from its hash."""
        return bytes(self.database.value("SELECT key FROM hash_key"))

    def state(self) -> UsageState:
        """The position, the key and the totals, as of one moment."""
        with self.database.read():
            return UsageState(self.position(), self.hash_key(), self.totals())

    def prune(self, before: str) -> int:
        """Removes the events older than a time, and returns their number. The totals stay."""
        pruned = 0
        # In steps, so that agents can record their uses meanwhile.
        statement = """DELETE FROM usage WHERE position IN
            (SELECT position FROM usage WHERE time < ? ORDER BY position LIMIT 10000) RETURNING 1"""
        database = self._upgraded()
        if database.value("SELECT 1 FROM usage WHERE time < ? LIMIT 1", (before,)):
            note_gap(database, "pruned", min(before, now()))
        while removed := database.rows(statement, (before,)):
            pruned += len(removed)
        self._index().prune(before)
        return pruned

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        """Replaces the events at these positions, and leaves no trace of what they or pruned ones were."""
        with self.database.write():
            self.database.run_many(
                "UPDATE usage SET event = ? WHERE position = ?",
                [(encoded(event), position) for position, event in events.items()],
            )
            self._index().clear()
        if self.database.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreError("A long-running reader keeps a copy of the usage log; purge again after it.")
        self._index().catch_up()

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        """Fills an empty log, keeping each event's position."""
        database = self.database
        with database.write():
            if self.position():
                raise ConflictError("This store has a usage log already; load into a new home or database.")
            rows = ((event["position"], event["timestamp"], encoded(event)) for event in events)
            database.run_many("INSERT INTO usage VALUES (?,?,?)", rows)
            database.run_many(_ADD_TO_TOTALS, state.totals)
            database.run("UPDATE hash_key SET key = ?", (state.hash_key,))
            database.run("DELETE FROM sqlite_sequence WHERE name = 'usage'")
            database.run("INSERT INTO sqlite_sequence VALUES ('usage', ?)", (state.position,))
        note_gap(self._upgraded(), "loaded", now())
        self._index().catch_up()

    def repair(self) -> None:
        """Makes the tables that are missing, and removes the events that cannot be read."""
        self._prepare()
        with self._database.write():
            self._make_tables([])
            self._database.run(f"DELETE FROM usage WHERE NOT {_IS_READABLE}")
            self._index().clear()
        self._index().catch_up()

    def _stored(self, wanted: UsageFilter, after: int, limit: int) -> list[dict[str, Any]]:
        query = """SELECT position, event FROM usage WHERE position > ? AND instr(event, ?) > 0
            AND time BETWEEN coalesce(?, time) AND coalesce(?, time) ORDER BY position LIMIT ?"""
        arguments = after, wanted.containing.encode(), wanted.since, wanted.until, limit
        return decoded(self.database.rows(query, arguments))

    def _index(self) -> UseIndex:
        return UseIndex(self._upgraded(), partial(self._stored, UsageFilter()))

    def _reports(self) -> HoldingReports:
        return HoldingReports(self._upgraded())

    def _upgraded(self) -> Database:
        if not_as_defined(database := self.database, _LATER_TABLES):
            with database.write(durable=False):
                # The index's tables make sense only together.
                for tables in (index_tables(), holdings_table(), GAPS_TABLE):
                    for table in tables if not_as_defined(database, tables) else ():
                        database.run(f"DROP TABLE IF EXISTS {table}")
                        database.run(f"CREATE TABLE {table} {tables[table]}")
        return database

    def _prepare(self) -> None:
        database = self._database
        check_format(database.value("PRAGMA user_version"))
        if not_as_defined(database, _TABLES):
            with database.write(durable=False):
                self._make_tables(not_as_defined(database, _TABLES))
        self._prepared = True

    def _make_tables(self, missing: list[str]) -> None:
        database = self._database
        for table in missing:
            database.run(f"CREATE TABLE IF NOT EXISTS {table} {_TABLES[table]}")
        database.run("INSERT INTO hash_key SELECT randomblob(32) WHERE NOT EXISTS (SELECT 1 FROM hash_key)")
        if "totals" in missing:
            events = decoded(database.rows(f"SELECT position, event FROM usage WHERE {_IS_READABLE}"))
            database.run_many(_ADD_TO_TOTALS, filter(None, map(totals_of, events)))
        database.run(f"PRAGMA user_version={FORMAT}")


def claim_batch(database: Database, batch: str) -> bool:
    """Records a batch's name in the transaction that appends it. False if it was there already."""
    if batch.endswith("000"):  # One random name in 4,096.
        oldest = timestamp(datetime.now(UTC) - _BATCHES_KEPT_FOR)
        database.run("DELETE FROM deliveries WHERE time < ?", (oldest,))
    statement = "INSERT INTO deliveries VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(database.rows(statement, (batch, now())))


def decoded(rows: list[Row]) -> list[dict[str, Any]]:
    """The events in rows of a position and JSON."""
    try:
        return [{**orjson.loads(event), "position": position} for position, event in rows]
    except (ValueError, TypeError) as error:
        raise DamagedError("The usage log has a damaged event; `skilltrail rebuild` removes it.") from error


def encoded(event: Mapping[str, Any]) -> bytes:
    """An event as it is stored."""
    return orjson.dumps({field: value for field, value in event.items() if field != "position"})


def totals_of(event: Mapping[str, Any]) -> Totals | None:
    """What one event adds to the totals."""
    match event["type"]:
        case "skill:invoked":
            counts = 1, 0, 0, 0.0, event["timestamp"]
        case "skill:completed":
            succeeded = event["outcome"] == "succeeded"
            counts = 0, int(succeeded), int(not succeeded), event["duration_ms"], ""
        case _:
            return None
    return Totals(event["scope"], event["skill"], event["revision"] or 0, *counts)
