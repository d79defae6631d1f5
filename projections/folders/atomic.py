"""Replacing files without ever destroying bytes.

Checking a file and then overwriting it loses an edit that lands in between. So the old file is moved aside
whole, the new one is linked in only if nothing has taken its place, and what was moved aside is compared with
the history after a grace period, and once no editor has it open any more.
"""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache

from skilltrail.domain.paths import is_ignored, is_portable, is_private
from skilltrail.domain.tree import File

GRACE_SECONDS = 2.0
WORK_FOLDER = ".skilltrail-work"
HAS_RESERVED_NAMES = os.name == "nt"
_NEW, _NEW_FILE = "new", "new-file"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_reserved(folder: str) -> bool:
    """Whether this system takes the folder's name for a device's, or for another folder's."""
    return HAS_RESERVED_NAMES and not is_portable(os.path.basename(folder))


def check_writable(folder: str, paths: Iterable[str]) -> None:
    """Refuses the files that Windows would write to a device or under another name, with no error."""
    for path in paths if HAS_RESERVED_NAMES else ():
        if not is_portable(place := f"{os.path.basename(folder)}/{path}"):
            raise OSError(errno.EINVAL, f"Windows cannot hold {place!r}, so rename it")


def create_folder(folder: str, files: Mapping[str, File], work: str) -> None:
    """The folder appears whole or not at all. The caller holds the store's lock, so `work` is ours."""
    check_writable(folder, files)
    staging = f"{work}{os.sep}{_NEW}"
    try:
        os.makedirs(staging)
    except FileExistsError:
        remove_tree(staging)
        os.mkdir(staging)
    for path, file in files.items():
        _write(f"{staging}/{path}", file)
    _in_folder_made_on_demand(os.rename, staging, folder)


def replace_file(target: str, file: File | None, aside: str, work: str) -> None:
    """Raises FileExistsError if someone saves a new file there at that very moment. None removes."""
    staged = f"{work}{os.sep}{_NEW_FILE}"
    if file is not None:
        # A killed run may have left this name linked to a live file.
        with suppress(FileNotFoundError):
            os.unlink(staged)
        _write(staged, file)
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            mode = os.lstat(target).st_mode
            if file is not None and stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR) == file.executable:
                os.chmod(staged, stat.S_IMODE(mode))
            os.makedirs(os.path.dirname(aside), exist_ok=True)
            if file is not None and _exchanged(staged, target, aside):
                return
            os.rename(target, aside)
        if file is not None:
            _in_folder_made_on_demand(_link_new, staged, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(staged)


def drop_staged(work: str) -> None:
    """What a killed process was about to put in place. The caller holds the store's lock."""
    remove_tree(f"{work}{os.sep}{_NEW}")
    with suppress(OSError):
        os.unlink(f"{work}{os.sep}{_NEW_FILE}")


def entries_of(folder: str) -> set[str]:
    """The names in a folder. One that cannot be listed has none."""
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def content_of(path: str, size: int = -1) -> bytes:
    """A file's bytes, or its first `size`. A path that is no file has none."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), open(path, "rb") as file:
        return file.read(size)
    return b""


def remove_if_hollow(folder: str) -> None:
    """Removes a folder that holds nothing but empty ones."""
    with suppress(OSError):
        for entry in [] if os.path.islink(folder) else list(os.scandir(folder)):
            if (
                entry.is_dir(follow_symlinks=False)
                and not is_ignored(entry.name)
                and not is_private(entry.name)
            ):
                remove_if_hollow(entry.path)
        os.rmdir(folder)


def remove_tree(path: str) -> None:
    """Removes what it can of a folder, and never raises."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)


def _write(path: str, file: File) -> None:
    mode = 0o777 if file.executable else 0o666
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, flags, mode)
    try:
        unwritten = memoryview(file.content)
        while unwritten:
            unwritten = unwritten[os.write(descriptor, unwritten) :]
    finally:
        os.close(descriptor)


def _link_new(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        # Some file systems have no hard links.
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EINVAL) or os.path.lexists(target):
            raise
        os.rename(source, target)


def _staged_beside(path: str) -> str:
    """A new name in the file's folder. If a kill leaves it there, its prefix marks it as ours."""
    return os.path.join(os.path.dirname(path), f".skilltrail-{os.urandom(4).hex()}")


def write_once(path: str, content: bytes) -> None:
    """Writes a file unless it is there. Of racing processes one wins, and none sees it half written."""
    staged = _staged_beside(path)
    _write(staged, File(content))
    try:
        with suppress(FileExistsError):
            _link_new(staged, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(staged)


def write_whole(path: str, content: bytes) -> None:
    """Replaces a file in one step. A link stays a link, and the file keeps its permissions."""
    path = os.path.realpath(path)
    staged = _staged_beside(path)
    try:
        _write(staged, File(b""))
        with suppress(FileNotFoundError):
            os.chmod(staged, stat.S_IMODE(os.stat(path).st_mode))
        with open(staged, "wb") as file:
            file.write(content)
        os.replace(staged, path)
    except OSError as error:
        raise OSError(
            error.errno, error.strerror, path
        ) from error  # The staged name means nothing to anyone.
    finally:
        with suppress(OSError):
            os.unlink(staged)


def _exchanged(staged: str, target: str, aside: str) -> bool:
    """Swaps the files in one step where the system can, so that no reader or editor finds the place empty."""
    if (rename := _renameat2()) is None:
        return False
    # The old file must land where a sweep looks for it, even if this process is killed just then.
    os.rename(staged, aside)
    if rename(_AT_FDCWD, os.fsencode(aside), _AT_FDCWD, os.fsencode(target), _RENAME_EXCHANGE) == 0:
        return True
    os.rename(aside, staged)
    return False


@cache
def _renameat2() -> Callable[[int, bytes, int, bytes, int], int] | None:
    with suppress(ImportError, OSError):
        import ctypes

        return getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return None


def is_open_for_writing(path: str) -> bool:
    """Whether any process has a file open for writing. False where the system cannot tell."""
    if sys.platform == "linux":
        import fcntl
        import signal

        with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)) as file:
            # Whoever opens the file while the lease is held sends us a signal: make it a harmless one.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
    return False


def _in_folder_made_on_demand(move: Callable[[str, str], None], source: str, target: str) -> None:
    try:
        move(source, target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        move(source, target)


def is_or_holds(folder: str, path: str) -> bool:
    """Whether a path is a folder, or lies in it."""
    # On Windows either may have forward slashes, as an address in git has.
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))
