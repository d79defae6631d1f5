"""The placeholders that a skill's body may hold when a user calls it with arguments."""

import re
import shlex

_VARIABLE = r"\{(?:PRAISON|CLAUDE)_"
_PLACEHOLDER = re.compile(
    rf"(?P<escaped>(?<!\\)\\\$(?=\d|ARGUMENTS|{_VARIABLE}))"
    r"|\$ARGUMENTS\[(?P<long>\d{1,3})\]|(?<!\w)\$(?P<short>\d)\b(?![.,]\d)|(?P<all>\$ARGUMENTS)"
    rf"|\${_VARIABLE}(?P<variable>SKILL_DIR|SESSION_ID)\}}"
)


def filled_in(body: str, arguments: str, folder: str, session: str) -> str:
    """The body with its placeholders replaced, in one pass, so that an argument is never taken for one.

    A `$N` with no such argument stays, and a backslash before a placeholder makes it plain text. If no
    argument found a place, they are appended.
    """
    try:
        words = shlex.split(arguments)
    except ValueError:
        words = arguments.split()
    placed = False

    def value(found: re.Match[str]) -> str:
        nonlocal placed
        if found["escaped"]:
            return "$"
        if found["variable"]:
            return folder if found["variable"] == "SKILL_DIR" else session
        index = found["long"] or found["short"]
        if index and int(index) >= len(words):
            return found[0]
        placed = True
        return words[int(index)] if index else arguments

    text = _PLACEHOLDER.sub(value, body)
    return text if placed or not arguments else f"{text}\n\nARGUMENTS: {arguments}"
