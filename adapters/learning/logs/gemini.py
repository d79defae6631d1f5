"""Gemini CLI's chats. A message is written again, under its id, each time that one of its calls moves on."""

import re

from skilltrail.adapters.learning.logs.conversation import Conversation, SessionReader, UnknownTypes
from skilltrail.adapters.learning.logs.records import Json, object_at, objects_in, text_of, time_of
from skilltrail.domain.learning.runs import check_tool_name

_NOTICES = ("info", "warning", "error")
# These rewrite what the model is sent. The calls were made all the same.
_EDITS = ("$rewindTo", "$patch")
_INJECTED = ("<session_context>", "<hook_context>")
# A shell call has the status `success` whatever the command exits with.
_FAILED_COMMAND = re.compile(r"^Exit Code: -?[1-9]\d*$", re.MULTILINE)


class GeminiReader(SessionReader):
    """Reads `session-*.jsonl`, and the older chats that are one object."""

    types = ("user", "gemini")

    def __init__(self, unknown: UnknownTypes) -> None:
        super().__init__(unknown)
        self._messages: dict[tuple[str, str], Json] = {}

    def add(self, row: Json) -> bool:
        if "projectHash" in row or "$set" in row:
            self.session = str(row.get("sessionId", self.session))
            for message in objects_in((object_at(row, "$set") or row).get("messages")):
                if not self._add_message(message):
                    self.unknown.note(message.get("type"), self.types)
            return True
        return any(key in row for key in _EDITS) or self._add_message(row)

    def conversations(self) -> list[Conversation]:
        for (session, message_id), message in self._messages.items():
            is_prompt = _is_prompt(message)
            run = self.run_in(session, message_id, is_new=is_prompt)
            if is_prompt:
                run.prompt(text_of(message.get("content")))
            elif message["type"] == "error":
                run.break_off()
            elif message["type"] == "gemini":
                run.verdict = None  # It went on after any error.
                _add_calls(run, message)
        self._messages.clear()
        return super().conversations()

    def _add_message(self, message: Json) -> bool:
        if "id" not in message or "role" in message or message.get("type") not in (*self.types, *_NOTICES):
            return False
        for call in objects_in(message.get("toolCalls")):
            check_tool_name(call.get("name"))
        self._messages[self.session, str(message["id"])] = message
        return True


def _is_prompt(message: Json) -> bool:
    content = message.get("content")
    is_result = any("functionResponse" in part for part in objects_in(content))
    return message["type"] == "user" and not is_result and not text_of(content).lstrip().startswith(_INJECTED)


def _add_calls(run: Conversation, message: Json) -> None:
    for call in objects_in(message.get("toolCalls")):
        call_id, status = str(call.get("id")), call.get("status")
        run.call(call_id, call.get("name"), call.get("args"), time_of(message))
        if status in ("success", "error", "cancelled"):
            run.result(call_id, status == "success" and not _command_failed(call), time_of(call))


def _command_failed(call: Json) -> bool:
    responses = (
        object_at(object_at(it, "functionResponse"), "response") for it in objects_in(call.get("result"))
    )
    outputs = (text_of(response.get("output")) for response in responses)
    return call.get("name") == "run_shell_command" and any(map(_FAILED_COMMAND.search, outputs))
