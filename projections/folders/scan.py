"""Listing a skill's files without the private ones, and telling cheaply whether any has changed."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.limits import IMPORTED, MAX_FILES, WRITTEN, check_totals
from skilltrail.domain.paths import PRIVATE_FOLDER_MARKS, check_path, is_ignored, is_private
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import File, Files, Tree, digest_of, executables_of, find_document, is_document
from skilltrail.projections.folders.atomic import GRACE_SECONDS, is_reserved
from skilltrail.projections.folders.git import tracked_paths
from skilltrail.projections.folders.markers import IGNORE_FILE, OWNER_FILE, Owner

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# Starts the name of the folder into which a repository or an archive is unpacked. Its files were published.
# It is random, so that no folder of a user's is taken for one.
UNPACKED_PREFIX = f"skilltrail-import-{os.urandom(4).hex()}-"
# A file's clock ticks coarsely, so a write just after a look could leave its times as they were.
_TICK_NS = 20_000_000
_WHOLE_SECOND_TICK_NS = 2_000_000_000
_MAX_ENTRIES = 4 * MAX_FILES
_TEMPORARY = r"(?i)(?:^|[._-])tmp|\.temp$|^sed[a-z0-9]{6}$"
HAS_EXECUTABLE_BIT = os.name != "nt"


class PrivateFiles:
    """The rules for one folder: private names, and the skill's `.gitignore` files.

    `approved` are the revisions that the folder may hold. Their files are never private, and in a
    `generated` folder only their `.gitignore` files count, so an edit cannot hide itself.
    """

    def __init__(
        self,
        folder: str,
        approved: Iterable[Tree] = (),
        contents: Contents | None = None,
        *,
        generated: bool = False,
    ) -> None:
        self.folder = folder
        self.generated = generated
        self._was_stored: Callable[[str], bool] | None = None
        entries = {path: entry for tree in approved for path, entry in tree.items()}
        # The digest of each, which is empty if its revision was erased.
        self.approved = {path: entry.digest for path, entry in entries.items()}
        self.executables = executables_of(entries)
        self._read_blob: Callable[[str], bytes | None] = contents.find if contents else lambda _: None
        self._is_unpacked = not generated and is_unpacked(folder)
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def note_erased(self, paths: Iterable[str], was_stored: Callable[[str], bool]) -> None:
        """The folder holds these paths of an erased revision. `was_stored` knows its `.gitignore`."""
        self.approved = dict.fromkeys(paths, "") | self.approved
        self._was_stored = was_stored

    def include(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether a file is private, or a folder is with all that is in it."""
        if is_ignored(path.rpartition("/")[2]):
            return True
        if path in self.approved or is_document(path) or path == IGNORE_FILE:
            return False
        if is_folder and _holds(path, self.approved):
            return False
        if any(map(is_private, path.split("/"))) or (is_folder and self._is_marked(path)):
            return True
        if self._is_unpacked or not self._is_git_ignored(f"{path}/" if is_folder else path):
            return False
        return not (path in self._tracked or (is_folder and _holds(path, self._tracked)))

    def _is_marked(self, path: str) -> bool:
        return any(os.path.lexists(f"{self.folder}/{path}/{mark}") for mark in PRIVATE_FOLDER_MARKS)

    def _is_git_ignored(self, path: str) -> bool:
        """As in git, the deepest `.gitignore` that has a rule for the path decides."""
        for parent in _parents(path):
            if parent not in self._specs:
                rules = self._rules_at(parent + IGNORE_FILE)
                self._specs[parent] = _compile(rules) if rules else None
            spec = self._specs[parent]
            if spec and (verdict := spec.check_file(path.removeprefix(parent)).include) is not None:
                return verdict
        return False

    def _rules_at(self, path: str) -> bytes | None:
        if (self._was_stored or not self.generated) and os.path.isfile(place := f"{self.folder}/{path}"):
            with suppress(OSError), open(place, "rb") as file:
                rules = file.read(WRITTEN.file)
                if not self.generated or (self._was_stored and self._was_stored(digest_of(rules))):
                    return rules
        return self._read_blob(digest) if (digest := self.approved.get(path)) else None

    @cached_property
    def _tracked(self) -> frozenset[str]:
        return frozenset() if self.generated else tracked_paths(os.path.realpath(self.folder))


class NoPrivateFiles(PrivateFiles):
    """The rules for a folder that holds only what was picked for it."""

    def include(self, path: str, *, is_folder: bool = False) -> bool:
        return is_ignored(path.rpartition("/")[2])


