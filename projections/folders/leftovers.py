"""Files in the home that are no part of the history: edits that were set aside, or are about to be."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from skilltrail.domain.limits import IMPORTED
from skilltrail.projections.folders.atomic import WORK_FOLDER
from skilltrail.projections.folders.plan import Places
from skilltrail.projections.folders.staging import SET_ASIDE

_WINDOW_BYTES = 2 * IMPORTED.file
# More than any spelling of the longest text that can be purged.
_OVERLAP_BYTES = 4 * 2**20


def set_aside_holding(places: Places, holds: Callable[[bytes], bool]) -> list[str]:
    """The files that were set aside, and whose bytes `holds` is true of."""
    return files_holding(os.path.join(places.home, SET_ASIDE), holds)


def leftovers_holding(places: Places, holds: Callable[[bytes], bool]) -> list[str]:
    """What was moved out of a skill's folder moments ago, or by a process that was killed."""
    return files_holding(os.path.join(places.store_folder, WORK_FOLDER), holds)


def files_holding(folder: str, holds: Callable[[bytes], bool]) -> list[str]:
    """The files under a folder whose bytes `holds` is true of."""
    found = []
    for path in _files_under(folder):
        with suppress(FileNotFoundError), open(path, "rb") as file:
            if any(map(holds, _windows(file))):
                found.append(path)
    return sorted(found)


def rewrite(path: str, clean: Callable[[bytes], bytes]) -> None:
    """In place, so that no second copy is made."""
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        cleaned = clean(file.read())
        file.seek(0)
        file.write(cleaned)
        file.truncate()


def _windows(file: BinaryIO) -> Iterator[bytes]:
    """A file that could be part of a skill comes whole; a larger one in overlapping pieces."""
    while len(window := file.read(_WINDOW_BYTES)) == _WINDOW_BYTES:
        yield window
        file.seek(-_OVERLAP_BYTES, os.SEEK_CUR)
    yield window


def _files_under(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            # Closing a second handle on a store's file would drop this process's locks on it.
            is_store = "history.db" in name or "usage.db" in name
            if not is_store and os.path.isfile(path) and not os.path.islink(path):
                yield path
