"""Finds the tool calls in the messages of OpenAI's and Anthropic's APIs, and in Claude Code's transcripts."""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from skilltrail.domain.learning.runs import check_tool_name

Json = Mapping[str, object]

_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
# A transcript may so far hold only rows that are not messages.
_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "queue-operation")
_ERROR_TEXT = r"\s*((?i:error|exception)\b(?![-/.]\w)|\w+(Error|Exception):|Traceback \(most recent)"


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
