"""What an agent did in one run."""

from __future__ import annotations

from hashlib import sha256
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError

MAX_TOOL_NAME_LENGTH = 200

Steps = tuple[str, ...]
"""Tool names in order, with back-to-back repeats merged."""


class RunStep(NamedTuple):
    """One use of a tool. `turn` tells which of the user's messages it served."""

    tool: str
    input_hash: str = ""
    succeeded: bool = True
    duration_ms: float | None = None
    turn: int = 0


class Run(NamedTuple):
    """The tool calls that an agent made for one task."""

    id: str
    calls: tuple[RunStep, ...]
    succeeded: bool = True
    task: str | None = None

    def told_apart_from(self, namesake: Run) -> Run | None:
        """This run under an id of its own, which stays as it grows. None if one only continues the other."""
        for index, (call, other) in enumerate(zip(self.calls, namesake.calls, strict=False)):
            if (call.tool, call.input_hash) != (other.tool, other.input_hash):
                fork = f"{self.id} {index} {call.tool} {call.input_hash}"
                return self._replace(id=f"log-{sha256(fork.encode()).hexdigest()[:20]}")
        return None


def check_tool_name(name: object) -> str:
    """Returns the name, or refuses one that no tool can have."""
    if isinstance(name, str) and name.strip() and len(name) <= MAX_TOOL_NAME_LENGTH and name.isprintable():
        return name
    raise InvalidInputError(
        f"{ascii(name)[:80]} is not a tool's name: use 1 to {MAX_TOOL_NAME_LENGTH} printable characters."
    )


def check_duration(duration: object) -> float | None:
    """Returns a call's duration in milliseconds, or refuses what is none."""
    if duration is None or (isinstance(duration, int | float) and 0 <= duration < 1e15):
        return duration
    raise InvalidInputError("A call's duration_ms is a number that is not negative.")


def check_turn(turn: object) -> int:
    """Returns a call's turn, by default the first, or refuses what is none."""
    if isinstance(turn := turn or 0, int) and abs(turn) < 2**63:
        return turn
    raise InvalidInputError("A call's turn is a whole number.")
