"""Which revision wrote each line of a file."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.lines import bare_lines, find_changes


def blame(versions: Iterable[tuple[int, bytes]]) -> list[tuple[int, str]]:
    """The revision number and printable text of each line of the last version. Give the oldest first.

    Saving a file with other line ends or in another encoding claims no line. A binary version has no lines.
    """
    lines: list[str] = []
    origins: list[int] = []
    for revision, content in versions:
        newer = bare_lines(readable_text(content))
        changes = find_changes(_without_filler(lines, newer, "\nold"), _without_filler(newer, lines, "\nnew"))
        for start, end, new_start, new_end in reversed(changes):
            origins[start:end] = [revision] * (new_end - new_start)
        lines = newer
    return list(zip(origins, map(visible, lines), strict=True))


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
