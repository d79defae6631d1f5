"""Replication of a shared history to this machine, with the hash chain checked as it arrives."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import domain
from skilltrail.adapters.storage.shared.upstream import ALL_BLOBS, TIMEOUT, Upstream
from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.chain import GENESIS, chain_hash, split_hash
from skilltrail.domain.clock import now
from skilltrail.domain.errors import StoreError
from skilltrail.domain.event_types import lands
from skilltrail.logs import log
from skilltrail.projections.views import Views
from skilltrail.service.ports import Page

if TYPE_CHECKING:
    import skilltrail.domain.integrity  # noqa: F401
    from skilltrail.adapters.storage.event_store import SqliteEventStore
    from skilltrail.domain.records import StoredRecord


REPLICA_SCHEMA = (
    # Tokens of different roles can share a home, and a server gives each other blobs for the same records.
    "CREATE TABLE pulled (audience TEXT PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID",
    # `erasures` and `generation` count what has happened; the other two, what has been cleaned up after.
    """CREATE TABLE copy (generation INTEGER, erasures INTEGER, generation_tended INTEGER,
        erasures_tended INTEGER)""",
    "INSERT INTO copy VALUES (0, 0, 0, 0)",
    # The last record of each copy that the shared history did not continue, until its loss is accepted.
    "CREATE TABLE witnessed (position INTEGER, hash TEXT, path TEXT)",
    "CREATE TABLE bearers (token_digest TEXT PRIMARY KEY, name TEXT, role TEXT) WITHOUT ROWID",
)
_REPLACED = "replaced-{}.db"
_LAST_RECORD = "SELECT rowid, CAST(state AS BLOB) FROM events ORDER BY rowid DESC LIMIT 1"


class BrokenChainError(StoreError):
    """What the shared store sent does not hash as it claims."""


class Progress(NamedTuple):
    """How far a replica has got."""

    generation: int
    # The last record in the copy, and the last whose blobs this audience has pulled (None: never).
    head: int
    pulled: int | None
    # The hash of the record at `pulled`.
    anchor: str


class Replicator:
    """Pulls a shared history into a replica. `audience` names which blobs the upstream gives us."""

    def __init__(
        self,
        database: SqliteDatabase,
        event_store: Callable[[], SqliteEventStore],
        upstream: Upstream,
        audience: str,
    ) -> None:
        self._database = database
        self._views = Views(database)
        self._folder = os.path.dirname(str(database.path))
        self._event_store = event_store
        self._upstream = upstream
        self._audience = audience
        self._generation: int | None = None

    def progress(self) -> Progress:
        """How far the replica has got."""
        query = """SELECT generation, coalesce((SELECT max(rowid) FROM events), 0), position,
            (SELECT CAST(state AS BLOB) FROM events WHERE rowid = position)
            FROM copy LEFT JOIN pulled ON audience = ?"""
        generation, head, pulled, state = self._database.rows(query, (self._audience,))[0]
        return Progress(generation, head, pulled, split_hash(state)[0] if state else GENESIS)

    def catch_up(self, timeout: float, wait: float = 0) -> None:
        """Pulls what is new in one commit, so that no reader sees, and no folder gets, a state long past."""
        before = self.progress()
        page = self._upstream.pull(before.pulled or 0, timeout, wait)
        if not page.states and page.anchor == before.anchor and before.pulled == before.head:
            return
        with self.event_store().transaction(durable=False):
            if (progress := self.progress()) != before:
                # Another process of this home was quicker.
                page = self._upstream.pull(progress.pulled or 0, timeout)
            if not self._apply(page, timeout):
                [(position, state)] = self._database.rows(_LAST_RECORD) or [(0, b"")]
                cause = f"The history in {self._upstream.name} was replaced or restored"
                path = self._resync(cause, timeout)
                self._database.run(
                    "INSERT INTO witnessed VALUES (?,?,?)", (position, split_hash(state)[0], path)
                )

    def check(self) -> None:
        """Verifies the replica, from which every read on this machine is answered. Raises IntegrityError."""
        try:
            with self._database.read():
                event_store, pulled = self._event_store(), self.progress().pulled or 0
                chain, blobs = domain.integrity.ChainCheck(), domain.integrity.BlobCheck()
                for position, stream, version, topic, state in event_store.rows(
                    domain.integrity.BEFORE_ANY_ROW
                ):
                    record = chain.follow(state or b"", (position, stream, version, topic))
                    has_blobs = self._audience == ALL_BLOBS or lands(record.event)
                    if position <= pulled and has_blobs:
                        blobs.note(record, only_landed=self._audience != ALL_BLOBS)
                    else:
                        blobs.excuse([record])
                blobs.check(event_store.blobs())
                blobs.name_missing(event_store.records(), event_store.blob)
        except domain.integrity.IntegrityError as damage:
            message = f"This machine's copy is damaged; `skilltrail rebuild` fetches it anew. {damage}"
            raise domain.integrity.IntegrityError("copy", message, damage.position) from None

    def check_nothing_is_lost(self) -> None:
        """Raises IntegrityError if the replica has seen records that the shared history no longer has."""
        query = """SELECT position, hash, path, CAST(state AS BLOB) FROM witnessed
            LEFT JOIN events ON events.rowid = position WHERE position > 0"""
        for position, seen, path, state in self._database.rows(query):
            if not state or split_hash(state)[0] != seen:
                message = (
                    f"The history was cut or rewritten: it no longer has the event {position} in {path}."
                )
                raise domain.integrity.IntegrityError("tail", message, position)

    def accept_loss(self) -> None:
        """Forgets the records that the shared history no longer has."""
        self.catch_up(TIMEOUT)
        self._database.run("DELETE FROM witnessed")

    def resync_if_damaged(self) -> None:
        """Fetches a damaged replica anew. A sound one may be the only witness of a change upstream."""
        try:
            self.check()
        except StoreError:
            with self.event_store().transaction(durable=False):
                self._resync("This machine's copy was damaged", TIMEOUT)

    def event_store(self) -> SqliteEventStore:
        """The copy's, with nothing in its cache from a history that has been replaced."""
        event_store, generation = self._event_store(), self._database.value("SELECT generation FROM copy")
        if generation != self._generation:
            event_store.clear_cache()
            self._generation = generation
        return event_store

    def advance(self, batch: Sequence[StoredRecord], end: int) -> bool:
        """Notes that the copy has taken these, and all up to `end`. Returns whether anything was erased."""
        self._database.run("INSERT OR REPLACE INTO pulled VALUES (?, ?)", (self._audience, end))
        if erased := any(item.record.event.erasures() for item in batch):
            self._database.run("UPDATE copy SET erasures = erasures + 1")
        return erased

    def scrub_replaced_copies(self) -> None:
        """Removes erased blobs from the copies that were kept when the history was replaced."""
        erased = [(digest,) for digest in self._views.erasures.all()]
        for path in glob.glob(os.path.join(glob.escape(self._folder), _REPLACED.format("*"))):
            replaced = SqliteDatabase(path)
            with replaced.write():
                replaced.run_many("DELETE FROM blobs WHERE digest = ?", erased)
            replaced.scrub()
            replaced.close()

    def _apply(self, page: Page, timeout: float) -> bool:
        """False if the shared history does not continue the copy."""
        while True:
            progress = self.progress()
            start = progress.pulled or 0
            known = self._database.rows(
                "SELECT CAST(state AS BLOB) FROM events WHERE rowid > ? ORDER BY rowid LIMIT ?",
                (start, len(page.states)),
            )
            self._check_chain(page, start)
            if page.anchor != progress.anchor or known != [(state,) for state in page.states[: len(known)]]:
                return False
            end = start + len(page.states)
            self._append_page(page, len(known), end)
            if not page.more:
                return end >= progress.head
            page = self._upstream.pull(end, timeout)

    def _check_chain(self, page: Page, start: int) -> None:
        previous = page.anchor or GENESIS
        for position, state in enumerate(page.states, start + 1):
            claimed, body = split_hash(state)
            if claimed != chain_hash(previous, body):
                raise BrokenChainError(
                    f"The history in {self._upstream.name} is damaged at position {position}; "
                    "run `skilltrail verify`."
                )
            previous = claimed

    def _append_page(self, page: Page, known: int, end: int) -> None:
        batch = [
            domain.records.StoredRecord(domain.records.read_record(state), state)
            for state in page.states[known:]
        ]
        self._event_store().replicate(batch, page.blobs)
        if self.advance(batch, end):
            # What the store still has after an erasure was added again later.
            self._event_store().replicate([], page.blobs)
        with self._views.updating():
            self._views.apply(item.record for item in batch)

    def _resync(self, cause: str, timeout: float) -> str:
        """Returns where the old copy is kept. It may be the only record of what a restore has lost."""
        database, first_page = self._database, self._upstream.pull(0, timeout)
        path = os.path.join(self._folder, _REPLACED.format(now().replace(":", "")))
        database.save_as(path)
        for table in ("events", "blobs", "pulled"):
            database.run(f"DELETE FROM {table}")
        self._views.rebuild(accept_loss=True)
        database.run("UPDATE folders_position SET position = 0")
        database.run("UPDATE copy SET generation = generation + 1")
        self.event_store()
        log.warning("%s, so the copy here is made anew. The old one is %s.", cause, path)
        self._apply(first_page, timeout)
        return path
