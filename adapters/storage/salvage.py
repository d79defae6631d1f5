"""For `rebuild`: getting past corrupt pages in the store's files."""

import os
from collections.abc import Iterable
from contextlib import suppress

from skilltrail.adapters.storage.sqlite import SqliteDatabase
from skilltrail.domain.clock import now
from skilltrail.domain.errors import DamagedError
from skilltrail.logs import log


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
