"""Finding text, also if it was quoted with other white space or quotes, and fitting its replacement in."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from skilltrail.domain.text.indentation import indent_of, laid_out
from skilltrail.domain.text.nearest import LETTER

_SINGLE_QUOTES = "\u2018\u2019\u201a\u201b"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u201f\u00ab\u00bb"
_MAX_OVERLAPS = 100
_MAX_LOOK_BACK = 10_000
_NOT_SPACE = re.compile(r"\S+")
# Accents and Indic vowel signs belong to a word too.
_PART_OF_WORD = re.compile(rf"(?!\d){LETTER}|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]")
# The two characters on each side of a place inside a word or a time, with every letter as `a`.
_INSIDE_WORD = re.compile(r".?[a\d][.,'\u2019-][a\d]|.[a\d]{2}|.?\d:\d", re.DOTALL)

Span = tuple[int, int]


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


class _Edges(NamedTuple):
    """Words, and the white space before and after them."""

    lead: str
    words: str
    trail: str


def find_words(text: str, old: str, start: int, *, overlapping: bool) -> list[Span]:
    """Where `old` stands exactly in `text[start:]` and splits no word: `30 s` is not in `130 s` or `1.30 s`.

    With `overlapping`, a second match may overlap the first, which shows that the first is ambiguous.
    """
    return _spans(text, old, start, overlapping, lambda *ends: not any(_splits(text, end) for end in ends))


def find_anywhere(text: str, old: str, start: int, *, overlapping: bool) -> list[Span]:
    """Like `find_words`, but also inside words."""
    return _spans(text, old, start, overlapping, lambda *_: True)


def count_loosely(text: str, old: str) -> int:
    """How often `old` occurs, also inside words, with any white space and any style of quotes."""
    squeezed, needle = (re.sub(r"\s+", " ", _plain_quotes(it)) for it in (text, old))
    return squeezed.count(needle)


def find_loosely(text: str, old: str, start: int, *, overlapping: bool) -> list[Span]:
    """Like `find_words`, with any white space and quotes, from the first word's start to the last's end."""
    needle = " ".join(_plain_quotes(old).split())
    words = _plain_quotes(text[start:]).split()
    squeezed = " ".join(words)
    if not needle or needle not in squeezed:
        return []
    squeezed_starts = [0, *accumulate(len(word) + 1 for word in words)]
    true_starts = [match.start() for match in _NOT_SPACE.finditer(text, start)]

    def true_place(place: int) -> int:
        word = bisect_right(squeezed_starts, place) - 1
        return true_starts[word] + place - squeezed_starts[word]

    def is_edge(place: int, quoted: str) -> bool:
        is_at_space = place in (0, len(squeezed)) or " " in squeezed[place - 1 : place + 1]
        return is_at_space or not (quoted in " \t" or _splits(squeezed, place))

    spans = _spans(squeezed, needle, 0, overlapping, lambda a, b: is_edge(a, old[0]) and is_edge(b, old[-1]))
    return [(true_place(first), true_place(end - 1) + 1) for first, end in spans]


def _spans(
    text: str, needle: str, start: int, overlapping: bool, accepts: Callable[[int, int], bool]
) -> list[Span]:
    spans: list[Span] = []
    overlaps = 0
    place = text.find(needle, start)
    while place >= 0:
        end = place + len(needle)
        if is_match := accepts(place, end):
            spans.append((place, end))
        looks_inside = not is_match or (overlapping and len(spans) == 1)
        following = text.find(needle, place + 1 if looks_inside else end)
        # Text that repeats itself could match at every character, each time at the needle's full cost.
        if 0 <= following < end and (overlaps := overlaps + 1) > _MAX_OVERLAPS:
            following = text.find(needle, end)
        place = following
    return spans


def fitted(text: str, spans: list[Span], old: str, new: str) -> list[Replacement]:
    """`new` for each span, laid out as the file lays out the words of `old` there."""
    old_edges, new_edges = _edges(old), _edges(new)
    fit = _replacement if new_edges.words else _removal
    replacements: list[Replacement] = []
    for start, end in spans:
        # The white space between two matches goes to the first that changes it.
        free = text[replacements[-1].end if replacements else 0 : start]
        gap_start = start - len(free) + len(free.rstrip())
        after = _NOT_SPACE.search(text, end)
        found = _Edges(text[gap_start:start], text[start:end], text[end : after.start() if after else None])
        replacements.append(fit(text, gap_start, found, old_edges, new_edges))
    return replacements


def _replacement(text: str, start: int, found: _Edges, old: _Edges, new: _Edges) -> Replacement:
    words_start = start + len(found.lead)
    line_start = text.rfind("\n", max(0, words_start - _MAX_LOOK_BACK), words_start) + 1
    line_indent = indent_of(text[line_start : min(words_start, line_start + _MAX_LOOK_BACK)])
    line_rest = found.trail.partition("\n")[0] if "\n" in found.trail and "\n" in new.trail else ""
    words = "\n".join(
        laid_out(
            (_last_line(old.lead) + old.words).split("\n"),
            (line_indent + found.words + line_rest).split("\n"),
            (_last_line(new.lead) + new.words).split("\n"),
        )
    )
    lead = _new_gap(found.lead, old.lead, new.lead)
    if "\n" in lead or _starts_line(text, start):
        words = lead.removesuffix(_last_line(lead)) + words
    else:
        words = lead + words.lstrip()
    end = words_start + len(found.words) + len(line_rest)
    old_trail = found.trail.removeprefix(line_rest)
    trail = _new_gap(old_trail, old.trail, new.trail)
    if trail == old_trail:
        return Replacement(start, end, words)
    next_indent = _last_line(old_trail) if "\n" in trail else ""
    return Replacement(
        start, end + len(old_trail) - len(next_indent), words + trail.removesuffix(next_indent)
    )


def _new_gap(found: str, old: str, new: str) -> str:
    """The file's white space at one end of a match, changed only as the patch changes its own."""
    *lines, last = found.split("\n")
    line_ends = max(len(lines) + new.count("\n") - old.count("\n"), min(len(lines), new.count("\n"), 1))
    if line_ends:
        return "\n".join([*lines[:line_ends], *[""] * (line_ends - len(lines)), last])
    if not lines and bool(old) == bool(new):
        return found
    return _last_line(new) if old else found + new