def is_unpacked(folder: str) -> bool:
    """Whether a folder is a scratch copy from a repository or an archive."""
    return f"{os.sep}{UNPACKED_PREFIX}" in folder


def _holds(folder: str, paths: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for path in paths)


def _parents(path: str) -> Iterator[str]:
    """The deepest first, each ending in a slash, and last the empty path."""
    while path:
        parent, slash, _ = path.rstrip("/").rpartition("/")
        yield (path := parent + slash)


@lru_cache(maxsize=256)
def _compile(rules: bytes) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in decode(rules, "replace").splitlines():
        with suppress(ValueError):  # Git passes over a malformed line too.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)


class Fingerprint(NamedTuple):
    """The paths that were looked at, and a stamp of what was seen. A stamp of None is never trusted."""

    # Suffixes to the folder's path, joined by NUL. The empty one is the folder itself.
    paths: str
    stamp: int | None

    def holds(self, folder: str) -> bool:
        return is_unchanged(folder, *self)

    def files(self) -> list[str]:
        """The paths in the folder, among which may be those of its subfolders."""
        return [path[1:] for path in self.paths.split("\0") if path]

    @classmethod
    def of_written(cls, paths: Iterable[str]) -> Fingerprint:
        """Untrusted, but it still says which files were written once their revision is erased."""
        return cls("\0".join(f"/{path}" for path in paths), None)

    @classmethod
    def of(cls, seen: dict[str, os.stat_result], started_ns: int) -> Fingerprint:
        """Of what was seen. It is untrusted if anything changed just before the look started."""
        newest = max((max(s.st_ctime_ns, min(s.st_mtime_ns, started_ns)) for s in seen.values()), default=0)
        tick = _TICK_NS if newest % 1_000_000_000 else _WHOLE_SECOND_TICK_NS
        if not seen or newest >= started_ns - tick:
            return NO_FINGERPRINT
        return cls("\0".join(seen), _stamp(seen.values()))


NO_FINGERPRINT = Fingerprint("", None)


def is_unchanged(folder: str, paths: str, stamp: int | None, parent: int | None = None) -> bool:
    """Whether a fingerprint still holds.

    It takes plain fields, since making a `Fingerprint` for each of thousands of folders would show.
    `parent` is the descriptor of an open folder, to which `folder` is relative.
    """
    try:
        return stamp is not None and stamp == _stamp(
            [os.stat(folder + path, dir_fd=parent) for path in paths.split("\0")]
        )
    except OSError:
        return False


class FolderScan(NamedTuple):
    """The files of a skill's folder, listed but not yet read."""

    folder: str
    # It stops just past the limit on files.
    files: dict[str, os.stat_result]
    # Links that lead outside the skill, to a private file or nowhere. In a generated folder, every link.
    unfollowed: list[str]
    fingerprint: Fingerprint
    # Whether it stopped before it had listed every folder.
    is_cut_short: bool
    generated: bool
    # The files that count as executable where the disk has no such bit.
    executables: Container[str]

    def with_modes_of(self, known: Tree | Files) -> FolderScan:
        """Where the disk has no executable bit, its files have that of a revision."""
        return self._replace(executables=executables_of(known))

    def read(self) -> dict[str, File]:
        """Every file. Sizes are checked before anything is read."""
        if self.unfollowed and (self.generated or _is_marked_as_generated(self.folder)):
            raise InvalidInputError(f"{self.unfollowed[0]} is a link, and a revision holds only files.")
        check_totals(len(self.files), sum(status.st_size for status in self.files.values()))
        if self.is_cut_short:
            raise InvalidInputError(
                f"The skill has more than {_MAX_ENTRIES:,} files and folders; move some out."
            )
        for path, status in self.files.items():
            IMPORTED.check(path, status.st_size)
        return {path: self.read_file(path) for path in self.files}

    def without_unfinished(self, known: Container[str]) -> FolderScan:
        """Leaves out what an editor seems to be in the middle of saving.

        That is an emptied SKILL.md, and a fresh temporary file: moving that away would fail the save.
        """
        files = {
            path: status
            for path, status in self.files.items()
            if status.st_size or not is_document(path)
            if path in known or not is_being_saved(f"{self.folder}/{path}", status)
        }
        return (
            self if len(files) == len(self.files) else self._replace(files=files, fingerprint=NO_FINGERPRINT)
        )

    def document(self) -> str:
        """The name of SKILL.md as it was saved. Raises if there is none to read."""
        if path := find_document(self.files):
            return path
        raise InvalidInputError("it is missing, no ordinary file, or a link that leads nowhere.")

    def read_file(self, path: str) -> File:
        check_path(path)
        status = self.files[path]
        IMPORTED.check(path, status.st_size)
        executable = bool(status.st_mode & stat.S_IXUSR) if HAS_EXECUTABLE_BIT else path in self.executables
        with open(f"{self.folder}/{path}", "rb", buffering=0) as file:
            return File(file.read(), executable)


