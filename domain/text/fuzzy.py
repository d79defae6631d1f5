"""Finding text that was quoted with other white space or quotes, and fitting its replacement in."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate, takewhile
from typing import NamedTuple

from skilltrail.domain.text.lines import find_changes

_SINGLE_QUOTES = "\u2018\u2019\u201a\u201b"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u201f\u00ab\u00bb"
_MAX_OVERLAPS = 100

Span = tuple[int, int]


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def find_loosely(text: str, old: str, start: int, *, overlapping: bool) -> list[Span]:
    """Where the words of `old` stand in `text[start:]`, from the first one's start to the last one's end."""
    needle = " ".join(_plain_quotes(old).split())
    words = _plain_quotes(text[start:]).split()
    squeezed = " ".join(words)
    if not needle or needle not in squeezed:
        return []
    squeezed_starts = [0, *accumulate(len(word) + 1 for word in words)]
    true_starts = [match.start() for match in re.compile(r"\S+").finditer(text, start)]

    def true_place(place: int) -> int:
        word = bisect_right(squeezed_starts, place) - 1
        return true_starts[word] + place - squeezed_starts[word]

    spans: list[Span] = []
    overlaps = 0
    place = squeezed.find(needle)
    while place >= 0:
        end = place + len(needle)
        is_whole = _is_edge(squeezed, place, old[0]) and _is_edge(squeezed, end, old[-1])
        if is_whole:
            spans.append((true_place(place), true_place(end - 1) + 1))
        following = squeezed.find(needle, end if is_whole and not overlapping else place + 1)
        # Text that repeats itself could match at every character, each time at the needle's full cost.
        if 0 <= following < end and (overlaps := overlaps + 1) > _MAX_OVERLAPS:
            following = squeezed.find(needle, end)
        place = following
    return spans


def fitted(text: str, span: Span, old: str, new: str) -> Replacement:
    """`new`, laid out as the file lays out the words of `old` that `span` holds."""
    start, end = span
    old_lead, old_core, old_trail = _edges(old)
    new_lead, new_core, new_trail = _edges(new)
    indent_start = _skip_back(text, start, 0)
    starts_line = indent_start == 0 or text[indent_start - 1] == "\n"
    if not new_core:
        return _removal(text, span, old_lead, old_trail, new)

    old_indent, new_indent = old_lead.rpartition("\n")[2], new_lead.rpartition("\n")[2]
    line_indent = text[indent_start:start] if starts_line else _indent_at(text, start)
    lines = _laid_out(
        (old_indent + old_core).split("\n"),
        (line_indent + text[start:end]).split("\n"),
        (new_indent + new_core).split("\n"),
    )
    result = "\n".join(lines)
    if starts_line:
        start = indent_start
    else:
        result = result.lstrip()
        if bool(old_lead) != bool(new_lead):
            start, result = indent_start, new_indent + result
    # White space that `old` and `new` both have at an end is context, and stays as the file has it.
    added_above = new_lead.count("\n") - old_lead.count("\n")
    added_below = new_trail.count("\n") - old_trail.count("\n")
    if added_above < 0:
        start = _skip_back(text, start, -added_above)
    if added_below < 0 or (old_trail and not new_trail):
        end = _skip_forward(text, end, -added_below)
    trail = new_trail if not old_trail or (added_below < 0 and "\n" not in new_trail) else "\n" * added_below
    return Replacement(start, end, "\n" * added_above + result + trail)


def _removal(text: str, span: Span, old_lead: str, old_trail: str, new: str) -> Replacement:
    start, end = span
    line_start = _skip_back(text, start, 0)
    takes_line = "\n" in old_trail and text[line_start - 1 : line_start] in ("", "\n")
    if old_lead or takes_line:
        start = _skip_back(text, start, old_lead.count("\n"))
    if old_trail:
        end = _skip_forward(text, end, old_trail.count("\n"))
    return Replacement(start, end, new)


def _laid_out(old: list[str], found: list[str], new: list[str]) -> list[str]:
    """Lines that the patch leaves alone stay as the file has them; the others are indented to fit."""
    old_by_word, found_by_word = _by_first_word(old), _by_first_word(found)
    twins = {
        place: found[found_by_word[word]] for word, place in old_by_word.items() if word in found_by_word
    }
    indents = {_indent(old[place]): _indent(twin) for place, twin in reversed(twins.items())}

    def kept(place: int) -> str:
        twin = twins.get(place, "")
        is_same = len(twin.split()) == len(old[place].split())
        return twin if is_same else _reindented(old[place], indents)

    lines: list[str] = []
    done = 0
    for start, end, new_start, new_end in find_changes(old, new):
        lines += map(kept, range(done, start))
        for place, line in enumerate(new[new_start:new_end], start):
            replaces = min(place, end - 1)
            if start < end and replaces in twins and line.strip() and _indent(line) == _indent(old[replaces]):
                lines.append(_indent(twins[replaces]) + line.lstrip())
            else:
                lines.append(_reindented(line, indents))
        done = end
    return [*lines, *map(kept, range(done, len(old)))]


def _by_first_word(lines: list[str]) -> dict[int, int]:
    """For each word that starts a line, by its number, the place of that line."""
    counts = accumulate((len(line.split()) for line in lines), initial=0)
    return {
        word: place for place, (word, line) in enumerate(zip(counts, lines, strict=False)) if line.strip()
    }


def _reindented(line: str, indents: dict[str, str]) -> str:
    """`indents` gives the file's indentation for each one that the patch was seen to use."""
    if not line.strip():
        return line
    indent = _indent(line)
    if indent in indents:
        return indents[indent] + line.lstrip()
    levels = sorted(indents, key=len)
    nearest = max((level for level in levels if len(level) <= len(indent)), key=len, default=levels[0])
    if len(levels) > 1 and len(indents[levels[1]]) > len(indents[levels[0]]):
        step, file_step = len(levels[1]) - len(levels[0]), indents[levels[1]][len(indents[levels[0]]) :]
    elif "\t" in indents[nearest] and "\t" not in indent:
        step, file_step = len(nearest) // len(indents[nearest]) or 4, "\t"
    elif "\t" in nearest and " " in indents[nearest]:
        step, file_step = 1, indents[nearest][: len(indents[nearest]) // len(nearest)]
    else:
        step, file_step = 1, indent[-1:] or " "
    steps, odd = divmod(len(indent) - len(nearest), step or 1)
    if steps < 0:
        return indents[nearest][: steps * len(file_step)] + " " * odd + line.lstrip()
    return indents[nearest] + file_step * steps + " " * odd + line.lstrip()


def _plain_quotes(text: str) -> str:
    for quotes, plain in ((_SINGLE_QUOTES, "'"), (_DOUBLE_QUOTES, '"')):
        for quote in quotes:
            text = text.replace(quote, plain)
    return text


def _is_edge(squeezed: str, place: int, quoted: str) -> bool:
    """Whether a match may end here: `30  seconds` is in neither `130 seconds` nor `1.30 seconds`."""
    if place in (0, len(squeezed)) or " " in squeezed[place - 1 : place + 1]:
        return True
    if quoted in " \t":
        return False
    around = squeezed[max(0, place - 2) : place].rjust(2) + squeezed[place : place + 2].ljust(2)
    return not re.match(r".\w\w|\w[.,'-]\w|.\w[.,'-]\w", around)


def _edges(text: str) -> tuple[str, str, str]:
    lead = _indent(text)
    core = text.strip()
    return lead, core, text[len(lead) + len(core) :]


def _indent(line: str) -> str:
    return "".join(takewhile(str.isspace, line))


def _indent_at(text: str, place: int) -> str:
    line_start = text.rfind("\n", 0, place) + 1
    return _indent(text[line_start : min(place, line_start + 200)])


def _skip_back(text: str, place: int, line_ends: int) -> int:
    """Go back over spaces, and over at most so many line ends."""
    while place and text[place - 1].isspace() and (text[place - 1] != "\n" or line_ends):
        place -= 1
        line_ends -= text[place] == "\n"
    return place


def _skip_forward(text: str, place: int, line_ends: int) -> int:
    """Go on over spaces, or to just after so many line ends, leaving the next line's indentation."""
    pattern = rf"(?:[^\S\n]*+\n){{0,{line_ends}}}" if line_ends > 0 else r"[^\S\n]*"
    match = re.compile(pattern).match(text, place)
    return match.end() if match else place
