"""A shared store as one machine sees it: a local replica that catches up before each read.

The hash chain is checked as it arrives.
"""

from __future__ import annotations

import glob
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import domain
from skilltrail.adapters.storage.local import USAGE_FILE, LocalStore
from skilltrail.adapters.storage.shared.outbox import UsageOutbox, forget_derived
from skilltrail.adapters.storage.shared.upstream import (
    ALL_BLOBS,
    SHORT_TIMEOUT,
    TIMEOUT,
    CircuitBreaker,
    Upstream,
    UpstreamUsage,
)
from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.chain import GENESIS, chain_hash, split_hash
from skilltrail.domain.clock import now
from skilltrail.domain.errors import NotAllowedError, StoreError, UnreachableError, UnwritableError
from skilltrail.domain.event_types import lands
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of
from skilltrail.logs import log
from skilltrail.projections.database import short_lock_timeout
from skilltrail.projections.views import Views
from skilltrail.service.ports import EventStore, Page, PullResult, StoredRow

if TYPE_CHECKING:
    import skilltrail.domain.integrity  # noqa: F401
    from skilltrail.adapters.storage.event_store import SqliteEventStore
    from skilltrail.domain.records import Head, StoredRecord
    from skilltrail.domain.skill import Skill

REPLICA_SCHEMA = (
    # Tokens of different roles can share a home, and a server gives each other blobs for the same records.
    "CREATE TABLE pulled (audience TEXT PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID",
    # `erasures` and `generation` count what has happened; the other two, what has been cleaned up after.
    """CREATE TABLE copy (generation INTEGER, erasures INTEGER, generation_tended INTEGER,
        erasures_tended INTEGER)""",
    "INSERT INTO copy VALUES (0, 0, 0, 0)",
    # The last record of each copy that the shared history did not continue, until its loss is accepted.
    "CREATE TABLE witnessed (position INTEGER, hash TEXT, path TEXT)",
    """CREATE TABLE bearers (token_digest TEXT PRIMARY KEY, name TEXT, role TEXT, token TEXT, channel TEXT)
        WITHOUT ROWID""",
)
_REPLACED = "replaced-{}.db"
LAST_RECORD = "SELECT rowid, CAST(state AS BLOB) FROM events ORDER BY rowid DESC LIMIT 1"
DOWN_FILE = "unreachable"
_READ_ONLY = (
    "A server takes no ready-made events, since they could name any actor; "
    "run this on its own store, with --store set to that."
)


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
        self.take(self._upstream.pull(before.pulled or 0, timeout, wait), before, timeout)

    def take(self, page: Page, before: Progress, timeout: float) -> None:
        """The same, given the first page, which was asked for when the replica was at `before`."""
        if not page.states and page.anchor == before.anchor and before.pulled == before.head:
            return
        with self.event_store().transaction(durable=False):
            if (progress := self.progress()) != before:
                # Another process of this home was quicker.
                page = self._upstream.pull(progress.pulled or 0, timeout)
            if not self._apply(page, timeout):
                [(position, state)] = self._database.rows(LAST_RECORD) or [(0, b"")]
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


