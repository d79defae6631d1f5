"""Replacing a piece of text in a file."""

import re
from bisect import bisect_left
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import decode, encode_like, find_frontmatter, line_end_of, with_lf
from skilltrail.domain.text.fuzzy import (
    Replacement,
    count_loosely,
    find_anywhere,
    find_loosely,
    find_words,
    fitted,
    nearest_text,
)

MAX_GROWTH = 16 * 1024 * 1024


class PatchResult(NamedTuple):
    """A patched file, and how many places were replaced."""

    content: bytes
    replacements: int


def patch(
    content: bytes, old: str, new: str, *, replace_all: bool = False, is_document: bool = False
) -> PatchResult:
    """Replace `old` where it stands exactly or else differs only in white space and the style of quotes.

    A match that splits a word or a number counts only if there is no other. In a document, the frontmatter
    is searched only if the body has no match. The rest of the file keeps its bytes, and `new` takes the
    file's line ends.
    """
    if not old:
        raise InvalidInputError("The text to replace is empty; quote the text that should change.")
    raw = decode(content)
    text, old, new = with_lf(raw), with_lf(old), with_lf(new)
    starts = _starts(text, is_document)
    for find in (_whole_words, _parts_of_words):
        for start in starts:
            if found := find(text, old, new, start, replace_all):
                return PatchResult(encode_like(content, _spliced(raw, found)), len(found))
    raise _miss(text, old)


def _starts(text: str, is_document: bool) -> list[int]:
    try:
        return [find_frontmatter(text).body_start, 0] if is_document else [0]
    except InvalidInputError:
        return [0]  # A patch may be what mends the frontmatter.


def _whole_words(text: str, old: str, new: str, start: int, replace_all: bool) -> list[Replacement]:
    exact = find_words(text, old, start, overlapping=not replace_all)
    spans = exact or find_loosely(text, old, start, overlapping=not replace_all)
    _check_count(len(spans), new, replace_all)
    return [Replacement(*span, new) for span in exact] or fitted(text, spans, old, new)


def _parts_of_words(text: str, old: str, new: str, start: int, replace_all: bool) -> list[Replacement]:
    spans = find_anywhere(text, old, start, overlapping=not replace_all)
    _check_count(len(spans), new, replace_all)
    if spans and (readings := count_loosely(text[start:], old)) > len(spans):
        raise InvalidInputError(
            f"The text to replace matches {readings:,} times, each inside a word; quote whole words."
        )
    return [Replacement(*span, new) for span in spans]


def _check_count(matches: int, new: str, replace_all: bool) -> None:
    if matches > 1 and not replace_all:
        raise InvalidInputError(
            f"The text to replace matches {matches:,} times; quote more of its surroundings, "
            "or set replace_all."
        )
    if matches * len(new) > MAX_GROWTH:
        raise InvalidInputError(f"The patch would add over {MAX_GROWTH:,} characters; make it smaller.")


def _spliced(raw: str, replacements: list[Replacement]) -> str:
    """The places count each line end as one character, where `raw` may have two."""
    line_end = line_end_of(raw)
    doubles = [match.start() - n for n, match in enumerate(re.finditer("\r\n", raw))] if "\r" in raw else []
    pieces = []
    done = 0
    for start, end, text in replacements:
        pieces += [raw[done : start + bisect_left(doubles, start)], text.replace("\n", line_end)]
        done = end + bisect_left(doubles, end)
    return "".join([*pieces, raw[done:]])


def _miss(text: str, old: str) -> InvalidInputError:
    if nearest := nearest_text(text, old):
        return InvalidInputError(
            f"The text to replace is not in the file; the nearest, at line {nearest.line}, "
            f"is {nearest.text!r}."
        )
    return InvalidInputError("The text to replace is not in the file, nor anything like it; read it again.")
