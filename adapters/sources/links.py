"""Copying in what a skill's links lead to, where that is a shared file of the same source."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from skilltrail.domain.limits import MAX_FILES
from skilltrail.domain.paths import is_ignored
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
    shared: dict[str, os.stat_result] = {}
    unfollowed = []
    # Each link, and the folders that were passed on the way to it: a link to one of those is a circle.
    todo: list[tuple[str, tuple[str, ...]]] = [
        (link, (os.path.realpath(found.folder),)) for link in found.unfollowed
    ]
    for count, (link, passed) in enumerate(todo):
        target = os.path.realpath(os.path.join(found.folder, link))
        is_endless = count > MAX_FILES or any(is_within(folder, target) for folder in passed)
        if is_endless or len(shared) > MAX_FILES or not _is_shared(target, top):
            unfollowed.append(link)
        elif os.path.isfile(target):
            shared[link] = os.stat(target)
        else:
            inner = survey(target)
            shared |= {f"{link}/{path}": status for path, status in inner.files.items()}
            todo += [(f"{link}/{path}", (*passed, target)) for path in inner.unfollowed]
            found = found._replace(is_cut_short=found.is_cut_short or inner.is_cut_short)
    targets = {path: os.path.realpath(os.path.join(found.folder, path)) for path in shared}
    ignored = _ignored_by_git(top, [target for target in targets.values() if is_within(target, top)])
    private = [path for path, target in targets.items() if target in ignored or not _is_shared(target, top)]
    files = found.files | {path: status for path, status in shared.items() if path not in private}
    return found._replace(files=files, unfollowed=sorted(unfollowed + private))


def _is_shared(target: str, top: str) -> bool:
    is_ordinary = os.path.isfile(target) or os.path.isdir(target)
    return (
        is_ordinary
        and is_within(target, top)
        and not any(map(is_ignored, Path(target).relative_to(top).parts))
    )


def _ignored_by_git(top: str, paths: list[str]) -> set[str]:
    """What a checkout keeps out of its repository belongs to this machine."""
    if not paths or not os.path.lexists(os.path.join(top, ".git")):
        return set()
    command = [
        "git",
        "--git-dir=.git",
        "--work-tree=.",
        "-c",
        "core.fsmonitor=false",
        "check-ignore",
        "-z",
        "--stdin",
    ]
    given = b"\0".join(map(os.fsencode, paths))
    try:
        done = subprocess.run(command, input=given, capture_output=True, cwd=top)
    except FileNotFoundError:
        return set()
    return set(map(os.fsdecode, done.stdout.split(b"\0")))


def _holds_home(folder: str) -> bool:
    return is_within(os.path.realpath(os.path.expanduser("~")), folder)
