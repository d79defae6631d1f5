"""A shared store as one machine sees it: a local replica that catches up before each read."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from skilltrail.adapters.storage.local import USAGE_FILE, LocalStore
from skilltrail.adapters.storage.shared.circuit_breaker import CircuitBreaker
from skilltrail.adapters.storage.shared.outbox import UsageOutbox, forget_derived
from skilltrail.adapters.storage.shared.replicator import REPLICA_SCHEMA, BrokenChainError, Replicator
from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT, TIMEOUT, Upstream, UpstreamUsage
from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.errors import NotAllowedError, StoreError, UnreachableError, UnwritableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of
from skilltrail.logs import log
from skilltrail.projections.database import short_lock_timeout
from skilltrail.service.ports import EventStore, PullResult, StoredRow

if TYPE_CHECKING:
    from skilltrail.domain.records import Head, StoredRecord
    from skilltrail.domain.skill import Skill


DOWN_FILE = "unreachable"
_READ_ONLY = (
    "A server takes no ready-made events, since they could name any actor; "
    "run this on its own store, with --store set to that."
)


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


class ReplicaStore(LocalStore):
    """A local replica of a shared store. A subclass says how writes reach it, and calls `connect`."""

    usage: UsageOutbox

    def __init__(self, folder: str, max_pending: int, *, as_found: bool) -> None:
        super().__init__(folder, max_pending, as_found=as_found)
        self._folder = folder
        self._watcher: Callable[[PullResult], None] | None = None
        self._notified_at = 0
        self._last_warning = ""

    def connect(self, upstream: Upstream, usage: UpstreamUsage, audience: str, sender: str = "") -> None:
        """`sender` is whom the shared store takes this process's usage events to be from."""
        self._upstream = upstream
        self._replicator = Replicator(self.database, lambda: self.local_event_store, upstream, audience)
        marker = os.path.join(self._folder, DOWN_FILE)
        self._breaker = CircuitBreaker(upstream.name, marker, lambda: self._replicator.catch_up(TIMEOUT))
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
            with short_lock_timeout():
                self._catch_up()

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
