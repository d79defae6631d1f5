"""A three-way merge of lines that would sooner conflict than guess."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import byte_order_mark, decode, encode_like
from skilltrail.domain.text.lines import find_changes, split_lines

_T = TypeVar("_T")

CURRENT_MARKER, DIVIDER, PROPOSED_MARKER = MARKERS = "<<<<<<< current", "=======", ">>>>>>> proposed"
_MARKER = re.compile(r"^<{7}|^>{7}|<<< current|>>> proposed")


class Merged(NamedTuple):
    """A merged file, and how many conflicts are marked in it."""

    content: bytes
    conflicts: int


class _Edit(NamedTuple):
    """One side's replacement of `base[start:end]`.

    Among repeated lines it could as well have been made anywhere from `low` to `high`.
    """

    low: int
    high: int
    start: int
    end: int
    lines: list[str]
    is_ours: bool
    is_line_for_line: bool


def merge(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    """Conflicts are marked `current` (ours) and `proposed` (theirs). A binary conflict keeps `ours`.

    The encoding, the line ends and the final newline each merge as a change of their own.
    """
    if theirs in (base, ours):
        return Merged(ours, 0)
    if ours == base:
        return Merged(theirs, 0)
    try:
        texts = [decode(content) for content in (base, ours, theirs)]
    except InvalidInputError:
        return Merged(ours, 1)
    if any("\0" in text for text in texts):
        return Merged(ours, 1)
    line_end, texts = _common_line_end(texts)
    unfinished = [text[-1:] not in ("", "\n") for text in texts]
    lines, conflicts = _merge_lines(
        *(split_lines(text + "\n" * lacks) for text, lacks in zip(texts, unfinished, strict=True))
    )
    text = "".join(lines)
    if _changed_one(*unfinished) and not conflicts:
        text = text.removesuffix("\n")
    mark = _changed_one(*map(byte_order_mark, (base, ours, theirs)))
    return Merged(encode_like(mark, text.replace("\n", line_end)), conflicts)


def includes(base: bytes, older: bytes, newer: bytes) -> bool:
    """Whether `newer` has every line that `older` added to `base`, and brings back none that it removed."""
    if merge(base, newer, older) == (newer, 0):
        return True
    was, old, new = (split_lines(content.decode("latin-1") + "\n") for content in (base, older, newer))
    first, second = find_changes(was, old), find_changes(old, new)
    added = {number for _, _, start, end in first for number in range(start, end)}
    dropped = {number for start, end, _, _ in second for number in range(start, end)}
    removed = {line for start, end, _, _ in first for line in was[start:end] if line.strip()}
    return added.isdisjoint(dropped) and removed.isdisjoint(Counter(new) - Counter(old))


def marker_left(marked: bytes, resolved: bytes) -> str | None:
    """A conflict marker, or a piece of one, that `resolved` has and the text under `marked` has not."""
    before, after = (
        Counter(map(str.strip, split_lines(decode(content, "replace")))) for content in (marked, resolved)
    )
    conflicts = before[CURRENT_MARKER]
    before -= Counter(dict.fromkeys(MARKERS, conflicts))
    return next(
        (line for line in after - before if _MARKER.search(line) or (conflicts and _is_piece(line))), None
    )


def _is_piece(line: str) -> bool:
    return len(line) > 2 and any(line in marker for marker in MARKERS)


def _changed_one(base: _T, ours: _T, theirs: _T) -> _T:
    return theirs if ours == base else ours


def _common_line_end(texts: list[str]) -> tuple[str, list[str]]:
    """The merged line end, and the texts with LF. If one mixes its line ends, all stay as they are."""
    if any(0 < text.count("\r\n") < text.count("\n") for text in texts):
        return "\n", texts
    ends = ["\r\n" if "\r\n" in text else "\n" if "\n" in text else None for text in texts]
    usual = next(filter(None, ends), "\n")
    return _changed_one(*(end or usual for end in ends)), [text.replace("\r\n", "\n") for text in texts]


def _merge_lines(base: list[str], ours: list[str], theirs: list[str]) -> tuple[list[str], int]:
    our_edits, their_edits = _edits(base, ours, is_ours=True), _edits(base, theirs, is_ours=False)
    disputed = _moved_differently(base, our_edits, their_edits)
    merged: list[str] = []
    conflicts = done = 0
    for group in _groups(our_edits + their_edits):
        start, end = min(edit.start for edit in group), max(edit.end for edit in group)
        original = base[start:end]
        current = _applied(base, start, end, [edit for edit in group if edit.is_ours])
        proposed = _applied(base, start, end, [edit for edit in group if not edit.is_ours])
        lines = _resolved(group, original, current, proposed)
        if lines is None or disputed.intersection(original).difference(current, proposed):
            lines = [f"{CURRENT_MARKER}\n", *current, f"{DIVIDER}\n", *proposed, f"{PROPOSED_MARKER}\n"]
            conflicts += 1
        merged += base[done:start] + lines
        done = end
    return merged + base[done:], conflicts


def _edits(base: list[str], side: list[str], *, is_ours: bool) -> list[_Edit]:
    changes = find_changes(base, side)
    edits = []
    for index, (start, end, new_start, new_end) in enumerate(changes):
        lines = side[new_start:new_end]
        low, high = start, end
        is_line_for_line = len(lines) == end - start and set(lines).isdisjoint(base[start:end])
        if not is_line_for_line:
            involved = {*lines, *base[start:end]}
            floor = changes[index - 1].end if index else 0
            ceiling = changes[index + 1].start if index + 1 < len(changes) else len(base)
            while low > floor and base[low - 1] in involved:
                low -= 1
            while high < ceiling and base[high] in involved:
                high += 1
        edits.append(_Edit(low, high, start, end, lines, is_ours, is_line_for_line))
    return edits


def _moved_differently(base: list[str], ours: list[_Edit], theirs: list[_Edit]) -> set[str]:
    """Moved lines. If the other side deleted one or put it elsewhere, the two only seem to agree."""
    our_places, their_places = (
        {(edit.start, line) for edit in side for line in edit.lines} for side in (ours, theirs)
    )
    counts = Counter(base)
    return {line for _, line in our_places ^ their_places if counts[line] == 1 and line.strip()}


def _groups(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    """Runs of edits that must be decided together."""
    group: list[_Edit] = []
    furthest: dict[bool, _Edit] = {}
    high = 0
    for edit in sorted(edits):
        other = furthest.get(not edit.is_ours)
        if group and edit.low >= high and not (other and _collide_end_to_end(other, edit)):
            yield group
            group, furthest = [], {}
        group.append(edit)
        furthest[edit.is_ours] = edit
        high = max(high, edit.high)
    if group:
        yield group


def _collide_end_to_end(first: _Edit, second: _Edit) -> bool:
    """Neighbours merge, unless their order is in doubt or both may have added the same line."""
    if first.high < second.low:
        return False
    inserts = first.start == first.end or second.start == second.end
    if inserts and not (first.is_line_for_line or second.is_line_for_line):
        return True
    return any(line.strip() for line in set(first.lines).intersection(second.lines))


def _applied(base: list[str], start: int, end: int, edits: list[_Edit]) -> list[str]:
    lines: list[str] = []
    for edit in edits:
        lines += base[start : edit.start] + edit.lines
        start = edit.end
    return lines + base[start:end]


def _resolved(
    group: list[_Edit], original: list[str], current: list[str], proposed: list[str]
) -> list[str] | None:
    if proposed in (original, current):
        return current
    if current == original:
        return proposed
    if all(edit.is_line_for_line for edit in group):
        rows = list(zip(original, current, proposed, strict=True))
        if all(len(set(row)) < 3 for row in rows):
            return [_changed_one(*row) for row in rows]
    return None
