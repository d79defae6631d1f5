"""Rows that hold the arguments of `SkillManager.observe`, or the calls of one run, one to a row."""

from skilltrail.adapters.learning.logs.conversation import (
    Conversation,
    LoggedCall,
    Reader,
    UnknownTypes,
    refuse_misspelling,
    verdict_in,
)
from skilltrail.adapters.learning.logs.records import Json
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.runs import check_duration, check_tool_name, check_turn

_RUN_FIELDS = ("agent", "calls", "succeeded", "task", "run_id")


class ObservedReader(Reader):
    """Reads runs as they are stated. One that does not say otherwise has succeeded."""

    def __init__(self, unknown: UnknownTypes) -> None:
        super().__init__(unknown)
        self._runs: list[Conversation] = []
        self._loose = Conversation()

    def add(self, row: Json) -> bool:
        if "role" in row or "messages" in row:
            return False
        if "calls" in row:
            self._runs.append(_run(row))
        elif "tool" in row and "type" not in row:
            self._loose.calls.append(_call(row))
        else:
            return False
        return True

    def conversations(self) -> list[Conversation]:
        return [*self._runs, self._loose] if self._loose.calls else self._runs


def _run(row: Json) -> Conversation:
    for key in row:
        refuse_misspelling(key, _RUN_FIELDS)
    if not isinstance(calls := row["calls"], list):
        raise InvalidInputError('`calls` must be a list, such as [{"tool": "fetch"}].')
    run = Conversation(_text(row, "id"))
    run.run_id, run.agent, run.task = _text(row, "run_id"), _text(row, "agent"), _text(row, "task")
    run.calls, run.verdict = [*map(_call, calls)], verdict_in(row) is not False
    return run


def _call(call: object) -> LoggedCall:
    if not isinstance(call, dict):
        raise InvalidInputError('a call must be an object, such as {"tool": "fetch"}.')
    for key in call:
        refuse_misspelling(key, LoggedCall._fields)
    duration, turn = check_duration(call.get("duration_ms")), check_turn(call.get("turn"))
    return LoggedCall(
        check_tool_name(call.get("tool")), call.get("input"), verdict_in(call) is not False, duration, turn
    )


def _text(row: Json, key: str) -> str | None:
    return None if row.get(key) is None else str(row[key])
