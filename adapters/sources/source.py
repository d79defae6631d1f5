"""Telling what kind of source a user means, and opening it as a folder."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from skilltrail.adapters.sources.commit_folder import CommitFolder, links_among
from skilltrail.adapters.sources.folders import checkout_of
from skilltrail.adapters.sources.git import Git
from skilltrail.adapters.sources.git_address import (
    GitAddress,
    canonical,
    is_bare_repository,
    local_address,
    parse_git_address,
)
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.tree import is_document
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.git import work_tree_of
from skilltrail.projections.folders.scan import UNPACKED_PREFIX
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.import_items import Source
from skilltrail.service.discovery import PathLike, absolute


class OpenedSource(NamedTuple):
    """A source as a folder. `top` is the whole repository or archive that it is in, at `top_address`."""

    source: Source
    folder: str
    top: str
    top_address: str
    remarks: tuple[Skipped, ...] = ()
    is_scratch: bool = False
    # Whether what is missing from it has been removed. A download.zip may hold other skills the next time.
    has_identity: bool = True
    # What was fetched, if it is a repository.
    git: Git | None = None

    def head(self) -> tuple[Git, str] | None:
        """Its repository, and the commit that was fetched or is checked out. None if it is not in git."""
        if self.git and self.source.version:
            return self.git, self.source.version
        if not self.is_scratch and checkout_of(self.top) and (work_tree := work_tree_of(self.top)):
            git = Git(local_address(self.top), work_tree.git_dir)
            with suppress(NotFoundError):
                return git, git.commit_id("HEAD")
        return None

    def path_in_repository(self, folder: str) -> str:
        """A folder's path as git has it, which is empty for the top."""
        path = os.path.relpath(os.path.realpath(folder), self.top).replace(os.sep, "/")
        return "" if path == "." else path

    def locate(self, address: str) -> str | None:
        """The folder that an address in the history stands for, if it is of this source in any spelling."""
        wanted, top = canonical(address), canonical(self.top_address)
        # git's addresses are recorded without `.git`, and a folder's with it.
        tops = (top.removesuffix(".git"), top) if address.startswith("file://") else (top, f"{top}.git")
        for spelling in tops if self.is_scratch or address.startswith("file://") else ():
            if is_or_holds(spelling, wanted):
                return os.path.realpath(self.top + wanted[len(spelling) :])
        if self.is_scratch or not os.path.isabs(wanted):
            return None
        was_here = is_or_holds(top, wanted) and not os.path.lexists(wanted) and os.path.isabs(address)
        return wanted if was_here or os.path.isdir(wanted) else None

    def address_of(self, folder: str) -> str:
        return self.shown(folder).replace(os.sep, "/") if self.is_scratch else os.path.realpath(folder)

    def shown(self, text: str) -> str:
        """Text that may name a scratch folder, as its reader knows the source."""
        before, *inside = text.split(self.top) if self.is_scratch else [text]
        return self.top_address.join((before, *(it.replace(os.sep, "/") for it in inside)))


@contextmanager
def open_source(source: PathLike) -> Iterator[OpenedSource]:
    """What exists on this machine comes first. A path object is never taken for a repository's name."""
    text, path = os.fspath(source), absolute(source)
    if os.path.isfile(path) and is_document(os.path.basename(path)):
        path = os.path.dirname(path)
    is_bare = bool(text) and is_bare_repository(path)
    if text and os.path.isdir(path) and not is_bare:
        folder = os.path.realpath(path)
        top = checkout_of(folder) or folder
        yield OpenedSource(Source(folder), folder, top, top)
        return
    with tempfile.TemporaryDirectory(prefix=UNPACKED_PREFIX) as scratch:
        if os.path.isfile(path):
            yield _open_archive(path, scratch)
        elif is_bare:
            yield _open_repository(local_address(path), scratch)
        elif isinstance(source, str) and (address := parse_git_address(source)):
            yield _open_repository(address, scratch)
        else:
            raise NotFoundError(
                f"There is no {text.rpartition('@')[2][:200]!r}; give a folder, a .skill, zip or tar file, "
                "a git URL, or owner/repo."
            )


def _open_archive(path: str, scratch: str) -> OpenedSource:
    # Not every build of Python has lzma and bz2, and a folder's import needs neither.
    from skilltrail.adapters.sources.archives import unpack_archive

    folder = _folder_named_after(path, scratch)
    unpack_archive(path, folder)
    with open(path, "rb") as file:
        version = f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
    # Most archives wrap everything in one folder.
    if len(inner := os.listdir(folder)) == 1 and os.path.isdir(os.path.join(folder, inner[0])):
        folder = os.path.join(folder, inner[0])
    address = os.path.realpath(path)
    return OpenedSource(
        Source(address, version), folder, folder, address, is_scratch=True, has_identity=False
    )


def _open_repository(address: GitAddress, scratch: str) -> OpenedSource:
    top = _folder_named_after(address.repository, scratch)
    git = Git(address, os.path.join(scratch, "objects"))
    commit = git.fetch()
    unpacked, blobs = CommitFolder(git, top), git.blobs(commit)
    unpacked.show(blobs, links_among(git, blobs))
    folder = os.path.realpath(os.path.join(top, address.folder))
    if not os.path.isdir(folder):
        raise NotFoundError(f"There is no SKILL.md in or under {address.address}; check the path.")
    inside = tuple(it for it in unpacked.remarks() if it.path.startswith(os.path.join(folder, "")))
    whole = address._replace(folder="").address
    return OpenedSource(Source(address.address, commit), folder, top, whole, inside, is_scratch=True, git=git)


def _folder_named_after(source: str, scratch: str) -> str:
    """A skill at the top of a source that states no name of its own gets this one."""
    name = re.split(r"[/\\:]", source.rstrip("/"))[-1]
    name = re.sub(r"(\.(git|skill|zip|tar|tgz|gz|bz2|xz))+$", "", name).strip(".")
    folder = os.path.join(os.path.realpath(scratch), "files", name or "skill")
    os.makedirs(folder)
    return folder
