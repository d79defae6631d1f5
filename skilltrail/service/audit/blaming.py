"""Who wrote and who approved each line of a skill."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.text.blame import blame as blame_versions
from skilltrail.domain.text.display import readable_text
from skilltrail.domain.tree import DOCUMENT, path_in
from skilltrail.projections.entries import HistoryEntry
from skilltrail.service.audit.revisions import Reference, file_of, resolve
from skilltrail.service.library import Library, takes_repository


class BlamedLine(NamedTuple):
    """A line of a file, and the change that wrote it."""

    number: int
    # Printable: what a screen would hide or obey is spelled out.
    text: str
    # The change that brought the line in.
    entry: HistoryEntry
    # The revision before that one was erased, so the line may be older.
    or_earlier: bool = False
    # The rollback that brought the line back, after a change had taken it out.
    restored: HistoryEntry | None = None

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        entry, commit, restored = self.entry, self.entry.commit, self.restored
        return {
            "line": self.number,
            "text": self.text,
            **entry.key._asdict(),
            "revision": entry.revision,
            "proposed_by": None if commit else entry.actor,
            "seen_by": entry.seen_by,
            "approved_by": list(entry.approved_by),
            "edited_by": list(entry.edited_by),
            "timestamp": commit.time if commit else entry.timestamp,
            "id": entry.id,
            "commit": commit and commit.id,
            "commit_author": commit and commit.author,
            "or_earlier": self.or_earlier,
            "restored_in": restored and restored.revision,
            "restored_by": restored and restored.actor,
            "restored_at": restored and restored.timestamp,
            "restore_approved_by": list(restored.approved_by) if restored else [],
        }


@takes_repository
def blame(library: Library, name: str, path: str = DOCUMENT, revision: int | None = None) -> list[BlamedLine]:
    """Who wrote and who approved each line of a file. `name` can also be `NAME@REV`."""
    last = resolve(library, Reference.parse(name) if revision is None else Reference(name, str(revision)))
    if readable_text(file_of(library, last, path)[1].content) is None:
        raise InvalidInputError(f"{path} is binary, so it has no lines; `skilltrail log` shows its changes.")
    entries = library.trail.as_of(last.position).revisions(last.key)
    erased: set[int] = set()
    lines = blame_versions(_versions(library, entries, path, erased), dict(_rollbacks(entries)))
    return [
        BlamedLine(number, text, entries[index], index - 1 in erased, entries[restored] if restored else None)
        for number, (index, text, restored) in enumerate(lines, 1)
    ]


def _rollbacks(entries: Sequence[HistoryEntry]) -> Iterator[tuple[int, int]]:
    """The index of each rollback, and that of the revision that it went back to."""
    indexes: dict[int | None, int] = {}
    for index, entry in enumerate(entries):
        if entry.event == "rolled_back" and (to := entry.detail("to")) in indexes:
            yield index, indexes[to]
        indexes[entry.revision] = index


def _versions(
    library: Library, entries: Sequence[HistoryEntry], path: str, erased: set[int]
) -> Iterator[tuple[int, bytes]]:
    """Each version of the file, with the index of its entry. Those that are gone are added to `erased`."""
    seen = None
    for index, entry in enumerate(entries):
        if index and not _continues(entries[index - 1], entry):
            # A skill that is made anew under an old name owes nothing to the old one.
            seen = None
            yield index, b""
        contents = library.contents()
        try:
            tree = contents.tree(entry.digest)
            file = tree.get(path_in(tree, path))
            if file != seen:
                yield index, contents.read(file.digest) if file else b""
                seen = file
        except ErasedError:
            erased.add(index)


def _continues(before: HistoryEntry, entry: HistoryEntry) -> bool:
    if before.commit:
        source, next_source = (it.detail("source") for it in (before, entry))
        return bool(source == next_source)
    return bool(entry.detail("previous")) or entry.event in ("rolled_back", "moved")
