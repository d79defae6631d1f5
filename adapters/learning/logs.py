"""Reads the runs in an agent's log: OpenAI chat or Responses, Anthropic messages, or Claude Code.

A conversation is one run. A file holds one conversation's messages, or any number of conversations, each
a list of messages or an object with them under `messages`, or `input` and `output`.
"""

from __future__ import annotations

import gzip
import hashlib
import json  # orjson refuses the halves of emoji that agents' truncated output leaves in logs
import re
import zlib
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import webencodings

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import check_tool_name

Json = Mapping[str, object]

_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
# A transcript may so far hold only rows that are not messages.
_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "queue-operation")
_ERROR_TEXT = r"\s*((?i:error|exception)\b(?![-/.]\w)|\w+(Error|Exception):|Traceback \(most recent)"
MAX_LOG_BYTES = 256 * 1024 * 1024  # once unpacked
_FORMATS = "OpenAI chat or Responses items, Anthropic messages, or a Claude Code transcript"


class LoggedCall(NamedTuple):
    """A call with its raw input, which must be hashed before anything is stored."""

    tool: str
    input: object
    succeeded: bool
    duration_ms: float | None
    turn: int


class Conversation:
    """Gathers calls message by message. A call that is never answered counts as failed."""

    def __init__(self) -> None:
        self.task: str | None = None
        self.calls: list[LoggedCall] = []
        self.first_call_id = ""
        self._prompts = 0
        # Ids repeat in real logs, so a result answers the oldest call that waits under its id.
        self._waiting: dict[str, deque[tuple[int, datetime | None]]] = {}

    @property
    def awaits_result(self) -> bool:
        return bool(self._waiting)

    def add(self, message: Json, time: datetime | None = None) -> None:
        """Takes in one message."""
        role, kind = message.get("role"), message.get("type")
        if kind in _CALL_ITEMS:
            self._call(message.get("call_id"), message, time)
        elif kind in _RESULT_ITEMS:
            self._result(message.get("call_id"), _worked(message, message.get("output")), time)
        elif role in ("tool", "function"):
            self._result(message.get("tool_call_id"), _worked(message, message.get("content")), time)
        elif _is_prompt(message):
            self._prompts += 1
            self._waiting.clear()
            self.task = self.task or _text_of(message.get("content")) or None
        else:
            self._add_parts(message, time)

    def _add_parts(self, message: Json, time: datetime | None) -> None:
        for call in objects_in(message.get("tool_calls")):
            self._call(call.get("id"), object_at(call, "function") or object_at(call, "custom") or call, time)
        if function := object_at(message, "function_call"):
            self._call(None, function, time)
        for block in objects_in(message.get("content")):
            if block.get("type") == "tool_use":
                self._call(block.get("id"), block, time)
            elif block.get("type") == "tool_result":
                self._result(block.get("tool_use_id"), not block.get("is_error"), time)

    def _call(self, call_id: object, call: Json, time: datetime | None) -> None:
        tool = check_tool_name(call.get("name"))
        given = _parsed(call["arguments"]) if "arguments" in call else call.get("input")
        if not self.calls:
            self.first_call_id = str(call_id)
        self._waiting.setdefault(str(call_id), deque()).append((len(self.calls), time))
        self.calls.append(LoggedCall(tool, given, False, None, max(self._prompts - 1, 0)))

    def _result(self, call_id: object, succeeded: bool, time: datetime | None) -> None:
        key = next(iter(self._waiting), "") if call_id is None else str(call_id)
        if waiting := self._waiting.get(key):
            index, started = waiting.popleft()
            if not waiting:
                del self._waiting[key]
            duration = max((time - started).total_seconds() * 1000, 0) if time and started else None
            self.calls[index] = self.calls[index]._replace(succeeded=succeeded, duration_ms=duration)


@dataclass
class Exchange:
    """One prompt and what followed. `id` is its first row's, which a resumed session copies unchanged."""

    id: str
    conversation: Conversation = field(default_factory=Conversation)
    broken_off: bool = False


class Transcript:
    """Splits Claude Code's rows into runs. A session has no end, so each prompt starts one."""

    def __init__(self) -> None:
        # A subagent's rows may lie among those of its session.
        self._threads: dict[str, list[Exchange]] = {}

    def add(self, row: Json) -> None:
        """Takes in one row."""
        message = object_at(row, "message")
        if not message or row.get("isMeta") or row.get("isCompactSummary"):
            return
        message = {"role": row["type"], **message}
        session = row.get("sessionId") or row.get("session_id")
        subagent = row.get("agentId") or row.get("parent_tool_use_id") or bool(row.get("isSidechain"))
        exchanges = self._threads.setdefault(f"{session} {subagent}", [])
        prompt = _is_prompt(message)
        interrupted = prompt and _text_of(message.get("content")).startswith("[Request interrupted by user")
        if not exchanges or (prompt and not interrupted):
            exchanges.append(Exchange(str(row.get("uuid") or f"{session}:{len(exchanges)}")))
        exchanges[-1].broken_off = interrupted or bool(row.get("isApiErrorMessage"))
        exchanges[-1].conversation.add(message, _time_of(row))

    def exchanges(self) -> Iterator[Exchange]:
        """Those that called a tool. The last is left for a later reading while a call is under way."""
        for thread in self._threads.values():
            settled = thread[:-1] if thread[-1].conversation.awaits_result else thread
            yield from (exchange for exchange in settled if exchange.conversation.calls)


