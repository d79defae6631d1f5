"""A commit's skills as a scratch folder, which can be moved on to another commit."""

import os
import posixpath
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from skilltrail.adapters.sources.git import LINK, SUBMODULE, Git, GitFile
from skilltrail.adapters.sources.scratch_files import Budget, place_in
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.tree import is_document
from skilltrail.projections.folders.sources import Skipped

BUDGET = Budget(entries=200_000, size=2 * 2**30)
_MAX_LINK_BYTES = 4096
_MAX_LINKS_IN_A_PATH = 40
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class CommitFolder:
    """Keeps in `folder` what lies beside a SKILL.md in a commit, and what the links there lead to."""

    def __init__(self, git: Git, folder: str) -> None:
        self._git = git
        self._folder = folder
        self._wanted: dict[str, GitFile] = {}
        self._links: dict[str, str] = {}
        self._dropped: list[str] = []

    def show(self, blobs: Collection[GitFile], links: dict[str, str]) -> None:
        """Writes what differs from the commit that it showed before. `links` are the commit's targets."""
        folders = with_link_targets({it for blob in blobs if (it := skill_of(blob.path)) is not None}, links)
        wanted = {it.path: it for it in blobs if is_within(it.path, folders)}
        files = [blob for blob in wanted.values() if _is_file(blob)]
        BUDGET.check(self._git.address.address, len(files), sum(blob.size for blob in files))
        # Where only contents change, each file goes where a file was, and so through no link.
        relink = links != self._links or wanted.keys() != self._wanted.keys()
        stale = [path for path, blob in self._wanted.items() if _is_file(blob) and wanted.get(path) != blob]
        try:
            self._remove(self._links if relink else (), stale, prune=relink)
            self._git.unpack((blob for blob in files if self._wanted.get(blob.path) != blob), self._folder)
        except InvalidInputError:
            shutil.rmtree(self._folder)
            os.mkdir(self._folder)
            self._wanted, self._links, self._dropped = {}, {}, []
            raise
        if relink:
            self._dropped = _link(links, self._folder)
        self._wanted, self._links = wanted, dict(links)

    def remarks(self) -> list[Skipped]:
        """What is in the skills, and was passed over."""
        wanted = self._wanted.values()
        remarks = [
            (it.path, "it is a submodule, and is not fetched") for it in wanted if it.mode == SUBMODULE
        ]
        remarks += [
            (it.path, "it is a Git LFS pointer, and stays one")
            for it in wanted
            if _is_file(it) and _is_pointer(it, self._folder)
        ]
        dropped = sorted(self._wanted.keys() & self._dropped)
        remarks += [(path, "it links outside the repository, and is not followed") for path in dropped]
        return [Skipped(os.path.join(self._folder, path), reason) for path, reason in remarks]

    def _remove(self, links: Collection[str], files: Collection[str], *, prune: bool) -> None:
        for path in {*links}.difference(self._dropped).union(files):
            os.unlink(place_in(self._folder, path))
        emptied = {folder for path in (*links, *files) for folder in parents(path) if folder and prune}
        for folder in sorted(emptied, reverse=True):
            with suppress(InvalidInputError, OSError):
                os.rmdir(place_in(self._folder, folder))


def links_among(git: Git, blobs: Iterable[GitFile]) -> dict[str, str]:
    """The target of each link."""
    links = [blob for blob in blobs if blob.mode == LINK and blob.size < _MAX_LINK_BYTES]
    return git.link_targets(links) if links else {}


def skill_of(path: str | None) -> str | None:
    """The folder of a SKILL.md. Any other file has none."""
    folder, _, name = (path or "").rpartition("/")
    return folder if is_document(name) else None


def with_link_targets(folders: set[str], links: dict[str, str]) -> set[str]:
    """The folders, and the paths that the links in them lead to."""
    wanted: set[str] = set()
    more = folders
    while more:
        wanted |= more
        more = {_resolved(link, links) for link in links if not more.isdisjoint(parents(link))} - wanted
    return wanted


def is_within(path: str, places: set[str]) -> bool:
    """Whether a path is one of these, or under one."""
    return path in places or not places.isdisjoint(parents(path))


def _is_file(blob: GitFile) -> bool:
    return blob.mode not in (LINK, SUBMODULE)


def _resolved(link: str, links: dict[str, str]) -> str:
    """Where a link leads in the repository. One that leaves it, or never ends, leads to no file's path."""
    path, rest = "", link.split("/")
    for _ in range(_MAX_LINKS_IN_A_PATH):
        while rest and path not in links:
            path = posixpath.normpath(posixpath.join(path, rest.pop(0)))
        if path not in links:
            break
        path, rest = posixpath.dirname(path), links[path].split("/") + rest
    return path


def parents(path: str) -> Iterator[str]:
    """The folders above a path, the deepest first and the empty path last."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def _link(links: dict[str, str], folder: str) -> list[str]:
    """Makes the links that stay inside `folder`, and returns the others. No file is written after this."""
    places = {}
    for path in links:
        with suppress(InvalidInputError, OSError):
            place = place_in(folder, path)
            # All folders come first, so that no link is made through another.
            os.makedirs(os.path.dirname(place), exist_ok=True)
            places[path] = place
    made = {}
    for path, place in places.items():
        with suppress(OSError, ValueError):
            os.symlink(links[path], place)
            made[path] = place
    inside = os.path.join(os.path.realpath(folder), "")
    leaving = [path for path, place in made.items() if not f"{os.path.realpath(place)}/".startswith(inside)]
    for path in leaving:
        os.unlink(made.pop(path))
    return [path for path in links if path not in made]


def _is_pointer(blob: GitFile, folder: str) -> bool:
    if not len(_LFS_POINTER) < blob.size < 200:
        return False
    with open(place_in(folder, blob.path), "rb") as file:
        return file.read().startswith(_LFS_POINTER)
