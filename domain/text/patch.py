"""Replacing a piece of text in a file: finding it if it was quoted loosely, and fitting the new text in."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from difflib import get_close_matches
from itertools import accumulate, islice
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import decode, encode_like, find_frontmatter, line_end_of, with_lf
from skilltrail.domain.text.lines import find_changes

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese and Korean put no space at the end of each word.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uff66-\uff9f\U00020000-\U0003ffff"
# Part of a longer word. In those scripts, each character counts as a word.
_LETTER = rf"[^\W{_UNSPACED}]"
MAX_SHOWN = 400
_MAX_SPELLINGS = 2_000
MAX_GROWTH = 16 * 1024 * 1024


def _miss(text: str, wanted: str) -> InvalidInputError:
    """The error for no match. It quotes the lines that share most words, rare words counting for more."""
    counts = Counter(_words(text))
    words = set(_words(wanted))
    shared = (words & counts.keys()) or _similar_spellings(words, counts)
    if not shared:
        return InvalidInputError(
            "The text to replace is not in the file, nor anything like it; read it again."
        )
    lines = text.split("\n")
    height = min(wanted.strip().count("\n") + 1, len(lines))
    weights = {word: 1 + 1 / counts[word] for word in shared}
    scores = {line: sum(weights[word] for word in sorted(shared & {*_words(line)})) for line in set(lines)}
    totals = [0, *accumulate(round(1000 * scores[line]) for line in lines)]
    first = max(range(len(lines) - height + 1), key=lambda top: totals[top + height] - totals[top])
    while not scores[lines[first]]:
        first += 1
    passage = "\n".join(lines[first : first + height]).rstrip()
    nearest = _clipped(passage, max(sorted(shared & {*_words(passage)}), key=weights.__getitem__))
    return InvalidInputError(
        f"The text to replace is not in the file; the nearest, at line {first + 1}, is {nearest!r}."
    )


def _words(text: str) -> list[str]:
    return re.findall(rf"{_LETTER}+|\w", text.lower())


def _similar_spellings(words: set[str], counts: Counter[str]) -> set[str]:
    known = [word for word in islice(counts, _MAX_SPELLINGS) if len(word) < 40]
    return {match for word in sorted(words)[:3] for match in get_close_matches(word[:40], known, n=1)}


def _clipped(passage: str, word: str) -> str:
    """At most `MAX_SHOWN` characters around `word`."""
    start = max(0, min(passage.lower().find(word) - MAX_SHOWN // 2, len(passage) - MAX_SHOWN))
    end = start + MAX_SHOWN
    return "…" * (start > 0) + passage[start:end] + "…" * (end < len(passage))


_SINGLE_QUOTES = "\u2018\u2019\u201a\u201b"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u201f\u00ab\u00bb"
_MAX_OVERLAPS = 100
_MAX_LOOK_BACK = 10_000
_NOT_SPACE = re.compile(r"\S+")
# Accents and Indic vowel signs belong to a word too.
_PART_OF_WORD = re.compile(rf"(?!\d){_LETTER}|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]")
# The two characters on each side of a place inside a word or a time, with every letter as `a`.
_INSIDE_WORD = re.compile(r".?[a\d][.,'\u2019-][a\d]|.[a\d]{2}|.?\d:\d", re.DOTALL)

Span = tuple[int, int]


class Replacement(NamedTuple):
    """The text that takes the place of `[start:end]`."""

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
    line_indent = _indent_of(text[line_start : min(words_start, line_start + _MAX_LOOK_BACK)])
    line_rest = found.trail.partition("\n")[0] if "\n" in found.trail and "\n" in new.trail else ""
    words = "\n".join(
        _laid_out(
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
    lead, words = _indent_of(text), text.strip()
    return _Edges(lead, words, text[len(lead) + len(words) :])


def _last_line(text: str) -> str:
    return text.rpartition("\n")[2]


def _starts_line(text: str, place: int) -> bool:
    return place == 0 or text[place - 1] == "\n"


def _indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _laid_out(old: list[str], found: list[str], new: list[str]) -> list[str]:
    """Lines that the patch leaves alone stay as the file has them; the others are indented to fit."""
    old_by_word, found_by_word = _by_first_word(old), _by_first_word(found)
    twins = {
        place: found[found_by_word[word]] for word, place in old_by_word.items() if word in found_by_word
    }
    indents = {_indent_of(old[place]): _indent_of(twin) for place, twin in reversed(twins.items())}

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
            if (
                start < end
                and replaces in twins
                and line.strip()
                and _indent_of(line) == _indent_of(old[replaces])
            ):
                lines.append(_indent_of(twins[replaces]) + line.lstrip())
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
    indent = _indent_of(line)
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
    spans = _spans(text, old, start, not replace_all, lambda *_: True)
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
