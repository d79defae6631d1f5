"""The placeholders that a skill's body may hold when a user calls it with arguments."""

from __future__ import annotations

import re
import shlex

_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(?P<long>\d{1,3})\]|(?<!\w)\$(?P<short>\d)\b(?![.,]\d)|(?P<all>\$ARGUMENTS)"
    r"|\$\{(?:PRAISON|CLAUDE)_(?P<variable>SKILL_DIR|SESSION_ID)\}"
)


def filled_in(body: str, arguments: str, folder: str, session: str) -> str:
    """One pass, so that an argument is never taken for a placeholder. Unplaced arguments are appended."""
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()

    def value(found: re.Match[str]) -> str:
        if found["variable"]:
            return folder if found["variable"] == "SKILL_DIR" else session
        if found["all"]:
            return arguments
        index = int(found["long"] or found["short"])
        return words[index] if index < len(words) else ""

    placed = any(not found["variable"] for found in _PLACEHOLDER.finditer(body))
    text = _PLACEHOLDER.sub(value, body)
    return text if placed or not arguments else f"{text}\n\nARGUMENTS: {arguments}"
