"""A store in PostgreSQL. Each machine decides on its replica, while it holds the database's write lock.

Events go into the history's tables through eventsourcing's recorder.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from skilltrail.adapters.storage.local import ACCESS_SCHEMA
from skilltrail.adapters.storage.postgres.database import (
    SCHEMA,
    AdvisoryLock,
    Connection,
    PostgresDatabase,
    PostgresUrl,
)
from skilltrail.adapters.storage.postgres.usage import USAGE_SCHEMA, PostgresUsage
from skilltrail.adapters.storage.shared.replica import ReplicaEventStore, ReplicaStore, Replicator
from skilltrail.adapters.storage.shared.upstream import ALL_BLOBS, TIMEOUT, is_readable, retry_while_uncertain
from skilltrail.adapters.storage.sqlite import paged
from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import FORMAT, GENESIS, check_format, split_hash
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.logs import log
from skilltrail.projections.usage import DELIVERIES_TABLE
from skilltrail.service.ports import PAGE_BYTES, PAGE_RECORDS, EventStore, Page, Receipt, Request, StoredRow

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand
    from skilltrail.domain.records import StoredRecord

# Also the channel that the recorder notifies.
TABLE = "history"
# An advisory lock, since a table lock would make each write wait for autovacuum to give way.
_LOCK = f"SELECT pg_advisory_xact_lock({int.from_bytes(b'skltrail')})"
_SENDER_LOCK = int.from_bytes(b"sklthook")
_HAS_TABLE = f"SELECT 1 FROM pg_tables WHERE schemaname = '{SCHEMA}' AND tablename = ?"
_TABLES = (
    # `position` is where the blob came in, so a copy finds its new blobs without reading any tree.
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, position BIGINT NOT NULL, content BYTEA NOT NULL)",
    "CREATE INDEX ON blobs (position)",
    *ACCESS_SCHEMA,
    *USAGE_SCHEMA,
    DELIVERIES_TABLE,
    f"CREATE TABLE format AS SELECT {FORMAT} AS version",
)
_HEAD = "SELECT notification_id, substr(state, 1, 80) FROM history ORDER BY notification_id DESC LIMIT 1"
# One statement, and so one moment: the records from a position on, their blobs, and where the history ends.
_PAGE = f"""WITH start AS (SELECT ?::bigint AS at), sizes AS (
        SELECT position, sum(octet_length(content)) OVER (ORDER BY position) AS total FROM blobs
        WHERE position > (SELECT at FROM start) AND position <= (SELECT at + {PAGE_RECORDS} FROM start)),
    stop AS (SELECT coalesce(min(position), (SELECT at + {PAGE_RECORDS} FROM start)) AS at
        FROM sizes WHERE total > {PAGE_BYTES})
    SELECT notification_id, NULL, state FROM history
        WHERE notification_id BETWEEN (SELECT at FROM start) AND (SELECT at FROM stop)
    UNION ALL SELECT position, digest, content FROM blobs
        WHERE position > (SELECT at FROM start) AND position <= (SELECT at FROM stop)
    UNION ALL SELECT coalesce(max(notification_id), 0), NULL, NULL FROM history"""
# A commit that fails leaves a gap in a sequence. Setting it keeps each row's id equal to its position.
_ADD_BLOBS = """WITH added AS (INSERT INTO blobs SELECT digest, ?, content
        FROM unnest(%b::text[], %b::bytea[]) AS new (digest, content) ON CONFLICT DO NOTHING)
    SELECT setval('history_notification_id_seq', ?, false)"""


class PostgresHistory:
    """The shared history in PostgreSQL, which replicas pull from and append to."""

    def __init__(self, url: PostgresUrl) -> None:
        self.name = url.name
        self.database = PostgresDatabase(url, _prepare)

    def locked(self) -> AbstractContextManager[None]:
        """A transaction that holds the history's one write lock."""
        return self.database.transaction(f"BEGIN; {_LOCK}")

    def pull(self, after: int, timeout: float, wait: float = 0) -> Page:
        deadline = time.monotonic() + wait
        with self.database.connection(timeout) as connection:
            if wait and not connection.is_listening:
                connection.add_notify_handler(lambda _: setattr(connection, "was_notified", True))
                connection.execute(f"LISTEN {TABLE}")
                connection.is_listening = True
            while True:
                connection.was_notified = False
                position, opening = next(iter(connection.rows(_HEAD)), (0, None))
                if position != after:
                    return _page(connection, after)
                left = deadline - time.monotonic()
                if left <= 0 or not (connection.was_notified or is_readable(connection.fileno(), left)):
                    return Page(split_hash(opening)[0] if opening else GENESIS)

    def append(self, first: int, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None:
        """Under the lock. `first` is the next position."""
        from skilltrail.adapters.storage.event_store import RECORDS
        from skilltrail.adapters.storage.postgres.recorder import recorder_on

        with self.database.connection() as connection:
            connection.rows(_ADD_BLOBS, (first, list(blobs), list(blobs.values()), first))
            if batch:
                connection.recorder = connection.recorder or recorder_on(connection, TABLE)
                connection.recorder.insert_events(list(map(RECORDS.to_stored_event, batch)))
            if erased := [digest for item in batch for digest in item.record.event.erasures()]:
                connection.rows("DELETE FROM blobs WHERE digest = ANY(?)", (erased,))

    def place_blobs(self, positions: Mapping[str, int]) -> None:
        """Sets the position at which each blob came in."""
        statement = """UPDATE blobs SET position = new.position
            FROM unnest(?::text[], ?::bigint[]) AS new (digest, position) WHERE blobs.digest = new.digest"""
        self.database.run(statement, (list(positions), list(positions.values())))

    def rows(self, after: int = 0) -> Iterator[StoredRow]:
        query = f"""SELECT notification_id, originator_id, originator_version, topic, state FROM history
            WHERE notification_id > ? ORDER BY notification_id LIMIT {PAGE_RECORDS * 4}"""
        return paged(self.database, query, after)

    def blob(self, digest: str) -> bytes | None:
        content: bytes | None = self.database.value("SELECT content FROM blobs WHERE digest = ?", (digest,))
        return content

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        query = "SELECT digest, content FROM blobs WHERE digest > ? ORDER BY digest LIMIT 32"
        return paged(self.database, query, "")

    def close(self) -> None:
        self.database.close()


def _page(connection: Connection, after: int) -> Page:
    rows = connection.rows(_PAGE, (after,))
    states = {position: content for position, digest, content in rows if content is not None and not digest}
    head = next(position for position, _, content in rows if content is None)
    if after and after not in states:
        return Page(None)
    anchor = split_hash(states.pop(after))[0] if after else GENESIS
    blobs = {digest: content for _, digest, content in rows if digest}
    more = max(states, default=head) < head
    return Page(anchor, [states[position] for position in sorted(states)], blobs, more)


def _prepare(connection: Connection) -> None:
    """Makes the tables on first use, in one commit, however many machines start at once."""
    if not connection.rows(_HAS_TABLE, ("format",)):
        connection.execute(f"BEGIN; {_LOCK}", prepare=False)
        if not connection.rows(_HAS_TABLE, ("format",)):
            _create_tables(connection)
        connection.commit()
    check_format(connection.rows("SELECT version FROM format")[0][0])


def _create_tables(connection: Connection) -> None:
    from skilltrail.adapters.storage.postgres.recorder import recorder_on

    # An administrator may have made the schema for a user who cannot, and IF NOT EXISTS needs that right too.
    if not connection.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", (SCHEMA,)):
        connection.execute(f"CREATE SCHEMA {SCHEMA}")
    recorder_on(connection, TABLE).create_table()
    for statement in _TABLES:
        connection.execute(statement, prepare=False)


class PostgresStore(ReplicaStore):
    """A store whose history and usage log are in PostgreSQL."""

    def __init__(self, url: PostgresUrl, folder: str, max_pending: int, *, as_found: bool = False) -> None:
        self._history = PostgresHistory(url)
        super().__init__(folder, max_pending, as_found=as_found)
        self._access_database = self._history.database
        self.connect(self._history, PostgresUsage(self._history.database), ALL_BLOBS)

    @cached_property
    def event_store(self) -> EventStore:
        return _PostgresEventStore(self._history, self._replicator)

    def execute(self, batch: Sequence[AnyCommand], actor: Actor, request: Request | None = None) -> Receipt:
        """Names every batch, so that it can find out what became of a commit whose answer was lost."""
        self._confirm_up()
        named = request or Request(os.urandom(16).hex())
        receipt = retry_while_uncertain(lambda: self._command_bus.execute(batch, actor, named))
        if receipt.erased:
            self._history.database.vacuum("blobs")
        return receipt

    def _has_access_table(self, name: str) -> bool:
        return bool(self._history.database.value(_HAS_TABLE, (name,)))

    def _sender_lock(self) -> AdvisoryLock:
        return AdvisoryLock(self._history.database.url, _SENDER_LOCK)


class _PostgresEventStore(ReplicaEventStore):
    def __init__(self, history: PostgresHistory, replicator: Replicator) -> None:
        super().__init__(history, replicator)
        self._history = history
        self._has_loose_blobs = False

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with ExitStack() as replica:
            with self._history.locked():
                self._replicator.catch_up(TIMEOUT)
                # Not synced: what a power cut takes from the replica is pulled again.
                replica.enter_context(self._replicator.event_store().transaction(durable=False))
                self._has_loose_blobs = False
                yield
                if self._has_loose_blobs:
                    self._place_blobs()
            try:
                replica.close()
            except StoreError as error:
                log.warning("The change is made, but this machine's copy is behind. %s", error)

    def append(self, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None:
        first = self._replicator.progress().head + 1
        self._has_loose_blobs |= not batch
        self._history.append(first, batch, blobs)
        self._replicator.event_store().append(batch, blobs)
        self._replicator.advance(batch, first + len(batch) - 1)

    def _place_blobs(self) -> None:
        """A backup's blobs are loaded apart from its records, but a replica needs each with its record."""
        replica = self._replicator.event_store()
        positions: dict[str, int] = {}
        for record in replica.records():
            for digest in record.blobs(Contents(replica.blob)):
                positions.setdefault(digest, record.position)
            for digest in record.event.erasures():
                positions.pop(digest, None)
        self._history.place_blobs(positions)
