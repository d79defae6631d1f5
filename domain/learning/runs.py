"""What an agent did in one run."""

from __future__ import annotations

from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError

MAX_TOOL_NAME_LENGTH = 200

Steps = tuple[str, ...]
"""Tool names in order, with back-to-back repeats merged."""


class Call(NamedTuple):
    """One use of a tool. `turn` tells which of the user's messages it served."""

    tool: str
    input_hash: str = ""
    succeeded: bool = True
    duration_ms: float | None = None
    turn: int = 0


class Run(NamedTuple):
    id: str
    calls: tuple[Call, ...]
    succeeded: bool = True
    task: str | None = None


def check_tool_name(name: object) -> str:
    if isinstance(name, str) and name.strip() and len(name) <= MAX_TOOL_NAME_LENGTH and name.isprintable():
        return name
    raise InvalidInputError(
        f"{ascii(name)[:80]} is not a tool's name: use 1 to {MAX_TOOL_NAME_LENGTH} printable characters."
    )
