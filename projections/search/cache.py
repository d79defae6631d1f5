"""Segments on disk. A file is written once and checked when read, so processes share the folder unlocked."""

import os
import sys
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from skilltrail.projections.search.segment import Entry, Segment, decode, decode_header, encode

FORMAT = 6  # raise it when the layout, the terms or their weights change
SUFFIX = f".v{FORMAT}{sys.byteorder}"
SPARE_FILES = 96
SPARE_SECONDS = 14 * 24 * 3600

# A file's name is its checksum, so the indexes of one process can share whatever any of them holds.
_in_memory: WeakValueDictionary[Path, Segment] = WeakValueDictionary()


class SegmentCache:
    """A folder of segments. What cannot be read is absent, and what cannot be written is not kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def holding(self, wanted: Set[Entry], known: Collection[str]) -> Iterator[tuple[str, Segment]]:
        """Segments that hold wanted entries, largest first. The caller may shrink `wanted` between them."""
        for path, _ in self._files(known):
            try:
                if wanted and path.suffix == SUFFIX and (segment := _read(path, wanted)):
                    yield path.name, segment
            except ValueError:
                _remove(path)
            except OSError:
                continue

    def adopt(self, encoded: Iterable[bytes], wanted: Set[Entry]) -> Iterator[tuple[str, Segment]]:
        """Saves those of another machine's segments that hold wanted entries, and yields them."""
        for content in encoded:
            header, _, arrays = content.partition(b"\n")
            if not wanted.isdisjoint(entries := decode_header(header)):
                segment = decode(entries, arrays)
                yield self.save(segment), segment

    def save(self, segment: Segment) -> str:
        """Returns the segment's name, a checksum: processes that build the same one leave one file."""
        content = encode(segment)
        name = _name(content)
        if self._folder:
            _in_memory[self._folder / name] = segment
            draft = self._folder / f"{name}.{os.urandom(8).hex()}"
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft.write_bytes(content)
                draft.replace(self._folder / name)
            except OSError:
                _remove(draft)
        return name

    def tidy(self, in_use: Collection[str]) -> None:
        """Another library may need the other files: of those used lately, keeps the costliest to build."""
        for rank, (path, status) in enumerate(self._files(in_use)):
            if rank >= SPARE_FILES or status.st_mtime < time.time() - SPARE_SECONDS:
                _remove(path)

    def keep_only(self, is_held: Callable[[str], bool]) -> None:
        """Removes every file but the whole segments that were made only from content with a held digest."""
        with suppress(OSError):
            for path in list(self._folder.iterdir()) if self._folder else ():
                if path.suffix != SUFFIX or not _is_made_of(path, is_held):
                    _remove(path)

    def _files(self, excluded: Collection[str]) -> list[tuple[Path, os.stat_result]]:
        files = []
        with suppress(OSError):
            for path in self._folder.glob("????????-*.v*") if self._folder else ():
                with suppress(OSError):
                    if path.name not in excluded:
                        files.append((path, path.stat()))
        return sorted(files, key=lambda file: -file[1].st_size)


def _read(path: Path, wanted: Set[Entry]) -> Segment | None:
    """None if the file holds nothing wanted. Raises ValueError if it is damaged."""
    if segment := _in_memory.get(path):
        return None if wanted.isdisjoint(segment.entries) else segment
    with path.open("rb") as file:
        header = file.readline()
        entries = decode_header(header)
        if wanted.isdisjoint(entries):
            return None
        arrays = file.read()
    if path.name != _name(header, arrays):
        raise ValueError(f"{path} does not match its checksum.")
    with suppress(OSError):
        os.utime(path)  # still in use, so `tidy` spares it
    return _in_memory.setdefault(path, decode(entries, arrays))


def _is_made_of(path: Path, is_held: Callable[[str], bool]) -> bool:
    try:
        content = path.read_bytes()
        entries = decode_header(content.partition(b"\n")[0])
    except (OSError, ValueError):
        return False
    return path.name == _name(content) and all(is_held(digest) for _, digest in entries)


def _name(*parts: bytes) -> str:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return f"{checksum:08x}-{sum(map(len, parts))}{SUFFIX}"


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
