"""Looking at a skill's folder: which files it has, and later, cheaply, whether any has changed."""

from __future__ import annotations

import os
import re
import stat
import time
from collections.abc import Container, Iterable
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.limits import IMPORTED, MAX_FILES, check_totals
from skilltrail.domain.paths import check_path, is_ignored
from skilltrail.domain.tree import File, is_document
from skilltrail.projections.folders.swap import GRACE_SECONDS

# A file's clock ticks coarsely, so a write just after a look could leave its times as they were.
_TICK_NS = 20_000_000
_WHOLE_SECOND_TICK_NS = 2_000_000_000
_MAX_ENTRIES = 4 * MAX_FILES
_TEMPORARY = r"(?i)(?:^|[._-])tmp|\.temp$|^sed[a-z0-9]{6}$"
HAS_EXECUTABLE_BIT = os.name != "nt"


class Watch(NamedTuple):
    """The paths that were looked at, and a stamp of what was seen. A stamp of None is never trusted."""

    # Suffixes to the folder's path, joined by NUL. The empty one is the folder itself.
    paths: str
    stamp: int | None

    def holds(self, folder: str) -> bool:
        return is_unchanged(folder, *self)

    @classmethod
    def of(cls, seen: dict[str, os.stat_result], started_ns: int) -> Watch:
        newest = max((max(s.st_ctime_ns, min(s.st_mtime_ns, started_ns)) for s in seen.values()), default=0)
        tick = _TICK_NS if newest % 1_000_000_000 else _WHOLE_SECOND_TICK_NS
        if not seen or newest >= started_ns - tick:
            return UNWATCHED
        return cls("\0".join(seen), _stamp(seen.values()))


UNWATCHED = Watch("", None)


def is_unchanged(folder: str, paths: str, stamp: int | None) -> bool:
    """Takes a watch's fields, since making a `Watch` for each of thousands of folders would show."""
    try:
        return stamp is not None and stamp == _stamp([os.stat(folder + path) for path in paths.split("\0")])
    except OSError:
        return False


class Survey(NamedTuple):
    folder: str
    # It stops just past the limit on files.
    files: dict[str, os.stat_result]
    # Links that lead outside the skill, or nowhere.
    unfollowed: list[str]
    watch: Watch
    # Whether it stopped before it had listed every folder.
    is_cut_short: bool

    def read(self) -> dict[str, File]:
        """Every file. Sizes are checked before anything is read."""
        check_totals(len(self.files), sum(status.st_size for status in self.files.values()))
        if self.is_cut_short:
            raise InvalidInputError(
                f"The skill has more than {_MAX_ENTRIES:,} files and folders; move some out."
            )
        for path, status in self.files.items():
            IMPORTED.check(path, status.st_size)
        return {path: self.read_file(path) for path in self.files}

    def without_unfinished(self, known: Container[str]) -> Survey:
        """Leaves out what an editor seems to be in the middle of saving.

        That is an emptied SKILL.md, and a fresh temporary file: moving that away would fail the save.
        """
        recently = time.time_ns() - GRACE_SECONDS * 1e9
        files = {
            path: status
            for path, status in self.files.items()
            if status.st_size or not is_document(path)
            if path in known or status.st_ctime_ns < recently or not self._looks_temporary(path)
        }
        return self if len(files) == len(self.files) else self._replace(files=files, watch=UNWATCHED)

    def _looks_temporary(self, path: str) -> bool:
        folder, slash, name = path.rpartition("/")
        original = name.lstrip(".").rpartition(".")[0]
        return bool(re.search(_TEMPORARY, name)) or folder + slash + original in self.files

    def read_file(self, path: str) -> File:
        check_path(path)
        status = self.files[path]
        IMPORTED.check(path, status.st_size)
        with open(f"{self.folder}/{path}", "rb", buffering=0) as file:
            return File(file.read(), HAS_EXECUTABLE_BIT and bool(status.st_mode & stat.S_IXUSR))


def survey(folder: str) -> Survey:
    """A folder that does not exist has no files."""
    started = time.time_ns()
    seen: dict[str, os.stat_result] = {}
    files: dict[str, os.stat_result] = {}
    unfollowed: list[str] = []
    # Each folder, and whether a link led to it. Links from there to more folders would multiply.
    todo = [("", False)]
    while todo and len(files) <= MAX_FILES and len(seen) + len(unfollowed) <= _MAX_ENTRIES:
        inner, is_linked = todo.pop()
        try:
            seen[inner] = os.stat(folder + inner)
            entries = list(os.scandir(folder + inner))
        except (FileNotFoundError, NotADirectoryError):
            continue
        for entry in entries:
            path = f"{inner}/{entry.name}"
            if is_ignored(entry.name):
                continue
            if entry.is_symlink() and (not _may_follow(folder, path) or (is_linked and entry.is_dir())):
                unfollowed.append(path[1:])
            elif entry.is_dir():
                todo.append((path, is_linked or entry.is_symlink()))
            elif status := _status_of_file(entry.path):
                seen[path] = files[path[1:]] = status
    # A link that is not followed has no stamp, so a skill with one is always looked at afresh.
    return Survey(folder, files, unfollowed, UNWATCHED if unfollowed else Watch.of(seen, started), bool(todo))


def _status_of_file(path: str) -> os.stat_result | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _may_follow(folder: str, path: str) -> bool:
    """SKILL.md may link anywhere. Other links must stay inside the skill, and must not lead in a circle."""
    link = folder + path
    if not os.path.exists(link):
        return False
    if path.lower() == "/skill.md":
        return True
    target = os.path.join(os.path.realpath(link), "")
    inside = target.startswith(os.path.join(os.path.realpath(folder), ""))
    return inside and not os.path.join(os.path.realpath(os.path.dirname(link)), "").startswith(target)


def _stamp(statuses: Iterable[os.stat_result]) -> int:
    # The change time also moves when the modification time is put back.
    return hash(tuple([(s.st_ctime_ns, s.st_mtime_ns, s.st_size, s.st_ino) for s in statuses]))
