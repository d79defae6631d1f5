"""The store on this machine: the history and its views in one file, and the usage log in another."""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING

from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.chain import FORMAT, check_format
from skilltrail.projections.folders.manifest import MANIFEST_SCHEMA
from skilltrail.projections.usage import UsageLog
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.adapters.storage.ledger import SqliteLedger
    from skilltrail.service.ports import Executor

HISTORY_FILE = "history.db"
USAGE_FILE = "usage.db"


class LocalStore:
    """`folder` None keeps everything in memory."""

    def __init__(self, folder: str | None, max_pending: int) -> None:
        self._max_pending = max_pending
        self.database = SqliteDatabase(folder and os.path.join(folder, HISTORY_FILE))
        self._usage_database = SqliteDatabase(folder and os.path.join(folder, USAGE_FILE))
        self.usage = UsageLog(self._usage_database)
        self.views = Views(self.database)
        version = self.database.value("PRAGMA user_version")
        check_format(version)
        if not version or not self.views.are_current():
            self._prepare()

    # The ledger and the executor are made on first use: they import pydantic, which readers do without.
    @cached_property
    def ledger(self) -> SqliteLedger:
        from skilltrail.adapters.storage.ledger import SqliteLedger

        return SqliteLedger(self.database)

    @cached_property
    def executor(self) -> Executor:
        from skilltrail.service.writer import Writer

        return Writer(self.ledger, self.views, self._max_pending)

    def refresh(self) -> None:
        """Every writer updates these views in its own commit, so there is nothing to bring in."""

    def rebuild_views(self) -> int:
        from skilltrail.projections.replay import rebuild

        with self.database.write():
            self.ledger.forget()
            return rebuild(self.database, self.ledger.records(), self.views.blob)

    def scrub(self) -> None:
        self.database.scrub()

    def close(self) -> None:
        self.database.close()
        self._usage_database.close()

    def _prepare(self) -> None:
        with self.database.write():
            if not self.database.value("PRAGMA user_version"):
                for statement in (*_SCHEMA, *MANIFEST_SCHEMA):
                    self.database.run(statement)
                self.database.run(f"PRAGMA user_version={FORMAT}")
            if self.views.are_current():
                return
            if self.database.value("SELECT 1 FROM events LIMIT 1"):
                self.rebuild_views()
            else:
                self.views.reset()


# `events` is laid out as eventsourcing's recorder expects. It is made here so that a reader need not load it.
_SCHEMA = (
    """CREATE TABLE events (originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB,
        PRIMARY KEY (originator_id, originator_version))""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, content BLOB NOT NULL)",
)
