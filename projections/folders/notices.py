"""What the keeper has to tell people about their folders."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from skilltrail.domain.results import Outcome
from skilltrail.logs import log


class Notice(NamedTuple):
    kind: Literal["edited", "set_aside", "occupied", "tracked", "left_out", "failed"]
    name: str
    folder: str
    message: str


def saved(outcome: Outcome, folder: str) -> Notice | None:
    """Logged as well, like `set_aside`: it happens once, so whoever is there must hear of it."""
    if outcome.status != "pending":
        return None
    message = (
        f"{folder} was edited on disk. The edit is saved as {outcome.id} and the approved files are back; "
        f"to keep it, run `skilltrail approve {outcome.id}`."
    )
    log.warning("%s", message)
    return Notice("edited", outcome.name, folder, message)


def proposed(outcome: Outcome, folder: str) -> Notice:
    message = (
        f"{folder} is in a folder that Skilltrail writes, and is not served until someone approves it; "
        f"it is saved as {outcome.id}."
    )
    log.warning("%s", message)
    return Notice("edited", outcome.name, folder, message)


def set_aside(name: str, folder: str, place: str, problem: str) -> Notice:
    message = (
        f"{folder} was edited on disk, and the edit is now in {place}, as it cannot be a proposal: {problem}"
    )
    log.warning("%s", message)
    return Notice("set_aside", name, folder, message)


def occupied(name: str, folder: str) -> Notice:
    message = (
        f"{folder} is someone else's folder, so '{name}' was not written there; move it away or import it."
    )
    return Notice("occupied", name, folder, message)


def tracked(name: str, folder: str) -> Notice:
    message = (
        f"{folder} is tracked by git, so it is left as it is and approvals do not reach it; "
        "to make it live, run `git rm -r --cached` on it."
    )
    return Notice("tracked", name, folder, message)


def left_out(name: str, folder: str, harnesses: Sequence[str]) -> Notice:
    message = (
        f"'{name}' is for people only, and is left out of {os.path.dirname(folder)}, "
        f"as {' and '.join(harnesses)} would let a model start it."
    )
    return Notice("left_out", name, folder, message)


def failed(name: str, folder: str, cause: Exception | str) -> Notice:
    why = cause.strerror or cause if isinstance(cause, OSError) else cause
    return Notice("failed", name, folder, f"{folder} cannot be kept in step with the history: {why}")
