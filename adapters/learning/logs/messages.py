"""The calls and results in one message of OpenAI's or Anthropic's API.

Both keep adding built-in tools, so a call is known by how its type ends, and not from a list.
"""

import re
from datetime import datetime

from skilltrail.adapters.learning.logs.conversation import Conversation, UnknownTypes
from skilltrail.adapters.learning.logs.records import (
    Json,
    is_failing_exit,
    object_at,
    objects_in,
    parsed,
    text_of,
)

ITEM_TYPES = (
    *("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "mcp_call"),
    *("shell_call", "shell_call_output", "apply_patch_call", "apply_patch_call_output"),
)
_PART_TYPES = ("tool_use", "tool_result", "mcp_tool_use", "mcp_tool_result", "server_tool_use")
_ROLES = ("user", "assistant", "tool", "function", "system", "developer")
_ITEMS_WITHOUT_CALLS = (
    *("reasoning", "compaction", "item_reference", "additional_tools", "ghost_snapshot"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
)
_PARTS_WITHOUT_CALLS = (
    *("text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "compaction"),
    *("image", "image_url", "input_image", "input_audio", "document", "file", "input_file", "search_result"),
)
_ERROR_TEXT = r"\s*((?i:error|exception)\b(?![-/.]\w)|\w+(Error|Exception):|Traceback \(most recent)"


def is_message(value: Json) -> bool:
    """Whether an object is a message, or an item of the Responses API."""
    kind = value.get("type")
    return "role" in value or _is_call(kind) or is_result(kind) or kind in _ITEMS_WITHOUT_CALLS


def is_result(kind: object) -> bool:
    """Whether a type of Responses item answers a call."""
    return str(kind).endswith(("_call_output", "_search_output"))


def is_prompt(message: Json) -> bool:
    """Whether the user speaks. Anthropic's tool results come under the user's role too."""
    kinds = (str(part.get("type")) for part in objects_in(message.get("content")))
    return message.get("role") == "user" and not any(kind.endswith("tool_result") for kind in kinds)


def add_message(
    run: Conversation, message: Json, unknown: UnknownTypes, time: datetime | None = None
) -> None:
    """Adds what a message or an item holds to a run."""
    role, kind = message.get("role"), message.get("type")
    if _is_call(kind):
        _add_call_item(run, message, time)
    elif is_result(kind):
        # The result of a tool that the provider ran itself has no id, and answers no other call.
        call_id = message.get("call_id") or message.get("id")
        run.result(call_id if kind in ITEM_TYPES else str(call_id), _item_worked(message), time)
    elif role in ("tool", "function"):
        run.result(message.get("tool_call_id"), _worked(message, message.get("content")), time)
    elif role is not None:
        if role not in _ROLES:
            unknown.note(role, _ROLES)
        if is_prompt(message):
            run.prompt(text_of(message.get("content")))
        _add_parts(run, message, unknown, time)
    elif message and kind not in _ITEMS_WITHOUT_CALLS:
        unknown.note(kind, ITEM_TYPES)


def _is_call(kind: object) -> bool:
    return str(kind).endswith("_call")


def _add_call_item(run: Conversation, item: Json, time: datetime | None) -> None:
    kind = str(item["type"])
    is_own_tool = kind in ("function_call", "custom_tool_call")
    name = item.get("name") or (None if is_own_tool else kind.removesuffix("_call"))
    tool = f"{item['namespace']}__{name}" if name and item.get("namespace") else name
    if is_own_tool or item.get("call_id"):
        run.call(item.get("call_id"), tool, _input_of(item), time)
    else:  # The provider ran it, and the one item holds the outcome too.
        run.call(item.get("id"), tool, _input_of(item))
        run.result(str(item.get("id")), _item_worked(item))


def _add_parts(run: Conversation, message: Json, unknown: UnknownTypes, time: datetime | None) -> None:
    for call in objects_in(message.get("tool_calls")):
        function = object_at(call, "function") or object_at(call, "custom") or call
        run.call(call.get("id"), function.get("name"), _input_of(function), time)
    if function := object_at(message, "function_call"):
        run.call(None, function.get("name"), _input_of(function), time)
    for part in objects_in(message.get("content")):
        kind = str(part.get("type", "text"))
        if kind.endswith("tool_use"):
            run.call(part.get("id"), part.get("name"), _input_of(part), time)
        elif kind.endswith("tool_result"):
            run.result(part.get("tool_use_id"), _part_worked(part), time)
        elif kind not in _PARTS_WITHOUT_CALLS:
            unknown.note(kind, _PART_TYPES)


def _input_of(call: Json) -> object:
    if "arguments" in call:
        return parsed(call["arguments"])
    return next(
        (call[key] for key in ("input", "action", "operation", "queries", "code") if key in call), None
    )


def _part_worked(part: Json) -> bool:
    content = object_at(part, "content")
    return not (
        part.get("is_error")
        or str(content.get("type")).endswith("_error")
        or is_failing_exit(content.get("return_code"))
    )


def _item_worked(item: Json) -> bool:
    outcomes = (object_at(command, "outcome") for command in objects_in(item.get("output")))
    return (
        item.get("status") not in ("failed", "incomplete")
        and not any(
            outcome.get("type") == "timeout" or is_failing_exit(outcome.get("exit_code"))
            for outcome in outcomes
        )
        and _worked(item, item.get("output"))
    )


def _worked(message: Json, output: object) -> bool:
    """OpenAI's results have no error flag, so go by the usual ways of writing one."""
    text = text_of(output)
    result = parsed(text) if text else output
    flagged = _reports_failure(message) or (isinstance(result, dict) and _reports_failure(result))
    return not flagged and re.match(_ERROR_TEXT, text) is None


def _reports_failure(fields: Json) -> bool:
    return (
        any(fields.get(key) for key in ("error", "is_error", "isError"))
        or any(fields.get(key) is False for key in ("ok", "success"))
        or fields.get("status") == "error"
        or is_failing_exit(object_at(fields, "metadata").get("exit_code"))
    )
