"""What a skill may be called."""

from __future__ import annotations

import re

from skilltrail.domain.errors import InvalidInputError

MAX_NAME_LENGTH = 64
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


def is_name(name: object) -> bool:
    if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH:
        return False
    return _NAME.fullmatch(name) is not None and ".." not in name


def check_is_text(name: object) -> None:
    """For looking a skill up. A source skill goes by its folder's name, whatever that is."""
    if not isinstance(name, str):
        raise InvalidInputError("A skill's name must be text.")


def check_name(name: str) -> None:
    check_is_text(name)
    if not is_name(name):
        raise InvalidInputError(
            f"{name[:80]!r} is not a skill name: use up to {MAX_NAME_LENGTH} lowercase letters, digits, "
            "'.', '_' and '-', starting with a letter or digit."
        )
