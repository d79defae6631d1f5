"""One SQLite file, safe across threads, processes and fork."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from typing import Any

from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.projections.database import Arguments, Row

LOCK_TIMEOUT_SECONDS = 15.0

_ADVICE = {
    sqlite3.SQLITE_BUSY: "is locked by a process that does not let go; end that process and try again",
    sqlite3.SQLITE_FULL: "cannot grow because the disk is full; free some space and try again",
    sqlite3.SQLITE_READONLY: "is read-only; make it writable, or point SKILLTRAIL_HOME elsewhere",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that its folder is writable",
    sqlite3.SQLITE_CORRUPT: "is damaged; load a backup into a new home",
    sqlite3.SQLITE_NOTADB: "is not a database; move it away and load a backup",
}


class SqliteDatabase:
    """Threads take turns on one connection. `path` None is a database in memory."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._open: sqlite3.Connection | None = None
        self._durable = True
        _databases[next(_numbers)] = self

    def rows(self, sql: str, arguments: Arguments = ()) -> list[Row]:
        with self._lock:
            return self._execute(sql, arguments)[0]

    def value(self, sql: str, arguments: Arguments = ()) -> Any:
        rows = self.rows(sql, arguments)
        return rows[0][0] if rows else None

    def run(self, sql: str, arguments: Arguments = ()) -> int:
        with self._lock:
            return self._execute(sql, arguments)[1]

    def run_many(self, sql: str, rows: Iterable[Arguments]) -> None:
        with self.connection() as connection:
            connection.executemany(sql, rows)

    def write(self, *, durable: bool = True) -> AbstractContextManager[None]:
        # A plain BEGIN takes the lock late, and then fails at once where it would have to wait.
        return self._transaction("BEGIN IMMEDIATE", durable)

    def read(self) -> AbstractContextManager[None]:
        return self._transaction("BEGIN", None)

    def is_in_transaction(self) -> bool:
        """Whether the calling thread is."""
        with self._lock:
            return self._open is not None and self._open.in_transaction

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._open or self._connect()
            except sqlite3.Error as error:
                raise self._explained(error) from error

    def save_as(self, path: str) -> None:
        """Copies what is committed, also while this process is in the middle of a transaction."""
        committed = SqliteDatabase(self.path)
        try:
            committed.run("VACUUM INTO ?", (path,))
        finally:
            committed.close()

    def scrub(self) -> None:
        """Drops the write-ahead log, the last place that still holds deleted bytes."""
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreError(
                f"The content is erased, but a long-running reader keeps a copy in {self.path}-wal; "
                "when it has finished, run `skilltrail rebuild`."
            )

    def close(self) -> None:
        """A file is opened again on its next use."""
        with self._lock:
            if self._open is not None:
                self._close_connection()
                self._open = None

    @contextmanager
    def _transaction(self, begin: str, durable: bool | None) -> Iterator[None]:
        with self.connection() as connection:
            if connection.in_transaction:
                yield
                return
            if durable is not None and durable != self._durable:
                connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            connection.execute(begin)
            try:
                yield
                connection.commit()
            except BaseException:
                connection.rollback()
                raise

    def _execute(self, sql: str, arguments: Arguments) -> tuple[list[Row], int]:
        try:
            cursor = (self._open or self._connect()).execute(sql, arguments)
            return cursor.fetchall(), cursor.lastrowid or 0
        except UnicodeEncodeError as error:
            raise InvalidInputError("That text is not valid Unicode; remove the broken character.") from error
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path or ":memory:", LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _use_write_ahead_log(connection)
            connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON")
        except BaseException:
            connection.close()
            raise
        self._open, self._durable = connection, True
        self._close_connection = weakref.finalize(self, connection.close)
        # A daemon thread may still be using it then.
        self._close_connection.atexit = False
        return connection

    def _explained(self, error: sqlite3.Error) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        advice = _ADVICE.get(code, f"failed ({error}); check the disk, then run `skilltrail rebuild`")
        return StoreError(f"The store {self.path or 'in memory'} {advice}.")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # The switch ignores the busy timeout, so processes that make one new file at once must retry.
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


# A connection that is carried over fork() loses acknowledged writes, so none is open at that moment.
_numbers = count()
_databases: weakref.WeakValueDictionary[int, SqliteDatabase] = weakref.WeakValueDictionary()
_forking = threading.Lock()
_held: list[SqliteDatabase] = []


def _before_fork() -> None:
    _forking.acquire()
    for reference in _databases.valuerefs():
        if database := reference():
            database._lock.acquire()
            _held.append(database)
            if database.path:
                database.close()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
