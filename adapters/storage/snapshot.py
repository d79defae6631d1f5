"""A store's snapshot: one SQLite file with its events, blobs and views, from which a replica can start."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager

from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.chain import FORMAT, GENESIS, chain_hash, split_hash
from skilltrail.domain.errors import StoreError
from skilltrail.lazy import orjson
from skilltrail.projections.views import TABLES, Views

# `events` is laid out as eventsourcing's recorder expects. It is made here so that a reader need not load it.
HISTORY_SCHEMA = (
    """CREATE TABLE events (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB,
        PRIMARY KEY (originator_id, originator_version))""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
)
# These stay empty: each machine fills its own when it needs them.
_ON_DEMAND = ("snapshots", "holders", "holders_position")
_DEFINITIONS = "SELECT type, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY type = 'table' DESC, name"


def write_snapshot(store: str, path: str, disclosed: Callable[[], Collection[str]] | None) -> None:
    """Copies one state of a store into a new file, and holds up neither its readers nor its writers.

    Only the blobs that `disclosed` names go in, if it is given. It is asked once that state is fixed.
    """
    definitions = _definitions()
    with _draft(path) as snapshot:
        snapshot.execute("ATTACH ? AS store", (store,))
        snapshot.execute("BEGIN")
        for statement in (sql for kind, sql in definitions if kind != "trigger"):
            snapshot.execute(statement)
        for table in ("events", *(it for it in TABLES if it not in _ON_DEMAND)):
            snapshot.execute(f"INSERT INTO main.{table} SELECT * FROM store.{table}")
        copy = "INSERT INTO main.blobs SELECT * FROM store.blobs"
        if disclosed:
            digests = orjson.dumps(list(disclosed())).decode()
            snapshot.execute(f"{copy} WHERE digest IN (SELECT value FROM json_each(?))", (digests,))
        else:
            snapshot.execute(copy)
        for statement in (sql for kind, sql in definitions if kind == "trigger"):
            snapshot.execute(statement)
        snapshot.execute("COMMIT")


def make_replica(path: str, schema: Iterable[str], audience: str) -> None:
    """Checks a snapshot's layout and its whole chain, then adds what it lacks of a replica's `schema`."""
    with _draft(path) as snapshot:
        # Any other table or trigger could tell this machine where to write files.
        if snapshot.execute(_DEFINITIONS).fetchall() != _definitions():
            raise StoreError("The snapshot is laid out for another release.")
        previous, position = GENESIS, 0
        events = snapshot.execute("SELECT rowid, CAST(state AS BLOB) FROM events ORDER BY rowid")
        for position, (row, state) in enumerate(events, 1):
            claimed, body = split_hash(state or b"")
            if row != position or claimed != chain_hash(previous, body):
                raise StoreError(f"The snapshot's history is damaged at position {position}.")
            previous = claimed
        snapshot.execute("BEGIN")
        for statement in (it for it in schema if it not in HISTORY_SCHEMA):
            snapshot.execute(statement)
        snapshot.execute("INSERT INTO pulled VALUES (?, ?)", (audience, position))
        snapshot.execute(f"PRAGMA user_version={FORMAT}")
        snapshot.execute("COMMIT")


def _definitions() -> list[tuple[str, str]]:
    """The kind and the statement of all that a snapshot has, tables first."""
    with closing(SqliteDatabase(None)) as empty:
        for statement in HISTORY_SCHEMA:
            empty.run(statement)
        Views(empty).rebuild(accept_loss=True)
        return empty.rows(_DEFINITIONS)


@contextmanager
def _draft(path: str) -> Iterator[sqlite3.Connection]:
    """A file that nobody else has yet, and that is thrown away after any failure, needs no journal."""
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            yield connection
    except sqlite3.Error as error:
        raise StoreError(f"The snapshot failed ({error}).") from error
