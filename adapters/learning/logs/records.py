"""The JSON values in a log file, and ways to look into them that take any shape."""

import gzip
import json  # orjson refuses the halves of emoji that agents' truncated output leaves in logs
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import webencodings

from skilltrail.domain.errors import InvalidInputError

Json = Mapping[str, object]

MAX_LOG_BYTES = 256 * 1024 * 1024  # once unpacked


class LineError(InvalidInputError):
    """A fault at one line of a log. `read_log` adds the file's name."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line}: {fault}")


class Records:
    """A file's values, each after its line. Once they are read, `cut_off_line` tells of an unfinished one."""

    def __init__(self, path: Path) -> None:
        self._text: str = webencodings.decode(_read_bytes(path), "utf-8")[0]
        self.cut_off_line: int | None = None

    def __iter__(self) -> Iterator[tuple[int, object]]:
        text, decoder = self._text, json.JSONDecoder()
        next_value = re.compile(r"[^\s\ufeff]")  # files joined by `cat` keep their byte order marks
        line, start, end = 1, 0, 0
        while found := next_value.search(text, end):
            line += text.count("\n", start, found.start())
            start = found.start()
            try:
                value, end = decoder.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if end and _is_cut_off(text[start:], error.pos - start):
                    self.cut_off_line = line
                    return
                place = f"line {error.lineno}, column {error.colno}"
                raise LineError(line, f"the JSON that starts here breaks at {place}; mend it.") from error
            except (RecursionError, ValueError) as error:
                raise LineError(line, "the JSON is nested too deeply, or a number is too long.") from error
            yield line, value


def _is_cut_off(rest: str, fault_at: int) -> bool:
    """Whether the rest is one line that stops short, as opposed to a finished line with a mistake."""
    line = rest.rstrip()
    return line[0] in "{[" and "\n" not in line and (line == rest or fault_at >= len(line))


def _read_bytes(path: Path) -> bytearray:
    try:
        with path.open("rb") as file:
            unpacked = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            # One read of the limit would set aside that much memory, however small the file.
            data = bytearray()
            while len(data) <= MAX_LOG_BYTES and (piece := unpacked.read(2**16)):
                data += piece
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError("its gzip data is damaged or cut off; copy it again.") from error
    except OSError as error:
        raise InvalidInputError(f"it cannot be read ({error.strerror}); name a log file.") from error
    if len(data) > MAX_LOG_BYTES:
        raise InvalidInputError(f"it holds more than {MAX_LOG_BYTES // 2**20} MiB; split it.")
    return data


def objects_in(value: object) -> list[Json]:
    """The objects in a value, if it is a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def object_at(parent: Json, key: str) -> Json:
    """The object under a key, or an empty one."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def parsed(value: object) -> object:
    """What a text holds if it is JSON, or else the value as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def text_of(content: object) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    texts = [content, *(block.get("text") for block in objects_in(content))]
    return "\n".join(text for text in texts if isinstance(text, str))


def is_failing_exit(code: object) -> bool:
    """Whether an exit code, as a number or as text, is there and is not 0."""
    return parsed(code) not in (None, 0, "")


def time_of(row: Json) -> datetime | None:
    """A row's `timestamp`."""
    try:
        time = datetime.fromisoformat(str(row.get("timestamp")))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