def is_transcript_row(row: Json) -> bool:
    """Whether an object is a row of Claude Code's."""
    kind = row.get("type")
    return kind in _BOOKKEEPING or (kind in ("user", "assistant") and "message" in row)


def is_message(value: Json) -> bool:
    """Whether an object is a message, or a call or result of the Responses API."""
    return "role" in value or value.get("type") in (*_CALL_ITEMS, *_RESULT_ITEMS)


def _is_prompt(message: Json) -> bool:
    """Whether the user speaks. Anthropic's tool results come under the user's role too."""
    blocks = objects_in(message.get("content"))
    return message.get("role") == "user" and all(block.get("type") != "tool_result" for block in blocks)


def _text_of(content: object) -> str:
    texts = [content, *(block.get("text") for block in objects_in(content))]
    return "\n".join(text for text in texts if isinstance(text, str))


def objects_in(value: object) -> list[Json]:
    """The objects in a value, if it is a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def object_at(parent: Json, key: str) -> Json:
    """The object under a key, or an empty one."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _parsed(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _worked(message: Json, output: object) -> bool:
    """OpenAI's results have no error flag, so go by the usual ways of writing one."""
    text = _text_of(output)
    result = _parsed(text) if text else output
    flagged = _reports_failure(message) or (isinstance(result, dict) and _reports_failure(result))
    return not flagged and re.match(_ERROR_TEXT, text) is None


def _reports_failure(fields: Json) -> bool:
    return (
        any(fields.get(key) for key in ("error", "is_error", "isError"))
        or any(fields.get(key) is False for key in ("ok", "success"))
        or fields.get("status") == "error"
    )


def _time_of(row: Json) -> datetime | None:
    try:
        time = datetime.fromisoformat(str(row.get("timestamp")))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class _LogError(InvalidInputError):
    """A fault at one line of a log. `read_log` adds the file's name."""

    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line}: {fault}")


class _Records:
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
                raise _LogError(line, f"the JSON that starts here breaks at {place}; mend it.") from error
            except (RecursionError, ValueError) as error:
                raise _LogError(line, "the JSON is nested too deeply, or a number is too long.") from error
            yield line, value


