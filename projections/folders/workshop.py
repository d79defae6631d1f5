"""Writing skill folders, and keeping what was moved out of the way until it is known to be safe."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from skilltrail.domain.contents import Contents
from skilltrail.domain.tree import File, changed_paths, digest_of
from skilltrail.projections.folders import swap
from skilltrail.projections.folders.inspection import Comparison
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.private_files import NoPrivateFiles, PrivateFiles
from skilltrail.projections.folders.survey import is_being_saved, leads_to_folder, survey
from skilltrail.projections.folders.swap import WORK_FOLDER, DisplacedFiles

SET_ASIDE = "set-aside"
_Result = TypeVar("_Result")


class StagingArea:
    def __init__(self, home: str, store_folder: str) -> None:
        self._set_aside = os.path.join(home, SET_ASIDE)
        self._near = os.path.join(store_folder, WORK_FOLDER)
        self._far_name = f"{WORK_FOLDER}-{digest_of(os.fsencode(store_folder))[:8]}"
        # A file cannot be moved to another device in one step, so those roots get a work folder of their own.
        self._far: set[int] = set()

    def write(
        self, root: RootFolder, name: str, comparison: Comparison, tree: str | None, contents: Contents
    ) -> None:
        """Makes the folder hold `tree`, or nothing."""
        self._on_its_device(root, lambda work: _write(root, name, comparison, tree, contents, work))

    def clear(self, root: RootFolder, name: str, comparison: Comparison) -> DisplacedFiles:
        """Moves a skill's files out of its folder, whatever they are. Private files stay."""
        private = comparison.private or PrivateFiles(root.folder(name), generated=True)

        def move(work: str) -> DisplacedFiles:
            aside = DisplacedFiles(
                work, time.time_ns(), root.id, name, comparison.placed.tree if comparison.placed else ""
            )
            os.makedirs(aside.path)
            _move_out(private, "", aside.path)
            return aside

        return self._on_its_device(root, move)

    def displaced(self, roots: Iterable[RootFolder]) -> Iterator[DisplacedFiles]:
        """Those in the store's own work folder, and those beside `roots`."""
        for work in self._work_folders(roots):
            yield from swap.displaced_in(work)

    def drop_staged(self, roots: Iterable[RootFolder]) -> None:
        for work in self._work_folders(roots):
            swap.drop_staged(work)

    def is_displaced(self, root: RootFolder, name: str, path: str) -> bool:
        return any(
            (aside.root, aside.name) == (root.id, name) and os.path.lexists(f"{aside.path}/{path}")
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
        import filecmp

        copy = f"{self._place_for(aside)}/{path}"
        return os.path.isfile(copy) and filecmp.cmp(f"{aside.path}/{path}", copy, shallow=False)

    def has_work_folder(self, root: RootFolder) -> bool:
        return os.path.isdir(self._far_work(root))

    def tidy(self, root: RootFolder) -> None:
        with suppress(OSError):
            os.rmdir(self._far_work(root))

    def _on_its_device(self, root: RootFolder, job: Callable[[str], _Result]) -> _Result:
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


def _move_out(private: PrivateFiles, inner: str, destination: str) -> None:
    for entry in list(os.scandir(f"{private.folder}/{inner}")):
        path = inner + entry.name
        if private.include(path, is_folder=leads_to_folder(entry)):
            continue
        if entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK | os.X_OK):
            _move_out(private, f"{path}/", destination)
            swap.remove_if_hollow(entry.path)
            continue
        with suppress(FileNotFoundError):
            is_new_file = path not in private.approved and entry.is_file(follow_symlinks=False)
            if not (is_new_file and is_being_saved(entry.path, entry.stat())):
                os.makedirs(f"{destination}/{inner}", exist_ok=True)
                os.rename(entry.path, f"{destination}/{path}")


def _write(
    root: RootFolder, name: str, comparison: Comparison, tree: str | None, contents: Contents, work: str
) -> None:
    folder = root.folder(name)
    if not comparison.seen and not os.path.lexists(folder):
        if tree:
            swap.create_folder(folder, contents.files(tree), work)
        return
    target = contents.tree(tree)
    # Removals go first, since a file may be making way for a folder of its name.
    paths = sorted(changed_paths(comparison.seen, target), key=target.__contains__)
    if root.kind == "source":
        # A private file that got into a revision was its owner's first, and stays when it leaves the skill.
        private = PrivateFiles(folder)
        paths = [path for path in paths if path in target or not private.include(path)]
    aside = DisplacedFiles(
        work, time.time_ns(), root.id, name, comparison.placed.tree if comparison.placed else tree or ""
    )
    for path in paths:
        file = File(contents.read(target[path].digest), target[path].executable) if path in target else None
        place = _place_of(root, folder, path, comparison, removing=file is None)
        # Where someone saves at this very moment their file stays, and the next look finds it.
        with suppress(FileExistsError):
            swap.replace_file(place, file, f"{aside.path}/{path}", work)
        if file is None:
            swap.prune_empty_folders(folder, path)


def _place_of(root: RootFolder, folder: str, path: str, comparison: Comparison, *, removing: bool) -> str:
    for link in comparison.unfollowed:
        if f"{path}/".startswith(f"{link}/"):
            raise OSError(errno.ELOOP, f"{link} is a link that leads outside the skill; remove it")
    place = f"{folder}/{path}"
    if os.path.isdir(place) and survey(place, NoPrivateFiles(place)).files:
        raise OSError(
            errno.EISDIR, f"the folder {path} has private files, and a file needs its name; move it"
        )
    # In someone's own folder, a link stays a link.
    return os.path.realpath(place) if root.kind == "source" and not removing else place
