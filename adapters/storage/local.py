"""The store on this machine: the history and its views in one file, and the usage log in another."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from skilltrail import adapters, service
from skilltrail.adapters import storage
from skilltrail.adapters.storage.snapshot import HISTORY_SCHEMA, write_snapshot
from skilltrail.adapters.storage.sqlite import FileLock, SqliteDatabase, abandon_corrupt, set_aside_if_corrupt
from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import FORMAT, check_format
from skilltrail.domain.errors import NotFoundError, StoreError
from skilltrail.logs import log
from skilltrail.projections.database import Database, has_table
from skilltrail.projections.folders import manifest
from skilltrail.projections.folders.staging import SET_ASIDE
from skilltrail.projections.usage import UsageLog
from skilltrail.projections.views import TABLES, Views

if TYPE_CHECKING:
    # Readers do without these, so each is imported on first use: see `lazy.py`.
    import skilltrail.adapters.storage.access
    import skilltrail.adapters.webhooks.store  # noqa: F401
    from skilltrail.adapters.storage.event_store import SqliteEventStore
    from skilltrail.adapters.webhooks.sender import SenderLock
    from skilltrail.domain.commands import AnyCommand
    from skilltrail.domain.events import AnyEvent
    from skilltrail.service.command_bus import CommandBus
    from skilltrail.service.ports import EventStore, PullResult, Receipt, Request, TokenStore, WebhookStore


T = TypeVar("T")

HISTORY_FILE = "history.db"
USAGE_FILE = "usage.db"
SENDER_LOCK_FILE = "sender.lock"
# SQLite cannot tell one process of another's commit.
POLL_SECONDS = 0.02


class LocalStore:
    """A store in a folder of this machine. `folder` None keeps everything in memory."""

    is_read_only = False
    is_new = False

    def __init__(self, folder: str | None, max_pending: int, *, as_found: bool = False) -> None:
        self._max_pending = max_pending
        self._set_aside = os.path.join(folder or "", SET_ASIDE)
        self.database = SqliteDatabase(folder and os.path.join(folder, HISTORY_FILE))
        self._usage_database = SqliteDatabase(folder and os.path.join(folder, USAGE_FILE))
        self._sender_lock_file = folder and os.path.join(folder, SENDER_LOCK_FILE)
        # Where tokens, sign-ins, receipts and webhooks are kept.
        self._access_database: Database = self.database
        self.usage = UsageLog(self._usage_database)
        self.views = Views(self.database)
        version = self.database.value("PRAGMA user_version")
        check_format(version)
        if not version:
            self._create()
        self._as_found = as_found
        self._checked_schema: int | None = None
        self._upgrade_views()
        self.repair()

    @property
    def tokens(self) -> TokenStore:
        return storage.access.StoredTokens(self._upgraded_access_database, self._record)

    @property
    def webhooks(self) -> WebhookStore:
        return adapters.webhooks.store.StoredWebhooks(self, self._upgraded_access_database, self._sender_lock)

    @property
    def generation(self) -> int:
        return 0

    @property
    def event_store(self) -> EventStore:
        return self.local_event_store

    @cached_property
    def local_event_store(self) -> SqliteEventStore:
        return storage.event_store.SqliteEventStore(self.database)

    def execute(self, batch: Sequence[AnyCommand], actor: Actor, request: Request | None = None) -> Receipt:
        return self._command_bus.execute(batch, actor, request)

    def scratch_database(self) -> Database:
        return SqliteDatabase(None)

    @cached_property
    def _command_bus(self) -> CommandBus:
        from skilltrail.projections.blob_references import BlobReferences  # It loads pydantic.

        references = BlobReferences(self.views, self.local_event_store)
        requests = storage.access.StoredRequests(self._access_database)
        return service.command_bus.CommandBus(
            self.event_store, self.views, references, self._max_pending, requests
        )

    def actor_for(self, asserted: Actor) -> Actor:
        return asserted

    def refresh(self) -> None:
        """Every writer updates these views in its own commit, so there is nothing to bring in."""
        self.repair()

    def refreshed(self) -> AbstractContextManager[None]:
        self.refresh()
        return nullcontext()

    def optimistically(self, change: Callable[[], T]) -> T:
        return change()

    def repair(self) -> None:
        database = self.database
        if self._as_found or database.is_in_transaction():
            return
        schema = database.value("PRAGMA schema_version")
        if schema == self._checked_schema and not self.views.are_altered():
            return
        self._repair_manifest()
        if not self.views.are_current():
            with database.write():
                if not self.views.are_current():
                    self._replay()
                    log.warning("The views were missing, altered or behind, and have been rebuilt.")
        self._checked_schema = schema

    def sync_or_raise(self) -> None:
        self.views.position()

    def wait(self, position: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.views.position() <= position and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))

    def on_pull(self, on_pull: Callable[[PullResult], None]) -> None:
        """Every writer brings this machine's folders up to date itself."""

    def verify_replica(self) -> None:
        """This is the history itself."""

    def accept_loss(self) -> None:
        self.views.forget_witness()

    def rebuild_views(self) -> int:
        abandon_corrupt(self.database, (*TABLES, *manifest.TABLES))
        self._repair_manifest()
        set_aside_if_corrupt(self._usage_database, self._set_aside)
        self.usage.repair()
        return self._replay()

    def scrub(self) -> None:
        self.database.scrub()

    def write_snapshot(self, path: str, disclosed: Callable[[], Collection[str]] | None) -> None:
        if not self.database.path:
            raise NotFoundError("A store in memory has no snapshot; use GET /v1/history.")
        self.repair()
        write_snapshot(self.database.path, path, disclosed)

    def search_segments(self, suffix: str) -> Iterator[bytes]:
        return iter(())

    def close(self) -> None:
        self.database.close()
        self._usage_database.close()

    @cached_property
    def _upgraded_access_database(self) -> Database:
        """Upgraded on first use and not on opening, so that a reader need neither wait nor write."""
        if not self._has_access_table("sign_ins"):
            with self.event_store.transaction():
                if not self._has_access_table("sign_ins"):
                    for statement in _ACCESS_UPGRADE:
                        self._access_database.run(statement)
        return self._access_database

    def _record(self, change: Callable[[], AnyEvent | None], actor: Actor) -> None:
        self.repair()
        self._command_bus.record(change, actor)

    def _has_access_table(self, name: str) -> bool:
        return has_table(self.database, name)

    def _sender_lock(self) -> SenderLock:
        return FileLock(self._sender_lock_file)

    def _schema(self) -> tuple[str, ...]:
        return *_SCHEMA, *manifest.SCHEMA

    def _create(self) -> None:
        with self.database.write():
            if not self.database.value("PRAGMA user_version"):
                for statement in self._schema():
                    self.database.run(statement)
                self.views.rebuild()
                self.database.run(f"PRAGMA user_version={FORMAT}")

    def _upgrade_views(self) -> None:
        """Also as found, or `verify` would take them for damaged. If it fails, they stay as witnesses."""
        if self.views.are_of_another_release():
            with suppress(StoreError), self.database.write():
                if self.views.are_of_another_release():
                    self._replay()

    def _repair_manifest(self) -> None:
        if not manifest.is_sound(self.database):
            manifest.repair(self.database)
            log.warning(
                "The record of the skill folders was damaged, and has been mended; "
                "`skilltrail status` shows which folders are still synced."
            )

    def _replay(self) -> int:
        with self.database.write():
            self.local_event_store.clear_cache()
            return self.views.rebuild(self.local_event_store.records())


