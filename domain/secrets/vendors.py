"""Rules for tokens whose shape names their vendor."""

from __future__ import annotations

import re
from collections.abc import Iterator

from skilltrail.domain.secrets.rules import Rule, Span, secret_span
from skilltrail.domain.secrets.shapes import INFIXED, LIKELY, PREFIXED
from skilltrail.domain.secrets.values import compiled, is_placeholder, is_wordy

_ALPHABETS = {
    "a": r"[A-Za-z0-9]",
    "u": r"[A-Za-z0-9_-]",
    "d": r"[0-9]",
    "h": r"[0-9a-fA-F]",
    "w": r"[a-z0-9]",
    "U": r"[A-Z0-9]",
    "b": r"[A-Za-z0-9+/=%_-]",
    "p": r"[A-Za-z0-9_.-]",
}
# A token may follow an escape whose last character is a letter or digit: \n, %3D, \u003d, a terminal colour.
_ESCAPE = r"(?:\\[nrtbf]|%(?:25)?[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\x[0-9A-Fa-f]{2}|[\[;]\d{1,3}m| -[a-z])$"


def _expand(shape: str) -> str:
    """Turns `<a36>` into a pattern for exactly 36 characters of alphabet `a`, and `<a36+>` for 36 or more."""
    shape = shape.replace("<uuid>", "<h8>-<h4>-<h4>-<h4>-<h12>")
    head, *parts = shape.split("<")
    for part in parts:
        if part[0] in "!=":
            head += "<" + part
            continue
        size, _, rest = part[1:].partition(">")
        count = f"{{{size[:-1]},}}+" if size.endswith("+") else f"{{{size}}}"
        head += _ALPHABETS[part[0]] + count + rest
    return head + "(?![A-Za-z0-9])"


def _starts_a_word(text: str, start: int) -> bool:
    before = text[max(0, start - 6) : start]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or bool(compiled(_ESCAPE).search(before))


def _token(match: re.Match[str]) -> Iterator[Span]:
    start, end = secret_span(match)
    token = match.string[start:end].rstrip(".")
    if not is_wordy(token[len(token) // 4 :]) and not is_wordy(token) and not is_placeholder(token):
        yield start, start + len(token)


def _prefixed_token(match: re.Match[str]) -> Iterator[Span]:
    if _starts_a_word(match.string, match.start()):
        yield from _token(match)


def _prefixed(kind: str, prefixes: str, shape: str, *, certain: bool) -> Iterator[Rule]:
    body = _expand(shape)
    for prefix in prefixes.split():
        pattern = prefix.replace(".", r"\.") + body
        yield Rule(kind, pattern, (prefix,), certain, anchored=True, locate=_prefixed_token)


VENDOR_RULES = (
    *(rule for row in PREFIXED for rule in _prefixed(*row, certain=True)),
    *(rule for row in LIKELY for rule in _prefixed(*row, certain=False)),
    *(
        Rule(kind, _expand(shape), tuple(marks.split()), True, locate=_token)
        for kind, marks, shape in INFIXED
    ),
)
