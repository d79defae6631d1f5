"""Unpacking `.skill`, zip and tar files. Every entry is checked before any is written."""

import bz2
import errno
import gzip
import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, NamedTuple

from skilltrail.adapters.sources.scratch_files import Budget, parts_of, unpack_file
from skilltrail.domain.errors import InvalidInputError

BUDGET = Budget(entries=20_000, size=256 * 2**20)
# The libraries read a zip's table of contents, and a tar entry's header, in one piece of the size claimed.
_MAX_ZIP_READ = 6 * 2**20
_MAX_TAR_READ = 2**20
_MAX_DEPTH = 64
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, EOFError)


class _Entry(NamedTuple):
    path: str
    # The type and the permissions.
    mode: int
    size: int
    open: Callable[[], IO[bytes] | None]


def unpack_archive(path: str, folder: str) -> None:
    """The format is told from the content, whatever the file is called."""
    name = os.path.basename(path)
    BUDGET.check(name, 0, os.path.getsize(path))
    with open(path, "rb") as file:
        opening = file.read(8)
        file.seek(0)
        try:
            if opening.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                _unpack_zip(file, name, folder)
            else:
                _unpack_tar(file, opening, name, folder)
        except (*_DAMAGE, ValueError, NotImplementedError, RecursionError, OSError) as error:
            # A wrong offset in the file shows as EINVAL. Any other number is the disk's own trouble.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            raise InvalidInputError(
                f"{name} is not a whole .skill, zip or tar file; fetch it again, or give a skill's folder."
            ) from error


def _unpack_zip(file: io.BufferedReader, name: str, folder: str) -> None:
    bounded = _Bounded(file, name, _MAX_ZIP_READ)
    try:
        # macOS writes names in UTF-8 without saying so.
        archive = zipfile.ZipFile(bounded, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        raise InvalidInputError(
            f"The file names in {name} are not UTF-8; unpack it where it was made and import the folder, "
            "or pack it again with UTF-8 names."
        ) from None
    with archive:
        _unpack(_zip_entries(archive, name), name, folder)


def _zip_entries(archive: zipfile.ZipFile, name: str) -> Iterator[_Entry]:
    for info in archive.infolist():
        # The other methods are decompressed with no bound on memory.
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInputError(f"{name} is encrypted or oddly compressed; unpack it, and import that.")
        mode = info.external_attr >> 16
        kind = stat.S_IFDIR if info.filename.endswith(("/", "\\")) else stat.S_IFMT(mode) or stat.S_IFREG
        yield _Entry(
            info.orig_filename, kind | stat.S_IMODE(mode), info.file_size, partial(archive.open, info)
        )


def _unpack_tar(file: io.BufferedReader, opening: bytes, name: str, folder: str) -> None:
    decompress = next((how for magic, how in _DECOMPRESSORS.items() if opening.startswith(magic)), None)
    with decompress(file) if decompress else file as stream:
        bounded = _Bounded(stream, name, _MAX_TAR_READ)
        with tarfile.TarFile(fileobj=bounded, encoding="utf-8") as archive:
            _unpack(_tar_entries(archive), name, folder)
        # The checksum of a compressed stream comes last.
        while bounded.read(_MAX_TAR_READ):
            pass


def _tar_entries(archive: tarfile.TarFile) -> Iterator[_Entry]:
    for info in archive:
        # The archive keeps every entry, and these can be large.
        info.pax_headers, info.linkname, info.uname, info.gname = {}, "", "", ""
        archive.pax_headers = {}
        is_plain = info.isreg() and not info.issparse()
        kind = stat.S_IFDIR if info.isdir() else stat.S_IFREG if is_plain else stat.S_IFLNK
        yield _Entry(info.name, kind | info.mode & 0o777, info.size, partial(archive.extractfile, info))


def _unpack(entries: Iterable[_Entry], name: str, folder: str) -> None:
    for entry in list(_checked_files(entries, name)):
        with entry.open() or io.BytesIO() as content:
            unpack_file(folder, entry.path, content, entry.size, executable=bool(entry.mode & stat.S_IXUSR))


def _checked_files(entries: Iterable[_Entry], name: str) -> Iterator[_Entry]:
    size = 0
    folders: set[str] = set()
    for count, entry in enumerate(entries, 1):
        parts = parts_of(entry.path)
        if len(parts) > _MAX_DEPTH or len(entry.path) > 1024 or entry.size < 0:
            raise InvalidInputError(f"{name} has an entry that no skill could: {entry.path[:80]!r}.")
        size += entry.size
        folders.update("/".join(parts[:depth]) for depth in range(1, len(parts)))
        BUDGET.check(name, max(count, len(folders)), size)
        if stat.S_ISREG(entry.mode) and parts and parts[0] != "__MACOSX":
            yield entry._replace(path="/".join(parts))
        elif not stat.S_ISREG(entry.mode) and not stat.S_ISDIR(entry.mode):
            raise InvalidInputError(
                f"{name} holds a link or special file, {entry.path[:120]!r}; pack it with plain files only."
            )


class _Bounded(io.BufferedIOBase):
    """A stream that refuses a read of more than `most` bytes at once, and one past the budget."""

    def __init__(self, stream: io.BufferedIOBase, name: str, most: int) -> None:
        self._stream = stream
        self._name = name
        self._most = most

    def read(self, size: int | None = -1) -> bytes:
        if size is not None and size > self._most:
            raise InvalidInputError(
                f"{self._name} has too many entries, or too long ones; import it in parts."
            )
        content = self._stream.read(self._most if size is None or size < 0 else size)
        # A tar file pads each entry to whole blocks, and gives it headers.
        BUDGET.check(self._name, 0, self.tell() - 2048 * BUDGET.entries)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True
