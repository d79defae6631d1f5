"""What git tracks in a folder, and the owner file and ignore file that mark a folder as generated."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache as cached
from functools import lru_cache, partial
from typing import NamedTuple

from skilltrail.domain.tree import File, Files, digest_of
from skilltrail.projections.folders.atomic import write_whole

OWNER_FILE = ".skilltrail-owner"
# Added to the name of a file of this machine's own, where git tracks one of that name.
LOCAL_SUFFIX = ".local"
# Matches the owner file and the work folders.
OWN_FILES = ".skilltrail-*"
# Holds a path and a number, so the thousands of names after them need not be read.
_HEAD_BYTES = 4200
_MAX_COMMITS = 100
IGNORE_FILE = ".gitignore"
_HEADER = b"# Written by Skilltrail, to keep what it generates out of git.\n"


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
        return os.fsdecode(_content_of(path)).strip("\r\n")
    return ""


class Owner(NamedTuple):
    """What an owner file says. It travels with the folder, so a moved or copied one is recognised."""

    # Two stores that wrote one folder would each take the other's writes for edits.
    store_folder: str
    root_id: int | None = None
    # The skills that the store keeps there.
    names: Collection[str] = ()

    @classmethod
    def read(cls, path: str, *, with_names: bool = True) -> Owner | None:
        text = os.fsdecode(_content_of(path, -1 if with_names else _HEAD_BYTES))
        match text.splitlines()[: None if with_names else 2]:
            case [store_folder, number, *names] if number.isdecimal():
                return cls(store_folder, int(number), names)
            case [store_folder, *_]:
                return cls(store_folder)
        return None

    def encode(self) -> bytes:
        lines = self.store_folder, str(self.root_id or ""), *sorted(self.names), ""
        return os.fsencode("\n".join(lines))


def untracked_name(path: str, cache: str | None) -> str:
    """The path for a file of this machine's own. One that was committed speaks of another machine."""
    folder, name = os.path.split(path)
    with suppress(OSError):
        while name in tracked_paths(folder, cache):
            name += LOCAL_SUFFIX
    return os.path.join(folder, name)


def has_ignore_file(folder: str) -> bool:
    """Whether the folder's `.gitignore` is one that Skilltrail wrote."""
    path = os.path.join(folder, IGNORE_FILE)
    return not os.path.islink(path) and _content_of(path, len(_HEADER)) == _HEADER


def is_ignore_file_fresh(folder: str, cache: str | None) -> bool:
    """Whether git tracks the same files in a folder as when its `.gitignore` was written."""
    path, head = os.path.join(folder, IGNORE_FILE), _head(folder, cache)
    return not os.path.islink(path) and _content_of(path, len(head)) == head


def keep_out_of_git(folder: str, entries: Iterable[str], cache: str | None) -> None:
    """Has git ignore exactly these entries of a folder, in place of those that were named before.

    Someone else's `.gitignore` is left as it is, and the rules then go to the repository's `info/exclude`.
    """
    rules = [os.fsencode(f"/{entry}\n") for entry in entries]
    path = os.path.join(folder, IGNORE_FILE)
    if (has_ignore_file(folder) or not os.path.lexists(path)) and IGNORE_FILE not in tracked_paths(
        folder, cache
    ):
        replace_if_changed(
            path, b"".join((_head(folder, cache), f"/{IGNORE_FILE}\n".encode(), *rules)) if rules else b""
        )
    elif work_tree := work_tree_of(folder):
        inner = os.path.join("/", os.path.relpath(folder, work_tree.top)).replace(os.sep, "/")
        prefix = re.sub(rb"[\\*?\[]", rb"\\\g<0>", os.fsencode(inner.removesuffix("/.")))
        start, end = (b"# Skilltrail: %s %s/\n" % (word, prefix) for word in (b"start of", b"end of"))
        before, _, rest = _content_of(work_tree.exclude_file()).partition(start)
        others = (before + rest.partition(end)[2]).removesuffix(b"\n")
        block = (start, *(prefix + rule for rule in rules), end) if rules else ()
        replace_if_changed(work_tree.exclude_file(), b"".join((others and others + b"\n", *block)))


def replace_if_changed(path: str, content: bytes) -> None:
    """With no content, the file is removed."""
    if _content_of(path) == content:
        return
    if os.path.islink(path) or not content:
        os.unlink(path)
    if content:
        write_whole(path, content)


def append_lines(path: str, lines: Iterable[str]) -> None:
    """Adds to an owner file or an ignore file, in one write."""
    with open(path, "ab") as file:
        file.write(os.fsencode("".join(f"{line}\n" for line in lines)))


def _head(folder: str, cache: str | None) -> bytes:
    tracked = digest_of(os.fsencode("\0".join(sorted(tracked_paths(folder, cache)))))
    return _HEADER + f"# {tracked[:16]}\n".encode()


def _content_of(path: str, size: int = -1) -> bytes:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), open(path, "rb") as file:
        return file.read(size)
    return b""
