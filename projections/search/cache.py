"""Segments on disk. A file is written once and checked when read, so processes share the folder unlocked."""

from __future__ import annotations

import os
import sys
import time
import zlib
from collections.abc import Collection, Iterator, Set
from contextlib import suppress
from pathlib import Path

from skilltrail.projections.search.segment import Entry, Segment, decode, encode

FORMAT = 1  # raise it when the layout, the terms or their weights change
SUFFIX = f".v{FORMAT}{sys.byteorder}"
SPARE_FILES = 24
SPARE_SECONDS = 14 * 24 * 3600


class SegmentCache:
    """Never raises: what cannot be read is absent, and what cannot be written is not kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    def holding(self, wanted: Set[Entry], known: Collection[str]) -> Iterator[tuple[str, Segment]]:
        """Segments that hold wanted entries, largest first. The caller may shrink `wanted` between them."""
        for path, _ in self._files(known):
            if wanted and path.suffix == SUFFIX and (segment := _read(path, wanted)):
                yield path.name, segment

    def save(self, segment: Segment) -> str:
        """Returns the segment's name, which starts with its checksum."""
        content = encode(segment)
        name = f"{zlib.crc32(content):08x}-{os.urandom(8).hex()}{SUFFIX}"
        if self._folder:
            draft = self._folder / f"{name}.draft"
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                draft.write_bytes(content)
                draft.replace(self._folder / name)
            except OSError:
                _remove(draft)
        return name

    def discard(self, name: str) -> None:
        if self._folder:
            _remove(self._folder / name)

    def tidy(self, in_use: Collection[str]) -> None:
        """Of the files that other libraries may need, keeps the recent ones that cost most to build again."""
        for rank, (path, status) in enumerate(self._files(in_use)):
            if rank >= SPARE_FILES or status.st_mtime < time.time() - SPARE_SECONDS:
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
    try:
        with path.open("rb") as file:
            header, arrays = file.readline(), file.read()
    except OSError:
        return None
    if not path.name.startswith(f"{zlib.crc32(arrays, zlib.crc32(header)):08x}"):
        _remove(path)
        return None
    segment = decode(header, arrays)
    if wanted.isdisjoint(segment.entries):
        return None
    with suppress(OSError):
        os.utime(path)  # still in use, so `tidy` spares it
    return segment


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
