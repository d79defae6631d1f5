"""The backup file: JSON Lines, written and read as a stream. docs/reference/events.md describes it."""

import os
import tempfile
from base64 import b64decode, b64encode
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any, BinaryIO

import orjson
from pydantic import TypeAdapter

from skilltrail.domain.chain import FORMAT, check_format
from skilltrail.domain.errors import ConflictError, InvalidInputError
from skilltrail.projections.tallies import TallyState
from skilltrail.projections.usage import Totals, UsageState
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library, takes_repository
from skilltrail.service.upkeep.backup import Backup, BackupSummary, backup_of, check, load_into

KIND = "skilltrail-backup"
MAX_LINE_BYTES = 256 * 2**20
_EVENT, _BLOB, _USAGE, _TOTALS, _END = b'{"hash":', b'{"blob":', b'{"usage":', b'{"totals":', b'{"end":'
_LEARNING = b'{"learning":'
# So many bytes tell the kinds of line apart.
_TELLING = 3


@takes_repository
def backup(library: Library, path: PathLike) -> BackupSummary:
    """Writes a backup, whole and verified or not at all. It replaces nothing but an older backup."""
    path = os.path.realpath(absolute(path))
    _check_replaceable(path)
    with _staged(path) as file:
        with backup_of(library) as contents:
            _write(file, _lines(contents))
        return check(BackupFile(file, "The store's history"))


@takes_repository
def load(library: Library, path: PathLike) -> BackupSummary:
    """Verifies the file, then fills an empty store with it."""
    with open(absolute(path), "rb") as file:
        if not file.seekable():
            raise InvalidInputError(
                "A backup is verified before it is loaded, so it cannot come from a pipe."
            )
        return load_into(library, BackupFile(file, os.fspath(path)))


class BackupFile:
    """A `Backup`. Each stream reads the file from the start, and fails at the end if it has changed."""

    def __init__(self, file: BinaryIO, label: str) -> None:
        self._file = file
        self.label = label
        self._header = _header_of(file)
        if self._header is None:
            raise InvalidInputError(f"{label} is not a backup as `skilltrail backup` writes it, in UTF-8.")
        with self._reading():
            check_format(self._header["format"])
        self._checksum: str | None = None
        # How its lines open, once it has been read to the end. A section that it lacks needs no reading.
        self._openings: set[bytes] | None = None

    def states(self) -> Iterator[bytes]:
        return self._section(_EVENT)

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        with self._reading():
            for blob in map(orjson.loads, self._section(_BLOB)):
                yield blob["blob"], blob["text"].encode() if "text" in blob else b64decode(blob["base64"])

    def usage(self) -> Iterator[dict[str, Any]]:
        with self._reading():
            for line in self._section(_USAGE):
                yield orjson.loads(line)["usage"]

    def usage_state(self) -> UsageState:
        assert self._header is not None
        with self._reading():
            totals = [orjson.loads(line)["totals"] for line in self._section(_TOTALS)]
            state = self._header["usage_position"], bytes.fromhex(self._header["hash_key"]), totals
            return TypeAdapter(UsageState).validate_python(state)

    def tally_state(self) -> TallyState | None:
        with self._reading():
            states = [orjson.loads(line)["learning"] for line in self._section(_LEARNING)]
            return TypeAdapter(TallyState).validate_python(states[0]) if states else None

    def _section(self, opening: bytes) -> Iterator[bytes]:
        if self._openings is not None and opening[:_TELLING] not in self._openings:
            return
        checksum, end, openings = sha256(), None, set()
        for line in _lines_in(self._file):
            if end is not None:
                raise InvalidInputError(f"{self.label} goes on after its last line; use another backup.")
            if line.startswith(_END):
                end = line
                continue
            checksum.update(line + b"\n")
            openings.add(line[:_TELLING])
            if line.startswith(opening):
                yield line
        if end is None:
            raise InvalidInputError(f"{self.label} is cut short; copy it again, or use another backup.")
        self._checksum = self._checksum or checksum.hexdigest()
        if end != _end_line(checksum.hexdigest()) or checksum.hexdigest() != self._checksum:
            raise InvalidInputError(f"{self.label} does not match its checksum; use another backup.")
        self._openings = openings

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InvalidInputError(f"{self.label} has a damaged line; use another backup.") from error


def _lines(contents: Backup) -> Iterator[bytes]:
    usage = contents.usage_state()
    header = {"kind": KIND, "format": FORMAT, "usage_position": usage.position}
    yield orjson.dumps({**header, "hash_key": usage.hash_key.hex()})
    yield from contents.states()
    for digest, content in contents.blobs():
        try:
            yield orjson.dumps({"blob": digest, "text": content.decode()})
        except UnicodeDecodeError:
            yield orjson.dumps({"blob": digest, "base64": b64encode(content).decode()})
    yield from (orjson.dumps({"usage": event}) for event in contents.usage())
    yield from (orjson.dumps({"totals": Totals._asdict(totals)}) for totals in usage.totals)
    if tallies := contents.tally_state():
        yield orjson.dumps({"learning": tallies._asdict()}, default=tuple)


def _write(file: BinaryIO, lines: Iterable[bytes]) -> None:
    checksum = sha256()
    for line in lines:
        checksum.update(line + b"\n")
        file.write(line + b"\n")
    file.write(_end_line(checksum.hexdigest()) + b"\n")


def _end_line(checksum: str) -> bytes:
    return orjson.dumps({"end": KIND, "sha256": checksum})


def _lines_in(file: BinaryIO, limit: int = MAX_LINE_BYTES) -> Iterator[bytes]:
    """Line ends, blank lines and a byte order mark are what a transfer may change, so they do not count."""
    file.seek(0)
    if file.read(len(BOM_UTF8)) != BOM_UTF8:
        file.seek(0)
    while line := file.readline(limit):
        if line := line.strip():
            yield line


def _header_of(file: BinaryIO) -> dict[str, Any] | None:
    with suppress(ValueError):
        header = orjson.loads(next(_lines_in(file, 4096), b""))
        if isinstance(header, dict) and header.get("kind") == KIND:
            return header
    return None


def _check_replaceable(path: str) -> None:
    if not os.path.exists(path):
        return
    # Closing a second handle on a store's own file would drop this process's locks on it.
    if os.path.isfile(path) and not path.endswith((".db", ".db-wal", ".db-shm")):
        with open(path, "rb") as file:
            if not file.read(1) or _header_of(file):
                return
    raise ConflictError(f"{path} is there already and is not a backup; choose another name.")


@contextmanager
def _staged(path: str) -> Iterator[BinaryIO]:
    """A file that only its owner can read, and that takes the name once it is whole and on the disk."""
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    descriptor, staged = tempfile.mkstemp(prefix=f".{name[:100]}.", dir=folder)
    try:
        with open(descriptor, "w+b") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(staged, path)
    except BaseException:
        os.unlink(staged)
        raise
    with suppress(OSError):  # Not every system can sync a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
