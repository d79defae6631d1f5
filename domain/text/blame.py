"""Which revision wrote each line of a file."""

from collections.abc import Iterable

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
        for start, end, new_start, new_end in reversed(find_changes(lines, newer)):
            origins[start:end] = [revision] * (new_end - new_start)
        lines = newer
    return list(zip(origins, map(visible, lines), strict=True))
