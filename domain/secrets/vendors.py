"""Rules for tokens whose shape gives them away."""

from __future__ import annotations

import re
from collections.abc import Iterator

from skilltrail.domain.secrets.labels import label_of
from skilltrail.domain.secrets.rules import Rule, Span
from skilltrail.domain.secrets.shapes import ALPHABETS, INFIXED, LIKELY, PREFIXED, SELF_NAMED, Shapes
from skilltrail.domain.secrets.values import compiled, is_placeholder, is_wordy

# A token may follow an escape that ends in a letter or digit (\n, %3D, \u003d, a colour), or a short flag.
_ESCAPE = r"(?:\\[nrtbf]|%(?:25)?[0-9A-Fa-f]{2}|\\(?:u..|x)[0-9A-Fa-f]{2}|[\[;]\d{0,3}m| -[a-z]|/bot)\Z"
# Publishable keys, and the ids of checkout sessions.
_PUBLIC_OWNERS = ("pk", "pub", "public", "publishable", "cs", "ppk")


def _expand(shape: str) -> str:
    def repeat(part: re.Match[str]) -> str:
        return ALPHABETS[part[1]] + "{" + part[2] + (",}+" if part[3] else "}")

    shape = shape.replace("<uuid>", "<h8>-<h4>-<h4>-<h4>-<h12>")
    return compiled(r"<(\w)([\d,]+)(\+?)>").sub(repeat, shape) + "(?![A-Za-z0-9])"


def _starts_a_word(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 6) : match.start()]
    return not (before[-1:].isascii() and before[-1:].isalnum()) or bool(compiled(_ESCAPE).search(before))


def _inside_base64(match: re.Match[str]) -> bool:
    """In an encoded image, every short prefix turns up after a slash sooner or later."""
    before = match.string[max(0, match.start() - 60) : match.start()]
    return compiled(r"[A-Za-z0-9+/]{59}[+/]").match(before) is not None and not is_wordy(before)


def _token(match: re.Match[str]) -> Iterator[Span]:
    body = match["body"].rstrip(".")
    if not is_wordy(body) and not is_placeholder(body) and not _inside_base64(match):
        yield match.start(), match.start("body") + len(body)


def _prefixed_token(match: re.Match[str]) -> Iterator[Span]:
    if _starts_a_word(match):
        yield from _token(match)


def _infixed_token(match: re.Match[str]) -> Iterator[Span]:
    if _starts_a_word(match) or not compiled(r"[A-Za-z0-9+/=]+").fullmatch(match[0]):
        yield from _token(match)


def _self_named_token(match: re.Match[str]) -> Iterator[Span]:
    names_no_secret = match["role"] in ("key", "token") and not label_of(f"{match['owner']}_{match['role']}")
    is_digest = match["role"] in ("api", "live") and "-" in match[0] and match["body"].islower()
    if not (names_no_secret or is_digest or match["owner"].endswith(_PUBLIC_OWNERS)):
        yield from _token(match)


def _prefixed(shapes: Shapes, *, certain: bool) -> Iterator[Rule]:
    for kind, prefixes, shape in shapes:
        body = f"(?P<body>{_expand(shape)})"
        for prefix in prefixes.split():
            yield Rule(
                kind, re.escape(prefix) + body, (prefix,), certain, anchored=True, locate=_prefixed_token
            )


def vendor_rules() -> Iterator[Rule]:
    yield from _prefixed(PREFIXED, certain=True)
    yield from _prefixed(LIKELY, certain=False)
    for kind, marks, shape in INFIXED:
        yield Rule(kind, f"(?P<body>{_expand(shape)})", tuple(marks.split()), True, locate=_infixed_token)
    kind, marks, shape = SELF_NAMED
    yield Rule(kind, _expand(shape), tuple(marks.split()), locate=_self_named_token)
