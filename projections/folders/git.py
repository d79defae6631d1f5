"""What git tracks in a folder. Git is run only when its index has changed."""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders.swap import write_whole


class WorkTree(NamedTuple):
    """A checkout, and the folder that holds its index."""

    top: str
    git_dir: str

    def index_stamp(self) -> str | None:
        """Differs after any change to what is tracked. None if nothing was ever added."""
        try:
            status = os.stat(os.path.join(self.git_dir, "index"))
        except OSError:
            return None
        return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"

    def exclude_file(self) -> str:
        """The ignore file that is never committed. Linked work trees share it."""
        common = _text_of(os.path.join(self.git_dir, "commondir"))
        return os.path.join(self.git_dir, common, "info", "exclude")


def work_tree_of(folder: str) -> WorkTree | None:
    """`folder` has its links resolved."""
    while not os.path.exists(entry := f"{folder}{os.sep}.git"):
        if folder == (folder := os.path.dirname(folder)):
            return None
    # In a submodule or a linked work tree, `.git` is a file that names the folder.
    return WorkTree(folder, os.path.join(folder, _text_of(entry).removeprefix("gitdir: ") or ".git"))


def tracked_paths(folder: str, cache: str | None = None) -> frozenset[str]:
    """The tracked files under a real folder, and the first part of each one's path.

    `cache` is a folder that keeps the answer for other processes. Raises OSError if git cannot say.
    """
    work_tree = work_tree_of(folder)
    stamp = work_tree and work_tree.index_stamp()
    return _tracked_paths(folder, work_tree, stamp, cache) if stamp else frozenset()


@lru_cache(maxsize=64)
def _tracked_paths(folder: str, work_tree: WorkTree, stamp: str, cache: str | None) -> frozenset[str]:
    saved = cache and os.path.join(cache, f"tracked-{digest_of(os.fsencode(folder))[:32]}")
    saved_stamp, _, listing = _text_of(saved or "").partition("\n")
    if saved_stamp != stamp:
        listing = _list_files(folder, work_tree)
        with suppress(OSError):
            if cache and saved:
                os.makedirs(cache, mode=0o700, exist_ok=True)
                write_whole(saved, os.fsencode(f"{stamp}\n{listing}"))
    paths = listing.split("\0")[:-1]
    return frozenset((*paths, *(path.partition("/")[0] for path in paths)))


def _list_files(folder: str, work_tree: WorkTree) -> str:
    import subprocess

    inner = os.path.relpath(folder, work_tree.top).replace(os.sep, "/")
    # A repository's settings can name a monitor to run, and a git hook's variables name another index.
    command = ["git", f"--git-dir={work_tree.git_dir}", "--work-tree=.", "-c", "core.fsmonitor=false"]
    command += ["--literal-pathspecs", "ls-files", "-z", "--", inner]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(command, cwd=work_tree.top, env=environment, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = f"git cannot say what it tracks in {work_tree.top}; see that `git ls-files` runs there"
        raise OSError(errno.EIO, why) from error
    return "".join(
        f"{path.removeprefix(f'{inner}/')}\0" for path in os.fsdecode(done.stdout).split("\0")[:-1]
    )


def _text_of(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.read()).strip("\r\n")
    return ""
