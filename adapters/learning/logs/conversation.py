"""What every format is read into, and what its readers share."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Collection
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from skilltrail.adapters.learning.logs.records import Json
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import check_tool_name


class LoggedCall(NamedTuple):
    """A call with its raw input, which must be hashed before anything is stored."""

    tool: str
    input: object
    succeeded: bool
    duration_ms: float | None
    turn: int


class Conversation:
    """The calls of one run, gathered as a log tells of them. A call that is never answered has failed."""

    def __init__(self, label: str | None = None) -> None:
        # What the log itself says of the run, if anything. A label need not be unique; a `run_id` is.
        self.label = label
        self.run_id: str | None = None
        self.agent: str | None = None
        self.verdict: bool | None = None
        self.task: str | None = None
        self.calls: list[LoggedCall] = []
        self._first_call_id = ""
        self._prompts = 0
        # Ids repeat in real logs, so a result answers the oldest call that waits under its id.
        self._waiting: dict[str, deque[tuple[int, datetime | None]]] = {}

    @property
    def awaits_result(self) -> bool:
        return bool(self._waiting)

    @property
    def succeeded(self) -> bool:
        ended_well = not self.calls or self.calls[-1].succeeded
        return ended_well if self.verdict is None else self.verdict

    def prompt(self, text: str) -> None:
        """The user speaks."""
        self._prompts += 1
        self._waiting.clear()
        self.task = self.task or text or None

    def call(self, call_id: object, tool: object, given: object, time: datetime | None = None) -> None:
        """A tool is called."""
        if not self.calls:
            self._first_call_id = str(call_id)
        self._waiting.setdefault(str(call_id), deque()).append((len(self.calls), time))
        self.calls.append(LoggedCall(check_tool_name(tool), given, False, None, max(self._prompts - 1, 0)))

    def result(self, call_id: object, succeeded: bool, time: datetime | None = None) -> None:
        """A call is answered. With no id, it is the oldest that waits."""
        key = next(iter(self._waiting), "") if call_id is None else str(call_id)
        if waiting := self._waiting.get(key):
            index, started = waiting.popleft()
            if not waiting:
                del self._waiting[key]
            duration = max((time - started).total_seconds() * 1000, 0) if time and started else None
            self.calls[index] = self.calls[index]._replace(succeeded=succeeded, duration_ms=duration)

    def break_off(self) -> None:
        """The run ends early, so no more results are coming."""
        self.verdict = False
        self._waiting.clear()

    def opening(self) -> str:
        """How it began, which is the same in a copy of the log or a longer one."""
        first_call = [call[:2] for call in self.calls[:1]]
        return json.dumps([self.task, self._first_call_id, first_call], sort_keys=True)


class UnknownTypes:
    """Counts the rows and parts that no reader knows. These formats gain new ones all the time."""

    def __init__(self) -> None:
        # The line that is being read.
        self.line = 1
        self.counts: Counter[str] = Counter()
        self.first_lines: dict[str, int] = {}

    def note(self, kind: object, meant: tuple[str, ...] = ()) -> None:
        """Counts one, unless it is a misspelling of one of `meant`, without which a run would be misread."""
        name = str(kind)[:80]
        refuse_misspelling(name, meant)
        self.counts[name] += 1
        self.first_lines.setdefault(name, self.line)


@lru_cache(maxsize=256)
def refuse_misspelling(word: str, meant: Collection[str]) -> None:
    """Raises for a word that is nearly, and not quite, one of those that are meant."""
    if word not in meant and (close := get_close_matches(word.strip().lower(), meant, 1, 0.83)):
        raise InvalidInputError(f"{word!a} is unknown; did you mean {close[0]!r}?")


def verdict_in(record: Json) -> bool | None:
    """Whether a record says that it succeeded."""
    verdict = record.get("succeeded", record.get("success"))
    if verdict not in (None, True, False):
        raise InvalidInputError("`succeeded` must be true or false, without quotes.")
    return None if verdict is None else bool(verdict)


class Reader(ABC):
    """Reads one format's rows out of one file."""

    # The types of row that it takes calls, results or prompts from.
    types: tuple[str, ...] = ()

    def __init__(self, unknown: UnknownTypes) -> None:
        self.unknown = unknown

    @abstractmethod
    def add(self, row: Json) -> bool:
        """Takes in a row, if it is of this format."""

    @abstractmethod
    def conversations(self) -> list[Conversation]:
        """The runs that were read."""


class SessionReader(Reader):
    """Reads a harness's log. A session has no end, so each prompt starts a run."""

    def __init__(self, unknown: UnknownTypes) -> None:
        super().__init__(unknown)
        # The id of the session that is being read, in a format whose rows do not each give it.
        self.session = ""
        # A subagent's rows may lie among those of its session.
        self._threads: dict[str, list[Conversation]] = {}

    def run_in(self, thread: str, row_id: object, *, is_new: bool = False) -> Conversation:
        """A thread's latest run. A new one goes by its first row's id, which a resumed session keeps."""
        runs = self._threads.setdefault(thread, [])
        if is_new or not runs:
            runs.append(Conversation(str(row_id or f"{thread}:{len(runs)}")))
        return runs[-1]

    def conversations(self) -> list[Conversation]:
        """Those that called a tool. A thread's last is left for a later reading while a call is under way."""
        settled = (runs[:-1] if runs[-1].awaits_result else runs for runs in self._threads.values())
        return [run for runs in settled for run in runs if run.calls]
