"""Making sense of what callers pass, since a manager never raises for bad input."""

import os
from collections.abc import Iterable

from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.errors import InvalidInputError
from skilltrail.logs import log


def texts_in(value: object) -> list[str]:
    """Names or paths, given as one or as several. Anything else is logged and left out."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    texts = []
    for item in value if several else [value]:  # type: ignore[attr-defined]
        if text := _as_text(item):
            texts.append(text)
        else:
            log.warning("Ignored a %s that is neither a name nor a path.", type(item).__name__)
    return texts


def folder_in(value: object) -> str | None:
    """A folder's path, if one is given."""
    if (folder := _as_text(value)) or value is None:
        return folder
    raise InvalidInputError("That is not a folder's path; give it as text or as a Path.")


def agent_in(name: object) -> Actor:
    """An agent, named with or without `agent:`."""
    if not isinstance(name, str) or not name.removeprefix("agent:").strip():
        raise InvalidInputError("An agent is named by text, such as 'reviewer'.")
    return agent_named(name)


def budget_in(value: object, default: int) -> int | None:
    """A number of characters, or None for no limit."""
    return None if value is None else count_or(default, value)


def count_or(default: int, value: object) -> int:
    """A whole number that is not negative, also if a model has sent it as text."""
    try:
        return max(0, int(value))  # type: ignore[call-overload]
    except (TypeError, ValueError, OverflowError):
        return default


def _as_text(item: object) -> str | None:
    try:
        encoded = os.fsencode(item)  # type: ignore[arg-type]
    except (TypeError, UnicodeError):
        return None
    return None if b"\0" in encoded else os.fsdecode(encoded)
