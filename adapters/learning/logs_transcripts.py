"""Splits Claude Code's transcripts into runs. A session has no end, so each prompt starts a run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from skilltrail.adapters.learning.logs_messages import Conversation, Json, is_prompt, object_at, text_of

# A transcript may so far hold only rows that are not messages.
_BOOKKEEPING = ("summary", "system", "file-history-snapshot", "queue-operation")


@dataclass
class Exchange:
    """One prompt and what followed. `id` is its first row's, which a resumed session copies unchanged."""

    id: str
    conversation: Conversation = field(default_factory=Conversation)
    broken_off: bool = False


class Transcript:
    def __init__(self) -> None:
        # A subagent's rows may lie among those of its session.
        self._threads: dict[str, list[Exchange]] = {}

    def add(self, row: Json) -> None:
        message = object_at(row, "message")
        if not message or row.get("isMeta") or row.get("isCompactSummary"):
            return
        message = {"role": row["type"], **message}
        session = row.get("sessionId") or row.get("session_id")
        subagent = row.get("agentId") or row.get("parent_tool_use_id") or bool(row.get("isSidechain"))
        exchanges = self._threads.setdefault(f"{session} {subagent}", [])
        prompt = is_prompt(message)
        interrupted = prompt and text_of(message.get("content")).startswith("[Request interrupted by user")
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
    kind = row.get("type")
    return kind in _BOOKKEEPING or (kind in ("user", "assistant") and "message" in row)


def _time_of(row: Json) -> datetime | None:
    try:
        time = datetime.fromisoformat(str(row.get("timestamp")))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
