"""Writing someone else's files into a scratch folder, so that every source is read as a folder."""

import errno
import os
import re
from typing import IO, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.paths import MAX_PART_BYTES, check_portable
from skilltrail.projections.folders import atomic

_CHUNK = 2**20
# Windows has no executable bit, so an executable file also gets this time, which no fresh file has.
_TIME_OF_EXECUTABLES = 10**9


class Budget(NamedTuple):
    """The most that a source may unpack to."""

    entries: int
    size: int

    def check(self, what: str, entries: int, size: int) -> None:
        if entries > self.entries:
            raise InvalidInputError(f"{what} has more than {self.entries:,} entries; import it in parts.")
        if size > self.size:
            raise InvalidInputError(f"{what} holds more than {self.size >> 20:,} MiB; import it in parts.")


def parts_of(path: str) -> list[str]:
    """Raises unless the path stays below the folder that it is unpacked into, on every system."""
    parts = [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]
    escapes = any(not part.strip(". ") for part in parts) or re.match("[A-Za-z]:", "/".join(parts))
    if escapes or path.startswith(("/", "\\")) or "\0" in path:
        raise InvalidInputError(f"{path[:120]!r} leads outside the source, so nothing is imported from it.")
    return parts


def place_in(folder: str, path: str) -> str:
    """Where a path with forward slashes goes. A name that only Windows would misread is kept elsewhere."""
    parts = parts_of(path) if os.name == "nt" or ".." in path.split("/") else path.split("/")
    if atomic.HAS_RESERVED_NAMES:
        check_portable("/".join(parts))
    return os.path.join(folder, *parts)


def unpack_file(folder: str, path: str, content: IO[bytes], size: int, *, executable: bool) -> None:
    """Reads exactly `size` bytes."""
    target = place_in(folder, path)
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "xb") as file:
            left = size
            while left and (chunk := content.read(min(left, _CHUNK))):
                left -= len(chunk)
                # Its size alone gets such a file refused, along with its skill.
                if size <= IMPORTED.file:
                    file.write(chunk)
            file.truncate(size)
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise InvalidInputError(f"{path[:120]!r} is in the source twice; keep one of them.") from None
    except OSError as error:
        # Windows has no error of its own for that.
        if error.errno != errno.ENAMETOOLONG and max(map(len, path.split("/"))) <= MAX_PART_BYTES:
            raise
        raise InvalidInputError(f"{path[:120]!r}… is too long a name for a file; rename it.") from None
    if left:
        raise InvalidInputError(f"{path[:120]!r} is cut short; fetch the source again.")
    os.chmod(target, 0o700 if executable else 0o600)
    if executable:
        os.utime(target, (_TIME_OF_EXECUTABLES, _TIME_OF_EXECUTABLES))


def was_executable(status: os.stat_result) -> bool:
    """Whether a file that was unpacked is executable in its source."""
    return status.st_mtime == _TIME_OF_EXECUTABLES
