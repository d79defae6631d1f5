"""The owner file and the ignore file that mark a folder as generated."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders.atomic import content_of, write_whole
from skilltrail.projections.folders.git import tracked_paths, work_tree_of

OWNER_FILE = ".skilltrail-owner"
# Added to the name of a file of this machine's own, where git tracks one of that name.
LOCAL_SUFFIX = ".local"
# Matches the owner file and the work folders.
OWN_FILES = ".skilltrail-*"
# Holds a path and a number, so the thousands of names after them need not be read.
_HEAD_BYTES = 4200
IGNORE_FILE = ".gitignore"
_HEADER = b"# Written by Skilltrail, to keep what it generates out of git.\n"


class Owner(NamedTuple):
    """What an owner file says. It travels with the folder, so a moved or copied one is recognised."""

    # Two stores that wrote one folder would each take the other's writes for edits.
    store_folder: str
    root_id: int | None = None
    # The skills that the store keeps there.
    names: Collection[str] = ()

    @classmethod
    def read(cls, path: str, *, with_names: bool = True) -> Owner | None:
        text = os.fsdecode(content_of(path, -1 if with_names else _HEAD_BYTES))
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
    return not os.path.islink(path) and content_of(path, len(_HEADER)) == _HEADER


def is_ignore_file_fresh(folder: str, cache: str | None) -> bool:
    """Whether git tracks the same files in a folder as when its `.gitignore` was written."""
    path, head = os.path.join(folder, IGNORE_FILE), _head(folder, cache)
    return not os.path.islink(path) and content_of(path, len(head)) == head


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
        before, _, rest = content_of(work_tree.exclude_file()).partition(start)
        others = (before + rest.partition(end)[2]).removesuffix(b"\n")
        block = (start, *(prefix + rule for rule in rules), end) if rules else ()
        replace_if_changed(work_tree.exclude_file(), b"".join((others and others + b"\n", *block)))


def replace_if_changed(path: str, content: bytes) -> None:
    """Writes a file unless it has this content. With no content, the file is removed."""
    if content_of(path) == content:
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
