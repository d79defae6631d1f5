"""Whether one change makes another again, whichever revisions the two were made on."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.tree import TreeEntry, changed_paths


class Delta(NamedTuple):
    """A change, as the digests of the trees before and after it."""

    before: str | None
    after: str


def repeats(newer: Delta, older: Delta, contents: Contents) -> bool:
    """Whether the newer change removes and adds all that the older one did. It may do more."""
    if newer == older:
        return True
    old_sides, new_sides = [*map(contents.tree, older)], [*map(contents.tree, newer)]
    paths = changed_paths(*old_sides)
    if not paths or not set(changed_paths(*new_sides)).issuperset(paths):
        return False
    for path in paths:
        (was, then), (start, now) = ([side.get(path) for side in sides] for sides in (old_sides, new_sides))
        if then == now and (was == start or not then):
            continue
        removed, added = _difference(was, then, contents)
        removed_now, added_now = _difference(start, now, contents)
        # A change of order, spacing or mode alone is the same only if it gives the same file.
        if not (removed <= removed_now and added <= added_now if removed or added else then == now):
            return False
    return True


def _difference(
    before: TreeEntry | None, after: TreeEntry | None, contents: Contents
) -> tuple[Counter[tuple[bytes, bytes]], Counter[tuple[bytes, bytes]]]:
    """The pairs of neighbouring words that go and that come, so other edits of a line do not hide one."""
    old, new = (
        Counter(
            pair
            for line in (contents.read(entry.digest).splitlines() if entry else ())
            if (words := line.split())
            for pair in pairwise([b"", *words, b""])
        )
        for entry in (before, after)
    )
    return old - new, new - old
