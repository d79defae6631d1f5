"""One SQLite file, safe across threads, processes and fork, and getting past its corrupt pages."""

import os
import sqlite3
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from typing import Any

from skilltrail.domain.clock import now
from skilltrail.domain.errors import DamagedError, InvalidInputError, StoreError, UnwritableError
from skilltrail.logs import log
from skilltrail.projections.database import Arguments, Database, Row, has_short_lock_timeout

# The first with RETURNING, and with an ON CONFLICT that names no column.
OLDEST_VERSION = (3, 35)
LOCK_TIMEOUT_SECONDS = 15.0
# Under a short lock timeout, a holder of the lock that commits nothing for this long is stuck.
STUCK_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 0.02
_WRITE_FAILURES = (
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
)
# SQLite needs about this much for the files that it keeps beside a database.
_LEAST_FREE_BYTES = 64 * 2**10

Stamp = tuple[int, ...]


class SqliteDatabase:
    """A SQLite file whose threads take turns on one connection. `path` None is a database in memory."""

    def __init__(self, path: str | None) -> None:
        _check_version()
        self.path = path
        self._lock = threading.RLock()
        self._open: sqlite3.Connection | None = None
        self._durable = True
        self._frozen_at: Stamp | None = None
        # The version of the data when the lock's holder was found to be stuck.
        self._stuck_at: int | None = None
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

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[None]:
        # Between attempts the connection is free, so that other threads can go on reading.
        for _ in self._attempts():
            with self.connection(writing=True) as connection:
                if connection.in_transaction:
                    yield
                    return
                if self._begin_writing(connection, durable):
                    with connection:
                        yield
                    return

    @contextmanager
    def read(self) -> Iterator[None]:
        with self.connection() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN")
            with connection:
                yield

    def is_in_transaction(self) -> bool:
        """Whether the calling thread is inside a transaction."""
        with self._lock:
            return self._open is not None and self._open.in_transaction

    @contextmanager
    def connection(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """The connection, held against other threads, with SQLite's errors turned into ours."""
        with self._lock:
            try:
                yield self._connected(writing=writing)
            except sqlite3.Error as error:
                raise _translate_error(error, self.path) from error

    def save_as(self, path: str) -> None:
        """Copies what is committed, also while this process is in the middle of a transaction."""
        with closing(SqliteDatabase(self.path)) as committed:
            committed.run("VACUUM INTO ?", (path,))

    def scrub(self) -> None:
        """Drops the write-ahead log, the last place that still holds deleted bytes."""
        seconds = 0.1 if has_short_lock_timeout() else LOCK_TIMEOUT_SECONDS
        with self.connection() as connection, _busy_timeout(connection, seconds):
            is_held = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
        if is_held:
            raise StoreError(
                f"The content is erased, but a long-running reader keeps a copy in {self.path}-wal; "
                "the first command after it has finished removes that."
            )

    def close(self) -> None:
        """A file is opened again on its next use."""
        with self._lock:
            if self._open is not None:
                self._close_connection()
                self._open = None

    def _attempts(self) -> Iterator[None]:
        """Goes on for as long as it is worth waiting for the write lock, and then raises."""
        yield
        started = moved = time.monotonic()
        version, pause = self._stuck_at, 0.001
        if version is not None:
            moved -= STUCK_SECONDS
        while (now := time.monotonic()) < started + LOCK_TIMEOUT_SECONDS:
            if version != (version := self.value("PRAGMA data_version")):
                moved = now
            if has_short_lock_timeout() and now >= moved + STUCK_SECONDS:
                self._stuck_at = version
                break
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            yield
        raise _locked(self.path)

    def _begin_writing(self, connection: sqlite3.Connection, durable: bool) -> bool:
        if durable != self._durable:
            connection.execute(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        try:
            with _busy_timeout(connection, 0):
                # A plain BEGIN takes the lock late, and then fails at once where it would have to wait.
                connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._stuck_at = None
        return True

    def _execute(self, sql: str, arguments: Arguments) -> tuple[list[Row], int]:
        try:
            cursor = self._connected().execute(sql, arguments)
            return cursor.fetchall(), cursor.lastrowid or 0
        except UnicodeEncodeError as error:
            raise InvalidInputError("That text is not valid Unicode; remove the broken character.") from error
        except sqlite3.Error as error:
            raise _translate_error(error, self.path) from error

    def _connected(self, *, writing: bool = False) -> sqlite3.Connection:
        is_frozen = self._frozen_at and self._open and not self._open.in_transaction
        if is_frozen and (writing or _stamp_of(str(self.path)) != self._frozen_at):
            self.close()
        if self._open is None:
            self._open, self._frozen_at = _connect(self.path, writing=writing)
            self._durable, self._stuck_at = True, None
            self._close_connection = weakref.finalize(self, self._open.close)
            # A daemon thread may still be using it then.
            self._close_connection.atexit = False
        return self._open


class FileLock:
    """A lock that ends with its process. It is SQLite's, which works on every system."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def hold(self) -> bool:
        """Takes the lock if it is free. Returns whether this object has it."""
        try:
            self._connection = self._connection or sqlite3.connect(self._path or ":memory:", timeout=0)
            if not self._connection.in_transaction:
                self._connection.executescript("PRAGMA journal_mode=OFF; BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY:
                raise _translate_error(error, self._path) from error
            return False
        return True

    def release(self) -> None:
        """Lets go, if it is held."""
        if self._connection:
            self._connection.close()
            self._connection = None


def paged(database: Database, query: str, after: object) -> Iterator[Any]:
    """The rows of a query, a page at a time. Its one argument is the first column of the last row read."""
    while page := deque(database.rows(query, (after,))):
        after = page[-1][0]
        while page:
            yield page.popleft()  # A reader that pauses keeps no row that it is done with.


def _check_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise StoreError(
            f"Skilltrail needs SQLite {'.'.join(map(str, OLDEST_VERSION))} or later, and this Python has "
            f"{sqlite3.sqlite_version}; upgrade the system's SQLite, or use a Python that brings its own."
        )


def _connect(path: str | None, *, writing: bool) -> tuple[sqlite3.Connection, Stamp | None]:
    """Opens a file. With a stamp the connection only reads, and only while the file keeps that stamp.

    Even a reader must make two files beside the database, which a read-only or full disk does not allow.
    """
    try:
        return _opened(path or ":memory:"), None
    except sqlite3.Error as error:
        if writing or not (path and _code_of(error) in _WRITE_FAILURES and (stamp := _stamp_of(path))):
            raise
    from pathlib import Path  # It would add 2 ms to an agent's start.

    uri = f"{Path(path).absolute().as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(uri, isolation_level=None, check_same_thread=False, uri=True), stamp


def _stamp_of(path: str) -> Stamp | None:
    """None unless the file is there and holds every commit by itself."""
    with suppress(OSError):
        if os.path.getsize(f"{path}-wal"):
            return None
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status.st_size else None


def _opened(path: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        _use_write_ahead_log(connection)
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON")
    except BaseException:
        connection.close()
        raise
    return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # The switch ignores the busy timeout, so processes that make one new file at once must retry.
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


@contextmanager
def _busy_timeout(connection: sqlite3.Connection, seconds: float) -> Iterator[None]:
    """How long SQLite itself waits for a lock."""
    connection.execute(f"PRAGMA busy_timeout={1000 * seconds:.0f}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout={1000 * LOCK_TIMEOUT_SECONDS:.0f}")


def _code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _locked(path: str | None) -> StoreError:
    return UnwritableError(
        f"The store {path or 'in memory'} is locked by a process that does not let go; "
        "end that process and try again."
    )


def _translate_error(error: sqlite3.Error, path: str | None) -> StoreError:
    """Our error for one of SQLite's, with the cause and the way out."""
    store, code = f"The store {path or 'in memory'}", _code_of(error)
    if code == sqlite3.SQLITE_BUSY:
        return _locked(path)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith("no such "):
        return DamagedError(
            f"{store} is damaged; run `skilltrail rebuild`, and if that fails, load a backup into a new home."
        )
    if code not in _WRITE_FAILURES or not path:
        return StoreError(f"{store} failed ({error}); run `skilltrail rebuild`.")
    # A full disk shows as any of these codes, depending on which file met it.
    if code == sqlite3.SQLITE_FULL or _is_full(os.path.dirname(path)):
        return UnwritableError(
            f"{store} cannot grow because the disk is full; free some space and try again."
        )
    if code == sqlite3.SQLITE_IOERR:
        return UnwritableError(
            f"{store} failed ({error}); check the disk, its quota and any limit on file size."
        )
    if code == sqlite3.SQLITE_READONLY or not os.access(os.path.dirname(path), os.W_OK):
        return UnwritableError(
            f"{store} is read-only; make it and its folder writable, or point SKILLTRAIL_HOME elsewhere."
        )
    return StoreError(f"{store} cannot be opened; check that it is a file that this user may read and write.")


def _is_full(folder: str) -> bool:
    import shutil  # Slow to import, and needed only after a failure.

    try:
        return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    except OSError:
        return False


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


def is_corrupt(database: SqliteDatabase, table: str | None = None) -> bool:
    """Whether SQLite finds damage in the file, or in one table of it."""
    try:
        return bool(database.value(f"PRAGMA quick_check({table or 1})") != "ok")
    except DamagedError:
        return True


def abandon_corrupt(database: SqliteDatabase, disposable: Iterable[str]) -> None:
    """Strikes corrupt tables from the schema. To drop one would mean reading all of it."""
    present = {name for (name,) in database.rows("SELECT name FROM sqlite_master")}
    corrupt = [(table,) for table in disposable if table in present and is_corrupt(database, table)]
    if not corrupt:
        return
    with database.write():
        version = database.value("PRAGMA schema_version")
        database.run("PRAGMA writable_schema=ON")
        try:
            database.run_many("DELETE FROM sqlite_master WHERE tbl_name = ?", corrupt)
            database.run(f"PRAGMA schema_version={version + 1}")
        finally:
            database.run("PRAGMA writable_schema=RESET")
    # Their pages now belong to nothing.
    database.run("VACUUM")


def set_aside_if_corrupt(usage: SqliteDatabase, folder: str) -> None:
    """Moves a corrupt usage log into `folder`. Nothing can make it again, so its bytes are kept."""
    if not usage.path or not os.path.exists(usage.path) or not is_corrupt(usage):
        return
    usage.close()
    place = os.path.join(folder, f"usage-{now().replace(':', '')}")
    os.makedirs(place)
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            os.rename(usage.path + suffix, os.path.join(place, f"damaged.db{suffix}"))
    log.warning("The usage log was damaged, so a new one is begun. The old one is in %s.", place)
