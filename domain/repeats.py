"""Whether one change makes another again, whichever revisions the two were made on."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.text.compose import with_summary_of
from skilltrail.domain.tree import TreeEntry, changed_paths, is_document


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
        removed, added = _difference(path, was, then, contents)
        removed_now, added_now = _difference(path, start, now, contents)
        # A change of order, spacing or mode alone is the same only if it gives the same file.
        if not (removed <= removed_now and added <= added_now if removed or added else then == now):
            return False
    return True


def differ_in_spacing_alone(one: str, other: str, contents: Contents) -> bool:
    """Whether two trees differ, and yet each file has the same words and mode in both."""
    paths = changed_paths(contents.tree(one), contents.tree(other))
    old, new = (
        {path: (file.content.split(), file.executable) for path, file in contents.files(tree, paths).items()}
        for tree in (one, other)
    )
    return bool(paths) and old == new


def _difference(
    path: str, before: TreeEntry | None, after: TreeEntry | None, contents: Contents
) -> tuple[Counter[tuple[bytes, bytes]], Counter[tuple[bytes, bytes]]]:
    """The pairs of neighbouring words that go and that come, so other edits of a line do not hide one."""
    old, new = (contents.read(entry.digest) if entry else b"" for entry in (before, after))
    if before and after and is_document(path):
        new = with_summary_of(old, new)  # A description that follows the text is not the author's change.
    old_pairs, new_pairs = _word_pairs(old), _word_pairs(new)
    return old_pairs - new_pairs, new_pairs - old_pairs


def _word_pairs(content: bytes) -> Counter[tuple[bytes, bytes]]:
    lines = filter(None, map(bytes.split, content.splitlines()))
    return Counter(pair for words in lines for pair in pairwise([b"", *words, b""]))