class ReplicaEventStore(EventStore):
    """A read-only EventStore. Skills come from the replica; rows come from upstream, to be verified."""

    def __init__(self, upstream: Upstream, replicator: Replicator) -> None:
        self._replicator = replicator
        self._upstream = upstream

    def transaction(self) -> AbstractContextManager[None]:
        raise NotAllowedError(_READ_ONLY)

    def append(self, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None:
        raise NotAllowedError(_READ_ONLY)

    def head(self) -> Head:
        return self._replicator.event_store().head()

    def load(self, key: SkillKey) -> Skill:
        return self._replicator.event_store().load(key)

    def rows(self, after: int = 0) -> Iterator[StoredRow]:
        return self._upstream.rows(after)

    def blob(self, digest: str) -> bytes | None:
        return self._upstream.blob(digest)

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        return self._upstream.blobs()


class _Reading(threading.local):
    """Whether a thread takes the replica as it is."""

    is_settled = False


class ReplicaStore(LocalStore):
    """A local replica of a shared store. A subclass says how writes reach it, and calls `connect`."""

    usage: UsageOutbox

    def __init__(self, folder: str, max_pending: int, *, as_found: bool) -> None:
        super().__init__(folder, max_pending, as_found=as_found)
        self._folder = folder
        self._watcher: Callable[[PullResult], None] | None = None
        self._notified_at = 0
        self._reading = _Reading()
        self._last_warning = ""

    def connect(self, upstream: Upstream, usage: UpstreamUsage, audience: str, sender: str = "") -> None:
        """`sender` is whom the shared store takes this process's usage events to be from."""
        self._upstream = upstream
        self._replicator = Replicator(self.database, lambda: self.local_event_store, upstream, audience)
        marker = os.path.join(self._folder, DOWN_FILE)
        self._breaker = CircuitBreaker(upstream.name, marker, self._probe, patience=SHORT_TIMEOUT / 2)
        if sender:
            name = f"{digest_of(sender.encode())[:16]}-{USAGE_FILE}"
            self._usage_database = SqliteDatabase(os.path.join(self._folder, name))
        self.usage = UsageOutbox(self._usage_database, usage, self._breaker)

    @property
    def generation(self) -> int:
        return int(self.database.value("SELECT generation FROM copy"))

    def refresh(self) -> None:
        # A caller inside a transaction wants one state of the views.
        if not self.database.is_in_transaction():
            self.repair()
            if not self._reading.is_settled:
                with short_lock_timeout():
                    self._catch_up()

    def refreshed(self) -> AbstractContextManager[None]:
        self.refresh()
        return self._without_refresh()

    def sync_or_raise(self) -> None:
        self._replicator.catch_up(TIMEOUT)
        self._notify_watcher()

    def wait(self, position: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.views.position() <= position and (left := deadline - time.monotonic()) > 0:
            generation = self.generation
            if not self._catch_up(left):
                time.sleep(max(0, min(deadline - time.monotonic(), 0.1)))
            elif self.generation != generation:
                return
        self._notify_watcher()

    def on_pull(self, on_pull: Callable[[PullResult], None]) -> None:
        self._watcher = on_pull
        self._notify_watcher()

    def verify_replica(self) -> None:
        self._replicator.check()
        self._replicator.check_nothing_is_lost()

    def accept_loss(self) -> None:
        self._replicator.accept_loss()
        super().accept_loss()

    def rebuild_views(self) -> int:
        self._replicator.resync_if_damaged()
        return super().rebuild_views()

    def scrub(self) -> None:
        super().scrub()
        self._replicator.scrub_replaced_copies()
        self._usage_database.scrub()

    def close(self) -> None:
        self.usage.close()
        self._upstream.close()
        super().close()

    def _schema(self) -> tuple[str, ...]:
        return *super()._schema(), *REPLICA_SCHEMA

    @contextmanager
    def _without_refresh(self) -> Iterator[None]:
        was_settled, self._reading.is_settled = self._reading.is_settled, True
        try:
            yield
        finally:
            self._reading.is_settled = was_settled

    def _probe(self) -> None:
        """It takes nothing in, since that can be slow, and a read waits to hear that the store is back."""
        self._upstream.pull(self._replicator.progress().head, TIMEOUT)

    def _confirm_up(self) -> None:
        self._breaker.confirm(lambda: self._replicator.catch_up(SHORT_TIMEOUT))

    def _catch_up(self, wait: float = 0) -> bool:
        """False if the replica may be behind."""
        is_current = False
        try:
            if self._replicator.progress().pulled is None:
                # An empty replica would pass for an empty library.
                self._replicator.catch_up(TIMEOUT)
            else:
                with suppress(UnreachableError):
                    self._breaker.call(lambda: self._replicator.catch_up(SHORT_TIMEOUT, wait))
                    is_current = True
        except (BrokenChainError, UnwritableError) as error:
            self._warn_once(str(error))
        self._notify_watcher()
        return is_current

    def _notify_watcher(self) -> None:
        query = """SELECT (SELECT max(rowid) FROM events), erasures, generation,
            erasures != erasures_tended, generation != generation_tended FROM copy"""
        position, erasures, generation, erased, replaced = self.database.rows(query)[0]
        if not self._watcher or (position == self._notified_at and not erased and not replaced):
            return
        try:
            if replaced:
                for path in glob.glob(os.path.join(glob.escape(self._folder), f"*{USAGE_FILE}")):
                    forget_derived(SqliteDatabase(path))
            self._watcher(PullResult(bool(erased), bool(replaced)))
            if erased or replaced:
                self.database.run(
                    "UPDATE copy SET erasures_tended = ?, generation_tended = ?", (erasures, generation)
                )
            self._notified_at = position
        except (StoreError, OSError) as error:
            self._warn_once(f"The skill folders may be behind the history. {error}")

    def _warn_once(self, message: str) -> None:
        if message != self._last_warning:
            self._last_warning = message
            log.warning("%s", message)