# What the first release's tables lack.
_ACCESS_UPGRADE = (
    "ALTER TABLE tokens ADD COLUMN channel TEXT",
    "ALTER TABLE tokens ADD COLUMN parent TEXT",
    "CREATE TABLE sign_ins (digest TEXT PRIMARY KEY, token TEXT NOT NULL, ends TEXT NOT NULL)",
    """CREATE TABLE webhooks (id TEXT PRIMARY KEY, url TEXT NOT NULL, secret TEXT NOT NULL,
        slack INTEGER NOT NULL, events TEXT NOT NULL, created_at TEXT NOT NULL, created_by TEXT NOT NULL,
        position BIGINT NOT NULL, page TEXT, failures INTEGER NOT NULL, error TEXT, retry_at TEXT,
        ended_at TEXT)""",
)
# PostgreSQL takes these as they are. They are no part of the history, nor of a backup.
ACCESS_SCHEMA = (
    """CREATE TABLE tokens (id TEXT PRIMARY KEY, digest TEXT UNIQUE NOT NULL, actor TEXT NOT NULL,
        role TEXT NOT NULL, created_at TEXT NOT NULL, created_by TEXT NOT NULL, expires_at TEXT,
        revoked_at TEXT, revoked_by TEXT)""",
    """CREATE TABLE requests (actor TEXT, id TEXT, fingerprint TEXT NOT NULL, receipt TEXT NOT NULL,
        time TEXT NOT NULL, PRIMARY KEY (actor, id))""",
    *_ACCESS_UPGRADE,
)
_SCHEMA = *HISTORY_SCHEMA, *ACCESS_SCHEMA