def scan_folder(
    folder: str, private: PrivateFiles | None = None, *, only: Callable[[str], bool] | None = None
) -> FolderScan:
    """A skill's files, without the private ones. A folder that does not exist has no files.

    With `only`, it passes over every file and folder whose path that turns down.
    """
    private = private or PrivateFiles(folder)
    started = time.time_ns()
    seen: dict[str, os.stat_result] = {}
    files: dict[str, os.stat_result] = {}
    unfollowed: list[str] = []
    # Each folder, and whether a link led to it. Links from there to more folders would multiply.
    todo = [] if is_reserved(folder) else [("", False)]
    while todo and len(files) <= MAX_FILES and len(seen) + len(unfollowed) <= _MAX_ENTRIES:
        inner, is_linked = todo.pop()
        try:
            seen[inner] = os.stat(folder + inner)
            entries = list(os.scandir(folder + inner))
        except (FileNotFoundError, NotADirectoryError):
            continue
        for entry in entries:
            path = f"{inner}/{entry.name}"
            if (only and not only(path[1:])) or private.include(path[1:], is_folder=leads_to_folder(entry)):
                continue
            if entry.is_symlink() and (not _may_follow(private, path) or (is_linked and entry.is_dir())):
                unfollowed.append(path[1:])
            elif entry.is_dir():
                todo.append((path, is_linked or entry.is_symlink()))
            elif status := _status_of_file(entry.path):
                seen[path] = files[path[1:]] = status
    # A link that is not followed has no stamp, so a skill with one is always looked at afresh.
    fingerprint = NO_FINGERPRINT if unfollowed else Fingerprint.of(seen, started)
    return FolderScan(
        folder, files, unfollowed, fingerprint, bool(todo), private.generated, private.executables
    )


def is_being_saved(path: str, status: os.stat_result) -> bool:
    """Whether a file is fresh, and is named as an editor names what it is about to rename."""
    if status.st_ctime_ns < time.time_ns() - GRACE_SECONDS * 1e9:
        return False
    folder, name = os.path.split(path)
    original = os.path.join(folder, name.lstrip(".").rpartition(".")[0])
    return bool(re.search(_TEMPORARY, name)) or os.path.isfile(original)


def leads_to_folder(entry: os.DirEntry[str]) -> bool:
    """Like `is_dir`, but it does not raise for a link that leads in a circle."""
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def _is_marked_as_generated(folder: str) -> bool:
    parent, name = os.path.split(folder)
    owner = Owner.read(os.path.join(parent, OWNER_FILE))
    return owner is not None and name in owner.names


def has_exactly(folder: str, files: Files) -> bool:
    """Whether a folder has exactly these files, in which case it can be taken over."""
    try:
        return scan_folder(folder).with_modes_of(files).read() == files
    except (SkillError, OSError):
        return False


def _status_of_file(path: str) -> os.stat_result | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _may_follow(private: PrivateFiles, path: str) -> bool:
    """SKILL.md may link anywhere. Other links must stay inside the skill, and must not lead in a circle."""
    link = private.folder + path
    if private.generated or not os.path.exists(link):
        return False
    target = os.path.realpath(link)
    inner = target.removeprefix(os.path.join(os.path.realpath(private.folder), "")).replace(os.sep, "/")
    if os.path.isabs(inner):
        return is_document(path[1:]) and not is_private(os.path.basename(target))
    parts = inner.split("/")
    if any(private.include("/".join(parts[:depth]), is_folder=True) for depth in range(1, len(parts))):
        return False
    is_circle = os.path.join(os.path.realpath(os.path.dirname(link)), "").startswith(os.path.join(target, ""))
    return not is_circle and not private.include(inner, is_folder=os.path.isdir(target))


def _stamp(statuses: Iterable[os.stat_result]) -> int:
    # The change time also moves when the modification time is put back.
    return hash(tuple([(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino) for s in statuses]))
