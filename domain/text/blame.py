"""Which revision wrote each line of a file."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.lines import bare_lines, find_changes


class LineOrigin(NamedTuple):
    """A line's printable text, the revision that wrote it, and any rollback that brought it back."""

    revision: int
    text: str
    restored_in: int | None = None


def blame(
    versions: Iterable[tuple[int, bytes]], rollbacks: Mapping[int, int] | None = None
) -> list[LineOrigin]:
    """Each line of the last version. Give the oldest first, and for each rollback the revision it went to.

    Saving a file with other line ends or in another encoding claims no line. A binary version has no lines.
    """
    lines: list[str] = []
    origins: list[tuple[int, int | None]] = []
    rollbacks = rollbacks or {}
    awaited, kept = sorted(set(rollbacks.values()), reverse=True), {}
    for revision, content in versions:
        while awaited and awaited[-1] < revision:
            kept[awaited.pop()] = lines, [written for written, _ in origins]
        newer = bare_lines(readable_text(content))
        lines_then, written_then = kept.get(rollbacks.get(revision, -1), (None, []))
        # They differ if the revision that was gone back to has been erased since.
        is_restored = lines_then == newer
        changes = find_changes(_without_filler(lines, newer, "\nold"), _without_filler(newer, lines, "\nnew"))
        for start, end, new_start, new_end in reversed(changes):
            origins[start:end] = [
                (written_then[place], revision) if is_restored else (revision, None)
                for place in range(new_start, new_end)
            ]
        lines = newer
    return [
        LineOrigin(written, visible(line), restored)
        for (written, restored), line in zip(origins, lines, strict=True)
    ]


def _without_filler(lines: list[str], other: list[str], mark: str) -> list[str]:
    """Puts `mark` in place of the blank and other common lines amid a rewritten passage.

    They match the other version only by chance, and belong to the rewrite. The thresholds are git's.
    """
    counts, common = Counter(other), 2 ** ((len(lines).bit_length() + 1) // 2)
    marked: list[str] = []
    for _, group in groupby(lines, lambda line: 0 < counts[line] < common):
        run = list(group)
        own = [place for place, line in enumerate(run) if line not in counts]
        if len(own) > 3 * (len(run) - len(own) + 1):
            run[own[0] : own[-1]] = [mark] * (own[-1] - own[0])
        marked += run
    return marked
