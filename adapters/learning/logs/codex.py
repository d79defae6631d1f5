"""Codex's rollouts, whose rows hold Responses items and the events around them."""

import re

from skilltrail.adapters.learning.logs.conversation import SessionReader, UnknownTypes
from skilltrail.adapters.learning.logs.messages import add_message, is_prompt, is_result
from skilltrail.adapters.learning.logs.records import Json, object_at, text_of, time_of

_BOOKKEEPING = ("turn_context", "world_state", "compacted")
# What Codex itself says under the user's role.
_INJECTED = re.compile(r"\s*(# AGENTS\.md instructions|<(\w+)>.*</\2>\s*$)", re.DOTALL)
# A result has no error flag. Its heading, before any output, tells of a failure in words.
_FAILED = re.compile(
    r"^(Process exited with code|Exit code:) -?[1-9]"
    r"|\A(unsupported call|aborted|failed to parse)"
    r"|\A(exec_command|write_stdin|apply_patch verification) failed",
    re.MULTILINE,
)


class CodexReader(SessionReader):
    """Reads `rollout-*.jsonl`."""

    types = ("response_item", "event_msg", "session_meta")

    def __init__(self, unknown: UnknownTypes) -> None:
        super().__init__(unknown)
        # The calls that an event has reported as failed, ahead of their results.
        self._failed: set[str] = set()

    def add(self, row: Json) -> bool:
        kind, payload = row.get("type"), object_at(row, "payload")
        if not payload or kind not in (*self.types, *_BOOKKEEPING):
            return False
        if kind == "session_meta":
            self.session = str(payload.get("id"))
        elif kind == "event_msg":
            self._add_event(payload)
        elif kind == "response_item":
            self._add_item(row, payload)
        return True

    def _add_event(self, event: Json) -> None:
        kind, item = event.get("type"), object_at(event, "item")
        if kind in ("turn_aborted", "error") or (kind == "task_complete" and event.get("error")):
            self.run_in(self.session, None).break_off()
        elif item.get("status") in ("failed", "declined"):
            self._failed.add(str(item.get("id")))

    def _add_item(self, row: Json, item: Json) -> None:
        if is_prompt(item) and _INJECTED.match(text_of(item.get("content"))):
            return
        run = self.run_in(self.session, item.get("id") or row.get("timestamp"), is_new=is_prompt(item))
        if is_result(item.get("type")):
            call_id, heading = str(item.get("call_id")), text_of(item.get("output")).partition("Output:")[0]
            if call_id in self._failed or _FAILED.search(heading):
                self._failed.discard(call_id)
                item = {**item, "status": "failed"}
        add_message(run, item, self.unknown, time_of(row))
