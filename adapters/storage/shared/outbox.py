"""The usage log of a shared store. Events wait in a local outbox, and travel in named batches.

A batch gets its name on disk before it is sent, and the store takes each name once, so neither a crash nor
a lost answer loses or doubles an event.
"""

import atexit
import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import orjson

from skilltrail.adapters.storage.local import USAGE_FILE
from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT, TIMEOUT, CircuitBreaker, UpstreamUsage
from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.adapters.wire import MAX_USAGE_EVENTS
from skilltrail.domain.errors import SkillError, StoreError, UnreachableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.logs import log
from skilltrail.projections.database import has_table
from skilltrail.projections.gaps import Gaps
from skilltrail.projections.usage import Totals, UsageFilter, UsageLog, UsageState
from skilltrail.projections.use_index import UseCount, UseQuery

BATCH_BYTES = 4 * 2**20
FLUSH_INTERVAL_SECONDS = 0.1

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL)",
    # The batch that is under way: the outbox up to and with `last`.
    "CREATE TABLE IF NOT EXISTS batch (name TEXT NOT NULL, last INTEGER NOT NULL)",
    "CREATE TABLE IF NOT EXISTS shared_key (one INTEGER PRIMARY KEY, key BLOB NOT NULL)",
)


class UsageOutbox(UsageLog):
    """A UsageLog that forwards upstream. While that is down, totals and the key are those last seen."""

    def __init__(self, database: SqliteDatabase, upstream: UpstreamUsage, breaker: CircuitBreaker) -> None:
        super().__init__(database)
        self._folder = Path(str(database.path)).parent
        self._upstream = upstream
        self._breaker = breaker
        self._flusher: threading.Thread | None = None
        self._closing = threading.Event()
        self._has_unsent = False

    def append(self, event: Mapping[str, Any]) -> int:
        """Returns 0: the event gets its position when it reaches the store."""
        database = self.database
        with database.write(durable=False):
            database.run("INSERT INTO outbox VALUES (NULL, ?)", (orjson.dumps(event),))
            self._has_unsent = True
            if not (self._flusher and self._flusher.is_alive()):
                self._start_flusher()
        return 0

    def report(self, report: Mapping[str, Any]) -> None:
        """Starts no thread, since a process also reports as it exits. What cannot be delivered now waits."""
        with self.database.write(durable=False):
            self.database.run("INSERT INTO outbox VALUES (NULL, ?)", (orjson.dumps(report),))
        with suppress(SkillError):
            self.flush(SHORT_TIMEOUT)

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]]) -> None:
        self._upstream.deliver(batch, events, TIMEOUT)

    def flush(self, timeout: float = TIMEOUT) -> None:
        """Delivers what is in the outbox by now, whichever process put it there."""
        database = self.database
        end = database.value("SELECT max(number) FROM outbox") or 0
        while database.value("SELECT 1 FROM outbox WHERE number <= ? LIMIT 1", (end,)):
            self._breaker.call(lambda: self._deliver_batch(timeout))

    def close(self) -> None:
        """What cannot be delivered now is left for the next process."""
        self._closing.set()
        if flusher := self._flusher:
            flusher.join(SHORT_TIMEOUT)
        with suppress(SkillError):
            self.flush(SHORT_TIMEOUT)

    def find(self, wanted: UsageFilter, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        self.flush()
        return self._breaker.call(lambda: self._upstream.find(wanted, after, limit))

    def count(self, query: UseQuery) -> list[UseCount]:
        self.flush()
        return self._breaker.call(lambda: self._upstream.count(query))

    def reports(self) -> list[dict[str, Any]]:
        self.flush()
        return self._breaker.call(self._upstream.reports)

    def gaps(self) -> Gaps:
        return self._breaker.call(self._upstream.gaps)

    def waiting(self) -> dict[str, int]:
        """Also those in the outboxes of this home's other tokens."""
        with suppress(SkillError):
            self.flush(SHORT_TIMEOUT)
        query = """SELECT json_extract(CAST(event AS TEXT), '$.agent') FROM outbox
            WHERE json_extract(CAST(event AS TEXT), '$.type') = 'skill:invoked'"""
        counts = Counter[str]()
        for path in self._folder.glob(f"*{USAGE_FILE}"):
            with closing(SqliteDatabase(str(path))) as database:
                if has_table(database, "outbox"):
                    counts.update(agent for (agent,) in database.rows(query))
        return dict(counts)

    def has_sound_index(self) -> bool:
        return self._upstream.has_sound_index()

    def repair(self) -> None:
        super().repair()
        try:
            self._breaker.call(self._upstream.reindex)
        except StoreError as error:
            log.warning("The index of uses was not made anew. %s", error)

    def position(self) -> int:
        self.flush(SHORT_TIMEOUT)
        return self._breaker.call(self._upstream.position)

    def totals(self, key: SkillKey | None = None) -> list[Totals]:
        seen = super().totals(key)
        try:
            self.flush(SHORT_TIMEOUT)
            totals = self._breaker.call(lambda: self._upstream.totals(key))
        except UnreachableError:
            return seen
        if changed := set(totals).difference(seen):
            with self.database.write(durable=False):
                self.database.run_many("INSERT OR REPLACE INTO totals VALUES (?,?,?,?,?,?,?,?)", changed)
        return totals

    def uses_by_name(self) -> dict[str, int]:
        self.totals()  # Brings this machine's copy of them up to date.
        return super().uses_by_name()

    def hash_key(self) -> bytes:
        try:
            key = self._breaker.call(self._upstream.hash_key)
        except UnreachableError:
            if seen := self.database.value("SELECT key FROM shared_key"):
                return bytes(seen)
            raise
        self.database.run("INSERT OR REPLACE INTO shared_key VALUES (1, ?)", (key,))
        return key

    def state(self) -> UsageState:
        self.flush()
        return self._upstream.state()

    def prune(self, before: str) -> int:
        self.flush()
        return self._upstream.prune(before)

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        self._upstream.rewrite(events)

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None:
        self._upstream.restore(state, events)

    def _prepare(self) -> None:
        with self._database.write(durable=False):
            for statement in _SCHEMA:
                self._database.run(statement)
        super()._prepare()

    def _deliver_batch(self, timeout: float) -> None:
        database = self.database
        with database.write():
            query = "SELECT number, length(event) FROM outbox ORDER BY number LIMIT ?"
            if under_way := database.rows("SELECT name, last FROM batch"):
                name, last = under_way[0]
            elif waiting := database.rows(query, (MAX_USAGE_EVENTS,)):
                fitting = sum(total <= BATCH_BYTES for total in accumulate(size for _, size in waiting))
                name, last = os.urandom(16).hex(), waiting[max(fitting, 1) - 1][0]
                database.run("INSERT INTO batch VALUES (?, ?)", (name, last))
            else:
                return
            rows = database.rows("SELECT event FROM outbox WHERE number <= ? ORDER BY number", (last,))
        self._upstream.deliver(name, [orjson.loads(event) for (event,) in rows], timeout)
        with database.write(durable=False):
            database.run("DELETE FROM outbox WHERE number <= ?", (last,))
            database.run("DELETE FROM batch WHERE name = ?", (name,))

    def _start_flusher(self) -> None:
        self._closing.clear()
        self._flusher = threading.Thread(target=self._keep_flushing, name="skilltrail-usage", daemon=True)
        self._flusher.start()
        _to_flush_at_exit.add(self)

    def _keep_flushing(self) -> None:
        while not self._closing.wait(FLUSH_INTERVAL_SECONDS):
            try:
                # The lock that `append` holds, so that no event is left behind as the flusher stops.
                with self.database.read():
                    if not self._has_unsent:
                        self._flusher = None
                        return
                    self._has_unsent = False
                self.flush()
            except UnreachableError:
                self._has_unsent = True
            except SkillError as error:
                log.warning("Usage events are kept on this machine for now. %s", error)


def forget_derived(database: SqliteDatabase) -> None:
    """Empties what was worked out from a usage log that has been replaced. The outbox stays."""
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND (name = 'totals' OR name GLOB ?)"
    with database.write():
        for (table,) in database.rows(query, ("learning_*",)):
            database.run(f"DELETE FROM {table}")
    database.close()


_to_flush_at_exit: weakref.WeakSet[UsageOutbox] = weakref.WeakSet()


@atexit.register
def _deliver_at_exit() -> None:
    for usage in list(_to_flush_at_exit):
        if usage._flusher:
            usage.close()
