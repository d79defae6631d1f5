"""What git says of a folder: its checkout, its tracked files and its commits. It changes no repository."""

from __future__ import annotations

import errno
import os
from contextlib import suppress
from functools import cache as cached
from functools import lru_cache, partial
from typing import NamedTuple

from skilltrail.domain.tree import File, Files, digest_of
from skilltrail.projections.folders.atomic import content_of, write_whole

_MAX_COMMITS = 100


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
    """The checkout that a folder is in. `folder` has its links resolved."""
    while not os.access(entry := f"{folder}{os.sep}.git", os.F_OK):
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


def tracked_named(folder: str, name: str, cache: str | None = None) -> list[str]:
    """The full path of each tracked file of this name, in all of the checkout that a folder is in."""
    if not (work_tree := work_tree_of(folder)) or not (stamp := work_tree.index_stamp()):
        return []
    paths = _tracked_paths(work_tree.top, work_tree, stamp, cache, name)
    return [os.path.normpath(f"{work_tree.top}/{it}") for it in paths if os.path.basename(it) == name]


def last_commit(folder: str) -> tuple[str, str, bool]:
    """The last commit that changed a folder, or "", its author, and whether the folder is still as then."""
    with suppress(OSError):
        if work_tree := work_tree_of(os.path.dirname(folder)):
            path = _pathspec(folder, work_tree)
            found = _git(work_tree, "rev-list", "-1", "--format=%an <%ae>", "HEAD", "--", path)
            commit, _, author = found.removeprefix("commit ").strip().partition("\n")
            changes = _git(work_tree, "status", "--porcelain", "--untracked-files", "--", path)
            return commit, author, not changes
    return "", "", False


def committed_versions(folder: str, lock_file: str, pinned: str | None) -> list[Files]:
    """A folder's files in each commit that changed it since the lock took `pinned`, oldest first."""
    if not (work_tree := work_tree_of(os.path.dirname(folder))):
        return []
    git, lock = partial(_git, work_tree), _pathspec(lock_file, work_tree)
    read = cached(lambda blob: os.fsencode(git("cat-file", "blob", blob)))
    inner = os.path.relpath(folder, work_tree.top).replace(os.sep, "/")

    def files_in(commit: str) -> Files:
        lines = (
            it.split(None, 3) for it in git("ls-tree", "-rz", commit, "--", f"{inner}/").split("\0")[:-1]
        )
        return {
            path.removeprefix(f"{inner}/"): File(read(blob), mode == "100755")
            for mode, kind, blob, path in lines
            if kind == "blob"
        }

    with suppress(OSError):
        span = ["HEAD"]
        if pinned:
            git("grep", "--quiet", "--fixed-strings", pinned, "HEAD", "--", lock)  # Or the pin is newer.
            search = "-1", "--format=%H", "--no-patch", "--no-textconv", "--no-show-signature", f"-S{pinned}"
            if since := git("log", *search, "HEAD", "--", lock).strip():
                span += ["--not", f"{since}^@"]
        order = "--topo-order", "--reverse", f"--max-count={_MAX_COMMITS}"
        commits = git("rev-list", *order, *span, "--", _pathspec(folder, work_tree)).split()
        return list(filter(None, map(files_in, commits)))
    return []


def converted_paths(folder: str) -> set[str]:
    """The files of a folder that have CRLF in the checkout, and LF in git."""
    with suppress(OSError):
        if work_tree := work_tree_of(os.path.dirname(folder)):
            listing = _git(work_tree, "ls-files", "-z", "--eol", "--", _pathspec(folder, work_tree))
            return {
                os.path.relpath(f"{work_tree.top}/{path}", folder).replace(os.sep, "/")
                for endings, _, path in (line.partition("\t") for line in listing.split("\0"))
                if endings.split()[:2] == ["i/lf", "w/crlf"]
            }
    return set()


def _pathspec(path: str, work_tree: WorkTree) -> str:
    return f":(literal){os.path.relpath(path, work_tree.top)}"


@lru_cache(maxsize=64)
def _tracked_paths(
    folder: str, work_tree: WorkTree, stamp: str, cache: str | None, name: str = ""
) -> frozenset[str]:
    saved = cache and os.path.join(cache, f"tracked-{digest_of(os.fsencode(folder))[:32]}{name}")
    saved_stamp, _, listing = _text_of(saved or "").partition("\n")
    if saved_stamp != stamp:
        listing = _list_files(folder, work_tree, name)
        with suppress(OSError):
            if cache and saved:
                os.makedirs(cache, mode=0o700, exist_ok=True)
                write_whole(saved, os.fsencode(f"{stamp}\n{listing}"))
    paths = listing.split("\0")[:-1]
    return frozenset((*paths, *(path.partition("/")[0] for path in paths)))


def _list_files(folder: str, work_tree: WorkTree, name: str) -> str:
    inner = os.path.relpath(folder, work_tree.top).replace(os.sep, "/")
    listing = _git(work_tree, "ls-files", "-z", "--", f":(glob)**/{name}" if name else f":(literal){inner}")
    return "".join(f"{path.removeprefix(f'{inner}/')}\0" for path in listing.split("\0")[:-1])


def _git(work_tree: WorkTree, *arguments: str) -> str:
    import subprocess

    # A repository's settings can name a monitor to run, and a git hook's variables name another index.
    command = ["git", f"--git-dir={work_tree.git_dir}", "--work-tree=.", "-c", "core.fsmonitor=false"]
    command += ["--no-optional-locks", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(command, cwd=work_tree.top, env=environment, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        why = f"git cannot say what it tracks in {work_tree.top}; see that `git ls-files` runs there"
        raise OSError(errno.EIO, why) from error
    return os.fsdecode(done.stdout)


def _text_of(path: str) -> str:
    with suppress(OSError):
        return os.fsdecode(content_of(path)).strip("\r\n")
    return ""
