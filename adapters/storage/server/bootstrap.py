"""Starting a new machine's replica from a server's snapshot, which is much quicker than a replay."""

import glob
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.adapters.storage.snapshot import make_replica
from skilltrail.domain.errors import SkillError, StoreError
from skilltrail.logs import log

# For so long after a snapshot came, the processes of a home put off writing its folders.
NEW_FOR_SECONDS = 60.0
_MARKER_FILE = "snapshot-taken"
_DRAFT = "snapshot-{}.part"
_PIECE_BYTES = 2**20


def is_needed(folder: str) -> bool:
    """Whether there is no replica, nor the log of one, which SQLite would apply to the snapshot."""
    return not any(os.path.exists(os.path.join(folder, HISTORY_FILE + it)) for it in ("", "-wal"))


def is_recent(folder: str) -> bool:
    """Whether the replica has only just been started from a snapshot."""
    with suppress(OSError):
        return abs(time.time() - os.path.getmtime(os.path.join(folder, _MARKER_FILE))) < NEW_FOR_SECONDS
    return False


def start_from_snapshot(transport: Transport, folder: str, schema: Iterable[str], audience: str) -> None:
    """The replica appears whole or not at all. Without it, the history is pulled page by page."""
    draft = os.path.join(folder, _DRAFT.format(os.urandom(8).hex()))
    try:
        with open(draft, "xb") as file:
            with transport.download("/v1/snapshot") as answer:
                shutil.copyfileobj(answer, file, _PIECE_BYTES)
            file.flush()
            if answer.length:
                raise StoreError("The download was cut short.")
            make_replica(draft, schema, audience)
            os.fsync(file.fileno())
        Path(folder, _MARKER_FILE).touch()
        # Unlike a rename, this fails if another process was quicker.
        os.link(draft, os.path.join(folder, HISTORY_FILE))
        remove_drafts(folder)
    except (SkillError, OSError) as error:
        log.debug("This machine starts without a snapshot. %s", error)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def remove_drafts(folder: str) -> None:
    """Those of processes that were killed, or that are too late by now."""
    for path in glob.glob(os.path.join(glob.escape(folder), _DRAFT.format("*"))):
        with suppress(OSError):
            os.unlink(path)