def _is_cut_off(rest: str, fault_at: int) -> bool:
    """Whether the rest is one line that stops short, as opposed to a finished line with a mistake."""
    line = rest.rstrip()
    return line[0] in "{[" and "\n" not in line and (line == rest or fault_at >= len(line))


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            unpacked = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = unpacked.read(MAX_LOG_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError("its gzip data is damaged or cut off; copy it again.") from error
    except OSError as error:
        raise InvalidInputError(f"it cannot be read ({error.strerror}); name a log file.") from error
    if len(data) > MAX_LOG_BYTES:
        raise InvalidInputError(f"it holds more than {MAX_LOG_BYTES // 2**20} MiB; split it.")
    return data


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


class Log(NamedTuple):
    """The runs in a file, and the number of an unfinished last line that was left out."""

    runs: list[LoggedRun]
    cut_off_line: int | None


def read_log(path: Path) -> Log:
    """Reads a whole log. For a bad one it raises InvalidInputError, naming the file and line."""
    try:
        records, reader = _Records(path), _Reader()
        for line, value in records:
            try:
                reader.add(value)
            except InvalidInputError as error:
                raise _LogError(line, str(error)) from error
        return Log(reader.runs(), records.cut_off_line)
    except RecursionError as error:
        raise InvalidInputError(f"{path}: its JSON is nested too deeply to be a log.") from error
    except InvalidInputError as error:
        separator = ", " if isinstance(error, _LogError) else ": "
        raise InvalidInputError(f"{path}{separator}{error}") from error


@dataclass
class _Thread:
    """A conversation, with the id and verdict that the log gives it."""

    label: str | None = None
    verdict: bool | None = None
    conversation: Conversation = field(default_factory=Conversation)
    messages: list[Json] = field(default_factory=list)

    def extend(self, messages: list[Json]) -> None:
        self.messages += messages
        for message in messages:
            self.conversation.add(message)

    def continues(self, earlier: _Thread) -> bool:
        """A log of requests repeats the conversation so far in each. Replies come back with other fields."""
        if len(self.messages) <= len(earlier.messages):
            return False
        before, now = earlier.conversation.calls, self.conversation.calls
        said = zip(earlier.messages, self.messages, strict=False)
        return [call[:2] for call in before] == [call[:2] for call in now[: len(before)]] and all(
            (old.get("content") or None) == (new.get("content") or None) for old, new in said
        )

    def opening(self) -> str:
        first_call = [call[:2] for call in self.conversation.calls[:1]]
        return json.dumps(
            [self.conversation.task, self.conversation.first_call_id, first_call], sort_keys=True
        )


class _Reader:
    def __init__(self) -> None:
        self._threads: list[_Thread] = []
        self._loose = _Thread()  # messages that stand one to a line
        self._transcript = Transcript()
        self._latest_by_opening: dict[str, _Thread] = {}
        self._by_response_id: dict[str, _Thread] = {}
        self._is_log = False
        self._skipped = False

    def add(self, value: object) -> None:
        if isinstance(value, list):
            items = objects_in(value)
            if any(is_message(item) for item in items) and not any(map(is_transcript_row, items)):
                self._add_conversation({}, items)
            else:
                for item in value:
                    self.add(item)
        elif not isinstance(value, dict):
            raise InvalidInputError(f"expected an object or a list, as in {_FORMATS}.")
        elif is_transcript_row(value):
            self._is_log = True
            self._transcript.add(value)
        elif is_message(value):
            self._is_log = True
            self._loose.extend([value])
        elif (messages := _messages_of(value)) is not None:
            self._add_conversation(value, messages)
        elif "type" in value:  # these formats gain new kinds of row all the time
            self._skipped = True
        else:
            raise InvalidInputError(f"found no messages here; expected {_FORMATS}.")

    def runs(self) -> list[LoggedRun]:
        if self._skipped and not self._is_log:
            raise _LogError(1, f"found no messages in the file; expected {_FORMATS}.")
        threads = [*self._threads, self._loose] if self._loose.messages else list(self._threads)
        threads += (
            _Thread(exchange.id, False if exchange.broken_off else None, exchange.conversation)
            for exchange in self._transcript.exchanges()
        )
        runs: dict[str, LoggedRun] = {}
        alike: Counter[str] = Counter()
        for thread in threads:
            identity = json.dumps([thread.label, thread.opening()])
            is_labelled = thread.label is not None
            if not is_labelled:  # nothing says that two which begin alike are one run
                alike[identity] += 1
            digest = hashlib.sha256(f"{identity}{alike[identity]}".encode()).hexdigest()[:20]
            calls = tuple(thread.conversation.calls)
            ended_well = not calls or calls[-1].succeeded
            succeeded = ended_well if thread.verdict is None else thread.verdict
            runs[digest] = LoggedRun(f"log-{digest}", calls, succeeded, thread.conversation.task, is_labelled)
        return list(runs.values())

    def _add_conversation(self, record: Json, messages: list[Json]) -> None:
        self._is_log = True
        request, response = object_at(record, "request") or record, object_at(record, "response") or record
        label = record.get("id")
        thread = self._by_response_id.get(str(request.get("previous_response_id")))
        if thread:
            thread.extend(messages)
        else:
            thread = _Thread(None if label is None else str(label))
            thread.extend(messages)
            thread = self._keep(thread)
        thread.verdict = _verdict(record)
        if response.get("id"):
            self._by_response_id[str(response["id"])] = thread

    def _keep(self, thread: _Thread) -> _Thread:
        opening = thread.opening()
        earlier = self._latest_by_opening.get(opening)
        if earlier and thread.continues(earlier):
            earlier.conversation, earlier.messages = thread.conversation, thread.messages
            return earlier
        self._threads.append(thread)
        self._latest_by_opening[opening] = thread
        return thread


def _messages_of(record: Json) -> list[Json] | None:
    """The messages of a saved conversation, or of a request and its response. None if it is neither."""
    parts = (object_at(record, "request"), record, object_at(record, "response"))
    said = [_said_in(part, is_request=part is not record or "response" in record) for part in parts]
    if all(messages is None for messages in said):
        return None
    found = [message for messages in said for message in messages or ()]
    return None if found and not any(is_message(item) or "type" in item for item in found) else found


def _said_in(part: Json, *, is_request: bool) -> list[Json] | None:
    """Text under `input` is a prompt only in a request or beside messages: any record may have that key."""
    lists = [part[key] for key in ("messages", "input", "output") if isinstance(part.get(key), list)]
    if isinstance(part.get("input"), str) and (lists or is_request):
        lists.insert(0, [{"role": "user", "content": part["input"]}])
    replies = [object_at(choice, "message") for choice in objects_in(part.get("choices"))[:1]]
    if is_message(part):
        replies.append(part)
    return [*(item for items in lists for item in objects_in(items)), *replies] if lists or replies else None


def _verdict(record: Json) -> bool | None:
    verdict = record.get("succeeded", record.get("success"))
    if verdict not in (None, True, False):
        raise InvalidInputError("a run's `succeeded` must be true or false, without quotes.")
    return None if verdict is None else bool(verdict)
