"""Which skill a change means, and what on this machine stands in its way."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile

from skilltrail.domain.errors import NotAllowedError, NotFoundError
from skilltrail.domain.names import check_is_text
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.service.discovery import Found
from skilltrail.service.library import Library


def locate(library: Library, name: str, prefer: str) -> SkillKey:
    """The skill that an agent gets under this name, which may be a source with no history yet."""
    check_is_text(name)
    if prefer == "archived":
        return library.find(name, prefer=prefer).key
    if found := library.discovery.find_named(name):
        return _adopt(library, found)
    with suppress(NotFoundError):
        known = library.find(name)
        if known.status == "active" and ("/" in name or not known.key.is_source):
            return known.key
    if found := library.discovery.find_default(name):
        return _adopt(library, found)
    known = library.find(name)
    if known.key.is_source and known.status == "active":
        raise NotFoundError(f"Skill '{name}' is not in the folders searched; discover its folder first.")
    return known.key


def outranking(library: Library, key: SkillKey) -> str | None:
    """The folder of an approved skill that would hide a new one with this key."""
    ahead = takewhile(lambda scope: scope != key.scope, library.scopes())
    rivals = (library.views.skill(SkillKey(scope, key.name)) for scope in ahead)
    return next((library.folder_of(it.key) for it in rivals if it and it.status == "active"), None)


def link_in_the_way(library: Library, key: SkillKey, paths: Collection[str]) -> str | None:
    """Why one of these files could never be written in a source skill's folder."""
    folder = library.folder_of(key) if key.is_source else None
    for link in survey(folder).unfollowed if folder else ():
        if any(f"{path}/".startswith(f"{link}/") for path in paths):
            return f"{folder}/{link} is a link that leads outside the skill; remove it, or use another path."
    return None


def _adopt(library: Library, found: Found) -> SkillKey:
    folder = found.skill.folder
    if not found.writable:
        raise NotAllowedError(f"{folder} is read-only from here; import it to have a copy to change.")
    key = source_key(folder, found.skill.name)
    library.folders.manifest.save_root(os.path.realpath(folder), "source", [key.scope], [key.name])
    return key
