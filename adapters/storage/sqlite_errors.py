"""SQLite's failures, as errors that name the cause and the way out."""

from __future__ import annotations

import os
import sqlite3

from skilltrail.domain.errors import DamagedError, StoreError, UnwritableError

WRITE_FAILURES = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)
# SQLite needs about this much for the files that it keeps beside a database.
_LEAST_FREE_BYTES = 64 * 2**10


def code_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def locked(path: str | None) -> StoreError:
    """The error for a write lock that was not released in time."""
    return UnwritableError(
        f"The store {path or 'in memory'} is locked by a process that does not let go; "
        "end that process and try again."
    )


def translate_error(error: sqlite3.Error, path: str | None) -> StoreError:
    """Our error for one of SQLite's."""
    store, code = f"The store {path or 'in memory'}", code_of(error)
    if code == sqlite3.SQLITE_BUSY:
        return locked(path)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith("no such "):
        return DamagedError(
            f"{store} is damaged; run `skilltrail rebuild`, and if that fails, load a backup into a new home."
        )
    if code not in WRITE_FAILURES or not path:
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
    import shutil

    try:
        return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES
    except OSError:
        return False
