"""Finds the tool calls in messages of OpenAI's chat and Responses APIs and of Anthropic's."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from skilltrail.domain.learning.runs import check_tool_name

Json = Mapping[str, object]

_CALL_ITEMS = ("function_call", "custom_tool_call")
_RESULT_ITEMS = ("function_call_output", "custom_tool_call_output")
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
        role, kind = message.get("role"), message.get("type")
        if kind in _CALL_ITEMS:
            self._call(message.get("call_id"), message, time)
        elif kind in _RESULT_ITEMS:
            self._result(message.get("call_id"), _worked(message, message.get("output")), time)
        elif role in ("tool", "function"):
            self._result(message.get("tool_call_id"), _worked(message, message.get("content")), time)
        elif is_prompt(message):
            self._prompts += 1
            self._waiting.clear()
            self.task = self.task or text_of(message.get("content")) or None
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


def is_message(value: Json) -> bool:
    return "role" in value or value.get("type") in (*_CALL_ITEMS, *_RESULT_ITEMS)


def is_prompt(message: Json) -> bool:
    """Whether the user speaks. Anthropic's tool results come under the user's role too."""
    blocks = objects_in(message.get("content"))
    return message.get("role") == "user" and all(block.get("type") != "tool_result" for block in blocks)


def text_of(content: object) -> str:
    texts = [content, *(block.get("text") for block in objects_in(content))]
    return "\n".join(text for text in texts if isinstance(text, str))


def objects_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def object_at(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _parsed(value: object) -> object:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _worked(message: Json, output: object) -> bool:
    """OpenAI's results have no error flag, so go by the usual ways of writing one."""
    text = text_of(output)
    result = _parsed(text) if text else output
    flagged = _reports_failure(message) or (isinstance(result, dict) and _reports_failure(result))
    return not flagged and re.match(_ERROR_TEXT, text) is None


def _reports_failure(fields: Json) -> bool:
    return (
        any(fields.get(key) for key in ("error", "is_error", "isError"))
        or any(fields.get(key) is False for key in ("ok", "success"))
        or fields.get("status") == "error"
    )
