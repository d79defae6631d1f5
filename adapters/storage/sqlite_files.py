"""Opening a SQLite file, also where nothing can be written."""

from __future__ import annotations

import os
import sqlite3
import time
from contextlib import suppress

from skilltrail.adapters.storage.sqlite_errors import code_of, may_be_readable

LOCK_TIMEOUT_SECONDS = 15.0

Stamp = tuple[int, ...]


def connect(path: str | None, *, writing: bool) -> tuple[sqlite3.Connection, Stamp | None]:
    """With a stamp, the connection is frozen: it only reads, and only while `stamp_of` gives the same.

    Even a reader must make two files beside the database, which a read-only or full disk does not allow.
    """
    try:
        return _opened(path or ":memory:"), None
    except sqlite3.Error as error:
        if writing or not (path and may_be_readable(error) and (stamp := stamp_of(path))):
            raise
    from pathlib import Path

    uri = f"{Path(path).absolute().as_uri()}?mode=ro&immutable=1"
    return sqlite3.connect(uri, isolation_level=None, check_same_thread=False, uri=True), stamp


def stamp_of(path: str) -> Stamp | None:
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
            if code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
