"""The work folders: where new files are staged, and displaced ones wait until they are known to be safe."""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self, TypeVar

from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders import atomic
from skilltrail.projections.folders.atomic import WORK_FOLDER
from skilltrail.projections.folders.manifest import RootFolder

SET_ASIDE = "set-aside"
_DEFERRED, _FINISHED = "deferred", "finished"
_Result = TypeVar("_Result")


class DisplacedFiles(NamedTuple):
    """A folder of files that were moved out of one skill's folder. Its name says where they are from."""

    work: str
    time_ns: int
    root: int
    name: str
    # The tree that the skill's folder was known to hold.
    tree: str
    # They are all of an edited folder's files, and wait for a store that was down.
    is_deferred: bool = False
    # The skill's folder was written to the end, so a file that is missing there since is someone's removal.
    is_finished: bool = False

    @property
    def path(self) -> str:
        ending = f"+{_DEFERRED}" * self.is_deferred + f"+{_FINISHED}" * self.is_finished
        return f"{self.work}{os.sep}{self.time_ns}+{self.root}+{self.name}+{self.tree}{ending}"

    def finish(self) -> Self:
        """Notes that the write which displaced them is done. Returns them as they are then named."""
        finished = self._replace(is_finished=True)
        try:
            os.rename(self.path, finished.path)
        except OSError:  # Nothing was displaced or, on Windows, an editor has one of them open.
            return self
        return finished

    @property
    def is_past_grace(self) -> bool:
        """Whether an editor that had the files open has had time to finish."""
        return abs(time.time_ns() - self.time_ns) > atomic.GRACE_SECONDS * 1e9

    def is_open_for_writing(self) -> bool:
        """Only Linux can tell. Elsewhere the grace period is all that there is to go by."""
        return any(
            atomic.is_open_for_writing(os.path.join(folder, name))
            for folder, _, names in os.walk(self.path)
            for name in names
        )


class StagingArea:
    """A store's work folders, and the home's folder of edits that were set aside."""

    def __init__(self, home: str, store_folder: str) -> None:
        self._set_aside = os.path.join(home, SET_ASIDE)
        self._near = os.path.join(store_folder, WORK_FOLDER)
        self._far_name = f"{WORK_FOLDER}-{digest_of(os.fsencode(store_folder))[:8]}"
        # A file cannot be moved to another device in one step, so those roots get a work folder of their own.
        self._far: set[int] = set()

    def displaced(self, roots: Iterable[RootFolder]) -> Iterator[DisplacedFiles]:
        """Those in the store's own work folder, and those beside `roots`."""
        for work in self._work_folders(roots):
            for entry in sorted(atomic.entries_of(work)):
                match entry.split("+"):
                    case [moment, root, name, tree, *ending] if moment.isdigit() and root.isdigit():
                        marks = _DEFERRED in ending, _FINISHED in ending
                        yield DisplacedFiles(work, int(moment), int(root), name, tree, *marks)

    def drop_staged(self, roots: Iterable[RootFolder]) -> None:
        """Removes what a killed process was about to put in place."""
        for work in self._work_folders(roots):
            atomic.drop_staged(work)

    def is_displaced(self, root: RootFolder, name: str, tree: str, path: str) -> bool:
        """Whether a write over `tree` that was cut short has moved this path of this skill aside."""
        return any(
            (aside.root, aside.name, aside.tree, aside.is_finished) == (root.id, name, tree, False)
            and os.path.lexists(f"{aside.path}/{path}")
            for aside in self.displaced([root])
        )

    def set_aside(self, aside: DisplacedFiles) -> str:
        """Puts the files where their owner can find them, and returns that place."""
        import shutil

        place = self._place_for(aside)
        while os.path.lexists(place):
            place += "-later"
        os.makedirs(self._set_aside, exist_ok=True)
        try:
            os.rename(aside.path, place)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # An editor may still write to the originals, so a sweep removes them, not we.
            shutil.copytree(aside.path, place, symlinks=True)
        return place

    def has_set_aside(self, aside: DisplacedFiles, path: str) -> bool:
        """Whether `set_aside` has made a copy of this file."""
        import filecmp

        copy = f"{self._place_for(aside)}/{path}"
        return os.path.isfile(copy) and filecmp.cmp(f"{aside.path}/{path}", copy, shallow=False)

    def has_work_folder(self, root: RootFolder) -> bool:
        """Whether a root is on another device, and has files waiting there."""
        return os.path.isdir(self._far_work(root))

    def tidy(self, root: RootFolder) -> None:
        """Removes a root's own work folder, if that is empty."""
        with suppress(OSError):
            os.rmdir(self._far_work(root))

    def on_device_of(self, root: RootFolder, job: Callable[[str], _Result]) -> _Result:
        """Runs a job with a work folder from which the root's files can be moved in one step."""
        if root.id not in self._far:
            try:
                return job(self._near)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
            self._far.add(root.id)
        try:
            return job(self._far_work(root))
        finally:
            self.tidy(root)

    def _place_for(self, aside: DisplacedFiles) -> str:
        seconds, rest = divmod(aside.time_ns, 10**9)
        moment = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
        return os.path.join(self._set_aside, f"{aside.name}-{moment}-{rest:09}")

    def _work_folders(self, roots: Iterable[RootFolder]) -> Iterable[str]:
        return dict.fromkeys((self._near, *map(self._far_work, roots)))

    def _far_work(self, root: RootFolder) -> str:
        beside = os.path.dirname(root.path) if root.kind == "source" else root.path
        return os.path.join(beside, self._far_name)
