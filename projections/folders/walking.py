"""Finding the skill folders under a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterator
from operator import attrgetter
from typing import NamedTuple

from skilltrail.domain.paths import is_ignored
from skilltrail.domain.text.showing import as_unicode
from skilltrail.domain.tree import is_document

MAX_DEPTH = 8
# PraisonAI keeps unapproved and archived skills in these, beside the live ones.
NEVER_LIVE = ("pending", "skills_archive")


class Skipped(NamedTuple):
    """A path that was passed over, and why."""

    path: str
    reason: str


def skill_folders(
    root: str,
    skipped: list[Skipped],
    *,
    exclude: Container[str] = (),
    is_known: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """The root itself if it is a skill, else the skills in it and in its category folders, shallowest first.

    `exclude` holds folders to pass over. `is_known` can vouch for a skill's folder, to save listing it.
    """
    level = [] if root in exclude else [root]
    links_followed = {os.path.realpath(root)}
    for depth in range(MAX_DEPTH + 1):
        below = []
        for folder in level:
            if is_known(folder):
                yield folder
                continue
            if (name := os.path.basename(folder)) != as_unicode(name):
                skipped.append(Skipped(as_unicode(folder), "its name is not Unicode; rename it"))
                continue
            try:
                entries = [entry for entry in os.scandir(folder) if entry.path not in exclude]
            except OSError as error:
                skipped.append(Skipped(folder, f"it cannot be listed ({error.strerror})"))
                continue
            if any(is_document(entry.name) and not entry.is_dir() for entry in entries):
                yield folder
            elif depth and name in NEVER_LIVE:
                skipped.append(Skipped(folder, "the skills in it are not live"))
            else:
                entries.sort(key=attrgetter("name"))
                below += [entry.path for entry in entries if _leads_on(entry, links_followed)]
        level = below
    skipped += [Skipped(folder, f"it is more than {MAX_DEPTH} folders deep") for folder in level]


def _leads_on(entry: os.DirEntry[str], links_followed: set[str]) -> bool:
    if entry.name.startswith(".") or is_ignored(entry.name):
        return False
    if not entry.is_symlink():
        return entry.is_dir()
    target = os.path.realpath(entry.path)
    if target in links_followed or not os.path.isdir(target):
        return False
    links_followed.add(target)
    return True
