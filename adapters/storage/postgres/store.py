"""A store in PostgreSQL. Each machine decides on its replica, while it holds the database's write lock."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from skilltrail.adapters.storage.postgres.history import PostgresHistory
from skilltrail.adapters.storage.postgres.url import PostgresUrl
from skilltrail.adapters.storage.postgres.usage import PostgresUsage
from skilltrail.adapters.storage.shared.replica import ReplicaEventStore, ReplicaStore
from skilltrail.adapters.storage.shared.replicator import Replicator
from skilltrail.adapters.storage.shared.upstream import ALL_BLOBS, TIMEOUT, retry_while_uncertain
from skilltrail.domain.actors import Actor
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.logs import log
from skilltrail.service.ports import EventStore, Receipt, Request

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand
    from skilltrail.domain.records import StoredRecord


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
