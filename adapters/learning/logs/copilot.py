"""Copilot CLI's session events."""

import re

from skilltrail.adapters.learning.logs.conversation import SessionReader
from skilltrail.adapters.learning.logs.records import (
    Json,
    is_failing_exit,
    object_at,
    parsed,
    text_of,
    time_of,
)

_BOOKKEEPING = (
    *("session.", "assistant.", "system.", "hook.", "skill.", "subagent.", "permission."),
    *("tool.execution_progress", "tool.execution_partial_result", "tool.user_requested"),
)
# A shell call has `success` whatever the command exits with.
_FAILED_COMMAND = re.compile(r"with exit code -?[1-9]\d*>\s*$")


class CopilotReader(SessionReader):
    """Reads `events.jsonl`. A subagent's calls are a run of their own."""

    types = ("user.message", "tool.execution_start", "tool.execution_complete", "session.error", "abort")

    def add(self, row: Json) -> bool:
        kind, data = str(row.get("type")), object_at(row, "data")
        if "data" not in row:
            return False
        if kind == "session.start":
            self.session = str(data.get("sessionId"))
        if kind not in self.types:
            return kind.startswith(_BOOKKEEPING)
        thread = f"{self.session} {row.get('agentId') or data.get('parentToolCallId')}"
        is_prompt = kind == "user.message" and not str(data.get("source")).startswith("skill-")
        run = self.run_in(thread, row.get("id"), is_new=is_prompt)
        if is_prompt:
            run.prompt(text_of(data.get("content")))
        elif kind == "tool.execution_start":
            run.call(
                data.get("toolCallId"), data.get("toolName"), parsed(data.get("arguments")), time_of(row)
            )
        elif kind == "tool.execution_complete":
            run.result(data.get("toolCallId"), _worked(data), time_of(row))
        elif kind in ("session.error", "abort"):
            run.break_off()
        return True


def _worked(data: Json) -> bool:
    output = text_of(object_at(data, "result").get("content"))
    failed = is_failing_exit(object_at(data, "shellExecution").get("exitCode")) or _FAILED_COMMAND.search(
        output
    )
    return data.get("success") is True and not failed
