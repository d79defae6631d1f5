"""Reads the runs in an agent's log. Each format is a module here, and a row of `READERS`."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skilltrail.adapters.learning.logs.api import ApiReader
from skilltrail.adapters.learning.logs.claude_code import ClaudeCodeReader
from skilltrail.adapters.learning.logs.codex import CodexReader
from skilltrail.adapters.learning.logs.conversation import Conversation, LoggedCall, Reader, UnknownTypes
from skilltrail.adapters.learning.logs.copilot import CopilotReader
from skilltrail.adapters.learning.logs.gemini import GeminiReader
from skilltrail.adapters.learning.logs.messages import ITEM_TYPES, is_message
from skilltrail.adapters.learning.logs.observed import ObservedReader
from skilltrail.adapters.learning.logs.records import Json, LineError, Records, objects_in
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.display import counted

# A row goes to the first that takes it.
READERS: dict[str, type[Reader]] = {
    "Claude Code": ClaudeCodeReader,
    "Codex": CodexReader,
    "Gemini CLI": GeminiReader,
    "Copilot CLI": CopilotReader,
    "`manager.observe`": ObservedReader,
    "OpenAI's or Anthropic's API": ApiReader,
}
_EXPECTED = f"expected the rows of one of {', '.join(READERS)}"
_TYPES = (*ITEM_TYPES, *(kind for reader in READERS.values() for kind in reader.types))


class LoggedRun(NamedTuple):
    """A run in a log. `id` comes from how it began, so it holds for a copy of the log, or a longer one.

    Where the log gives no verdict, a run succeeded unless its last call failed or it was broken off.
    `task` is the user's first message, unredacted.
    """

    id: str
    calls: tuple[LoggedCall, ...]
    succeeded: bool
    task: str | None
    # Whether the log gave it an id. If not, a run in another log may have begun in just the same way.
    is_labelled: bool
    # Whose run it is, if the log says.
    agent: str | None


class Log(NamedTuple):
    """The runs in a file, and a sentence on each thing that was left out."""

    runs: list[LoggedRun]
    left_out: list[str]


def read_log(path: Path) -> Log:
    """Reads a whole log. For a bad one it raises InvalidInputError, naming the file and line."""
    try:
        return _read(Records(path))
    except RecursionError as error:
        raise InvalidInputError(f"{path}: its JSON is nested too deeply to be a log.") from error
    except InvalidInputError as error:
        separator = ", " if isinstance(error, LineError) else ": "
        raise InvalidInputError(f"{path}{separator}{error}") from error


def _read(records: Records) -> Log:
    unknown, is_log = UnknownTypes(), False
    readers = [reader(unknown) for reader in READERS.values()]
    for unknown.line, value in records:
        try:
            for row in _rows_in(value):
                if any(reader.add(row) for reader in readers):
                    is_log = True
                elif "type" not in row:
                    raise InvalidInputError(f"found no messages here; {_EXPECTED}.")
                elif is_log and row["type"] in _TYPES:
                    raise InvalidInputError(f"this row lacks the fields of its type, {row['type']!r}.")
                else:
                    unknown.note(row["type"], _TYPES)
        except InvalidInputError as error:
            raise LineError(unknown.line, str(error)) from error
    if unknown.counts and not is_log:
        raise LineError(1, f"found no messages in the file; {_EXPECTED}.")
    left_out = [
        f"line {unknown.first_lines[kind]}: left out {counted(count, 'item')} of the unknown type {kind!a}."
        for kind, count in unknown.counts.items()
    ]
    if records.cut_off_line:
        left_out.append(f"line {records.cut_off_line} is unfinished, so it was left out.")
    elif not is_log:
        left_out.append("it is empty.")
    return Log(_runs(it for reader in readers for it in reader.conversations()), left_out)


def _rows_in(value: object) -> Iterator[Json]:
    """A list holds rows, unless it is the messages or the calls of one run."""
    if isinstance(value, dict):
        yield value
    elif not isinstance(value, list):
        raise InvalidInputError("expected an object or a list.")
    elif any(map(is_message, objects_in(value))):
        yield {"messages": value}
    elif value and all(isinstance(it, dict) and "tool" in it for it in value):
        yield {"calls": value}
    else:
        for item in value:
            yield from _rows_in(item)


def _runs(conversations: Iterable[Conversation]) -> list[LoggedRun]:
    runs: dict[tuple[str | None, str], LoggedRun] = {}
    alike: Counter[str] = Counter()
    for it in conversations:
        identity = json.dumps([it.label, it.opening()])
        is_labelled = it.label is not None or it.run_id is not None
        if not is_labelled:  # nothing says that two which begin alike are one run
            alike[identity] += 1
        run_id = (
            it.run_id or f"log-{hashlib.sha256(f'{identity}{alike[identity]}'.encode()).hexdigest()[:20]}"
        )
        runs[it.agent, run_id] = LoggedRun(
            run_id, tuple(it.calls), it.succeeded, it.task, is_labelled, it.agent
        )
    return list(runs.values())
