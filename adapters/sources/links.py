"""Copying in what a skill's links lead to, where that is a shared file of the same source."""

from __future__ import annotations

import os
from pathlib import Path

from skilltrail.domain.limits import MAX_FILES
from skilltrail.projections.folders.private_files import PrivateFiles
from skilltrail.projections.folders.survey import Survey, survey


def is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def checkout_of(folder: str) -> str | None:
    """The top of the git checkout that holds a folder. A home under git is no repository of skills."""
    real = Path(folder).resolve()
    top = next((str(it) for it in (real, *real.parents) if os.path.lexists(it / ".git")), None)
    return top if top and not _holds_home(top) else None


def with_shared_files(found: Survey, top: str) -> Survey:
    """Follows the links that leave a skill for the rest of `top`. The others stay in `unfollowed`."""
    top = os.path.realpath(top)
    if not found.unfollowed or _holds_home(top):
        return found
    private = PrivateFiles(top)
    files = dict(found.files)
    unfollowed = []
    # Each link, and the folders that were passed on the way to it: a link to one of those is a circle.
    todo: list[tuple[str, tuple[str, ...]]] = [
        (link, (os.path.realpath(found.folder),)) for link in found.unfollowed
    ]
    for count, (link, passed) in enumerate(todo):
        target = os.path.realpath(os.path.join(found.folder, link))
        is_endless = count > MAX_FILES or any(is_within(folder, target) for folder in passed)
        if is_endless or len(files) > MAX_FILES or not _is_shared(target, private):
            unfollowed.append(link)
        elif os.path.isfile(target):
            files[link] = os.stat(target)
        else:
            inner = survey(target)
            files |= {
                f"{link}/{path}": status
                for path, status in inner.files.items()
                if _is_shared(os.path.realpath(os.path.join(target, path)), private)
            }
            todo += [(f"{link}/{path}", (*passed, target)) for path in inner.unfollowed]
            found = found._replace(is_cut_short=found.is_cut_short or inner.is_cut_short)
    return found._replace(files=files, unfollowed=sorted(unfollowed))


def _is_shared(target: str, private: PrivateFiles) -> bool:
    if not is_within(target, private.folder) or not (os.path.isfile(target) or os.path.isdir(target)):
        return False
    path = Path(target).relative_to(private.folder)
    return not private.include(path.as_posix(), is_folder=os.path.isdir(target)) and not any(
        private.include(parent.as_posix(), is_folder=True) for parent in path.parents[:-1]
    )


def _holds_home(folder: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), folder)
