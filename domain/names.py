"""What a skill may be called."""

from __future__ import annotations

import re

from skilltrail.domain.errors import InvalidInputError

MAX_NAME_LENGTH = 64
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]*")


def is_name(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and _NAME.fullmatch(name) is not None and ".." not in name


def check_name(name: str) -> None:
    if not is_name(name):
        raise InvalidInputError(
            f"{name[:80]!r} is not a skill name: use up to {MAX_NAME_LENGTH} lowercase letters, digits, "
            "'.', '_' and '-', starting with a letter or digit."
        )
