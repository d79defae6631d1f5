"""Matching two sequences, for merges, diffs and blame. The work is bounded whatever the input."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, count, pairwise
from operator import ne
from typing import NamedTuple

# Steps that one search for the shortest edit may take: some tenths of a second.
_STEPS = 400_000

_Pair = tuple[int, int]


class LineChange(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only LF ends a line, as in git, so the numbers agree with other tools'."""
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + ([last] if last else [])


def bare_lines(text: str | None) -> list[str]:
    """The same lines, without their LF or CRLF."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def find_changes(old: Sequence[str], new: Sequence[str], *, steps: int = _STEPS) -> list[LineChange]:
    """The changes, in order, that turn `old` into `new`.

    They are the fewest possible. If finding those takes over `steps`, some cover more than they must.
    """
    shorter = min(len(old), len(new))
    head = _common_length(old, new, shorter)
    tail = min(_common_length(reversed(old), reversed(new), shorter), shorter - head)
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    shared = set(old_middle).intersection(new_middle)
    # A line that the other side lacks cannot match, and leaving it out makes rewrites cheap.
    old_places = [place for place, line in enumerate(old_middle, head) if line in shared]
    new_places = [place for place, line in enumerate(new_middle, head) if line in shared]
    pairs = _match([old[place] for place in old_places], [new[place] for place in new_places], steps)
    kept = [
        (head - 1, head - 1),
        *((old_places[i], new_places[j]) for i, j in pairs),
        (len(old) - tail, len(new) - tail),
    ]
    return [
        LineChange(i + 1, next_i, j + 1, next_j)
        for (i, j), (next_i, next_j) in pairwise(kept)
        if next_i - i > 1 or next_j - j > 1
    ]


def _common_length(old: Iterable[str], new: Iterable[str], shorter: int) -> int:
    return next(compress(count(), map(ne, old, new)), shorter)


def _match(old: list[str], new: list[str], steps: int) -> list[_Pair]:
    if old == new:
        return [(place, place) for place in range(len(old))]
    if (pairs := _shortest_edit(old, new, steps + len(old))) is not None:
        return pairs
    anchors = _anchors(old, new)
    if not anchors:
        return []
    pairs = []
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *anchors, (len(old), len(new))]):
        if next_i - i > 1 and next_j - j > 1:
            share = (next_i - i) * (4 + steps // len(old))
            between = _shortest_edit(old[i + 1 : next_i], new[j + 1 : next_j], share) or []
            pairs += [(i + 1 + x, j + 1 + y) for x, y in between]
        pairs.append((next_i, next_j))
    return pairs[:-1]


def _shortest_edit(old: list[str], new: list[str], steps: int) -> list[_Pair] | None:
    """The matching places by Myers' algorithm, or None when the steps run out.

    `rounds[edits][insertions]` is the furthest place in `old` that so many edits reach.
    """
    old_length, new_length = len(old), len(new)
    rounds: list[list[int]] = []
    previous: list[int] = []
    while steps > 0:
        edits = len(rounds)
        reached: list[int] = []
        rounds.append(reached)
        for insertions in range(edits + 1):
            x = start = _entry(previous, insertions)[0]
            y = x - edits + 2 * insertions
            while x < old_length and y < new_length and old[x] == new[y]:
                x += 1
                y += 1
            reached.append(x)
            if x >= old_length and y >= new_length:
                return _trace_back(rounds)
            steps -= 1 + x - start
        previous = reached
    return None


def _entry(previous: list[int], insertions: int) -> _Pair:
    """Where one more edit lands, and how many insertions came before it."""
    if not previous:
        return 0, 0
    if insertions == len(previous) or (insertions and previous[insertions - 1] > previous[insertions]):
        return previous[insertions - 1], insertions - 1
    return previous[insertions] + 1, insertions


def _trace_back(rounds: list[list[int]]) -> list[_Pair]:
    pairs: list[_Pair] = []
    insertions = len(rounds[-1]) - 1
    for edits in reversed(range(len(rounds))):
        start, earlier = _entry(rounds[edits - 1] if edits else [], insertions)
        pairs += [(x, x - edits + 2 * insertions) for x in reversed(range(start, rounds[edits][insertions]))]
        insertions = earlier
    return pairs[::-1]


def _anchors(old: list[str], new: list[str]) -> list[_Pair]:
    """The longest run, in order on both sides, of lines that each side has once."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if new_counts[line] == old_counts[line] == 1}
    ends: list[int] = []
    ranked: list[tuple[int, int, int]] = []
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            rank = bisect_left(ends, j)
            ends[rank : rank + 1] = [j]
            ranked.append((rank, i, j))
    anchors: list[_Pair] = []
    for rank, i, j in reversed(ranked):
        if rank == len(ends) - len(anchors) - 1:
            anchors.append((i, j))
    return anchors[::-1]
