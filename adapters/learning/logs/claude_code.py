"""Claude Code's transcripts, whose rows hold Anthropic messages."""

from skilltrail.adapters.learning.logs.conversation import SessionReader
from skilltrail.adapters.learning.logs.messages import add_message, is_prompt
from skilltrail.adapters.learning.logs.records import Json, object_at, text_of, time_of

_BOOKKEEPING = (
    *("summary", "system", "result", "progress", "attachment", "file-history-snapshot", "queue-operation"),
    *("last-prompt", "custom-title", "permission-mode", "cost-state", "tools-used", "call-started"),
    *("atis-latch", "api-request", "api-request-blob", "api-request-route", "api-request-shape"),
)


class ClaudeCodeReader(SessionReader):
    """Reads a transcript. A subagent's calls are a run of their own."""

    types = ("user", "assistant")

    def add(self, row: Json) -> bool:
        if row.get("type") not in self.types or "message" not in row:
            return row.get("type") in _BOOKKEEPING
        if object_at(row, "message") and not (row.get("isMeta") or row.get("isCompactSummary")):
            self._add_message(row, {"role": row["type"], **object_at(row, "message")})
        return True

    def _add_message(self, row: Json, message: Json) -> None:
        session = row.get("sessionId") or row.get("session_id")
        subagent = row.get("agentId") or row.get("parent_tool_use_id") or bool(row.get("isSidechain"))
        prompt = is_prompt(message)
        interrupted = prompt and text_of(message.get("content")).startswith("[Request interrupted by user")
        run = self.run_in(f"{session} {subagent}", row.get("uuid"), is_new=prompt and not interrupted)
        run.verdict = False if interrupted or row.get("isApiErrorMessage") else None
        add_message(run, message, self.unknown, time_of(row))