def _removal(text: str, start: int, found: _Edges, old: _Edges, new: _Edges) -> Replacement:
    """The words go, with as much of the white space around them as `old` quotes."""
    end = start + len(found.lead) + len(found.words)
    takes_line = "\n" in old.trail and ("\n" in found.lead or _starts_line(text, start))
    if not (old.lead or takes_line):
        start += len(found.lead)
    elif kept := found.lead.split("\n")[: -1 - old.lead.count("\n")]:
        start += len("\n".join(kept)) + 1
    if "\n" in old.trail:
        end += sum(len(line) + 1 for line in found.trail.split("\n")[:-1][: old.trail.count("\n")])
    elif old.trail:
        end += len(found.trail.partition("\n")[0])
    return Replacement(start, end, new.lead)


def _plain_quotes(text: str) -> str:
    for quotes, plain in ((_SINGLE_QUOTES, "'"), (_DOUBLE_QUOTES, '"')):
        for quote in quotes:
            text = text.replace(quote, plain)
    return text


def _splits(text: str, place: int) -> bool:
    around = text[max(0, place - 2) : place].rjust(2) + text[place : place + 2]
    return _INSIDE_WORD.match(_PART_OF_WORD.sub("a", around)) is not None


def _edges(text: str) -> _Edges:
    lead, words = indent_of(text), text.strip()
    return _Edges(lead, words, text[len(lead) + len(words) :])


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]


def _starts_line(text: str, place: int) -> bool:
    return place == 0 or text[place - 1] == "\n"
