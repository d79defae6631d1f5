"""A pinned folder's files against its lock. Nothing here needs a store, and nothing is written."""

import os
from collections.abc import Collection, Iterable, Iterator

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.paths import is_ignored, is_private
from skilltrail.domain.tree import File, Files, Tree, changed_paths, digest_of, is_document, tree_of
from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.git import tracked_paths
from skilltrail.projections.folders.lock import (
    ATTRIBUTES_FILE,
    LOCK_FILE,
    Difference,
    Lock,
    is_shared_link,
    shared_folder,
    sound_lock,
)
from skilltrail.projections.folders.markers import IGNORE_FILE
from skilltrail.projections.folders.scan import PrivateFiles, scan_folder

_OWN = (LOCK_FILE, ATTRIBUTES_FILE, IGNORE_FILE)
_UNLISTED = "is not in the lock"


def line_ending_forms(content: bytes) -> Iterator[bytes]:
    """The bytes, and then what they may have been before git converted their line endings."""
    yield content
    if b"\0" not in content:
        yield (plain := content.replace(b"\r\n", b"\n"))
        yield plain.replace(b"\n", b"\r\n")


def read_copy(folder: str, known: Tree, tracked: Collection[str] = ()) -> dict[str, File]:
    """A copy's files, less what a checkout did to those of the `known` tree. Raises if it cannot be read.

    `tracked` holds the paths that git tracks in the pinned folder, which no ignore rule hides.
    """
    if os.path.islink(folder) or os.path.isfile(folder):
        raise InvalidInputError("It is a link or a file, and no folder.")

    def ignore_rules(digest: str) -> bytes | None:
        for place in (f"{folder}/{path}" for path, entry in known.items() if entry.digest == digest):
            if os.path.isfile(place) and os.path.realpath(place) == os.path.normpath(place):
                with open(place, "rb") as file:
                    return next(
                        (it for it in line_ending_forms(file.read()) if digest_of(it) == digest), None
                    )
        return None

    private = _PinnedPrivateFiles(folder, known, Contents(ignore_rules), tracked)
    files = scan_folder(folder, private).read()
    return {path: _as_committed(file, path, known) for path, file in files.items()}


def differences(folder: str, lock: Lock, cache: str | None = None) -> list[Difference]:
    """Each file that differs from the lock or is not in it, in order."""
    tracked = tracked_paths(folder, cache)
    found = {it.path: it for name in lock.pins for it in _of_copy(folder, name, lock, tracked)}
    found |= {it.path: it for it in contested_holds(lock)}
    shared = lock.links and sound_lock(shared_folder(folder))
    for name in lock.links:
        if not (is_shared_link(folder, name) and shared and name in shared.pins):
            found[name] = Difference(name, name, "is no link to a pinned skill in .agents/skills")
    # What is private on one machine reaches everyone once it is committed.
    committed = (path for path in tracked if "/" in path and os.path.lexists(f"{folder}/{path}"))
    for path in (*committed, *(path for name in unlisted(folder, lock) for path in _paths_in(folder, name))):
        name, _, inner = path.partition("/")
        if name in lock.pins:
            is_listed = inner in lock.pins[name].files
        else:
            is_listed = name in lock.others and not _may_be_a_skill(folder, path)
        if not is_listed:
            found.setdefault(path, Difference(name, path, _UNLISTED))
    return sorted(found.values())


def contested_holds(lock: Lock) -> Iterator[Difference]:
    """Each skill that one side of a merge holds at a revision, and the other does not."""
    for rival in lock.rivals:
        name = rival.key.name
        held = (rival if rival.held else lock.pins[name]).revision
        problem = (
            f"is held at revision {held} by only one side of a merge; "
            f"choose with `skilltrail sync --to DIR --skill {name}@{held}`, or {name}@latest"
        )
        yield Difference(name, name, problem)


def with_line_endings_of(original: bytes, file: File) -> File:
    """An edited text file with the one kind of line ending that it had before."""
    if b"\0" in original or b"\0" in file.content or b"\n" not in original:
        return file
    plain = file.content.replace(b"\r\n", b"\n")
    if original.count(b"\r\n") == original.count(b"\n"):
        return file._replace(content=plain.replace(b"\n", b"\r\n"))
    return file if b"\r\n" in original else file._replace(content=plain)


def unlisted(folder: str, lock: Lock) -> list[str]:
    """What lies directly in the folder, and is neither a pinned skill nor private."""
    names = entries_of(folder).difference(lock.pins, lock.links)
    return sorted(
        name
        for name in names
        if os.path.isdir(f"{folder}/{name}") or not (name in _OWN or is_ignored(name) or is_private(name))
        if not name.startswith(".skilltrail-")
    )


def holds_no_skill(folder: str, name: str) -> bool:
    """Whether no harness could find a skill in this entry of the folder."""
    return not any(_may_be_a_skill(folder, path) for path in _paths_in(folder, name))


class _PinnedPrivateFiles(PrivateFiles):
    def __init__(self, folder: str, known: Tree, contents: Contents, tracked: Collection[str]) -> None:
        super().__init__(folder, [known], contents, generated=True)
        self._tracked_around = tracked

    @property
    def _tracked(self) -> frozenset[str]:
        prefix = f"{os.path.basename(self.folder)}/"
        return frozenset(it.removeprefix(prefix) for it in self._tracked_around if it.startswith(prefix))


def _as_committed(file: File, path: str, known: Tree) -> File:
    if not (entry := known.get(path)):
        return file
    content = next(
        (it for it in line_ending_forms(file.content) if digest_of(it) == entry.digest), file.content
    )
    return file._replace(content=content)


def _of_copy(folder: str, name: str, lock: Lock, tracked: Collection[str]) -> Iterable[Difference]:
    pinned = lock.pins[name].files
    try:
        files: Files = read_copy(f"{folder}{os.sep}{name}", pinned, tracked)
    except (InvalidInputError, OSError) as error:
        return [Difference(name, name, f"cannot be compared ({str(error).rstrip('.')})")]
    return [
        Difference(
            name,
            f"{name}/{path}",
            "is missing" if path not in files else "differs from the lock" if path in pinned else _UNLISTED,
        )
        for path in changed_paths(tree_of(files), pinned)
    ]


def _paths_in(folder: str, inner: str) -> Iterator[str]:
    """Files and links. No link is followed."""
    place = f"{folder}/{inner}"
    if os.path.islink(place) or not os.path.isdir(place):
        yield inner
        return
    private = PrivateFiles(place, generated=True)
    found = scan_folder(place, private)
    yield from (f"{inner}/{path}" for path in (*found.files, *found.unfollowed))


def _may_be_a_skill(folder: str, path: str) -> bool:
    return is_document(os.path.basename(path)) or os.path.islink(f"{folder}/{path}")
