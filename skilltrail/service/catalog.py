"""The skills that one agent is offered: a snapshot that moves only on a reload or on its own change."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, File, document_path
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill, source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.views import SkillView
from skilltrail.service.library import Library


class Listing(NamedTuple):
    name: str
    description: str
    folder: str
    # See domain.traits.
    traits: str
    # Changes when any of the skill's files does. For an approved skill, the digest of its tree.
    version: str
    # None for a source skill, which is served from the disk, unreviewed.
    approved: SkillView | None
    document: str = DOCUMENT

    @property
    def key(self) -> SkillKey:
        return self.approved.key if self.approved else source_key(self.folder, self.name)


class Changes(NamedTuple):
    added: list[str]
    changed: list[str]
    removed: list[str]


class Shadowed(NamedTuple):
    name: str
    folder: str
    by: str


class Catalog:
    """Folders named for discovery win, then approved skills, then the default folders."""

    def __init__(self, library: Library, *, approved: bool = True) -> None:
        self._library = library
        self._with_approved = approved
        self._lock = threading.RLock()
        self._position = 0
        # For each scope in reach, in order of precedence: its folder, and its active skills.
        self._folders: dict[str, str] = {}
        self._approved: dict[str, dict[str, Listing]] = {}
        self._listings: dict[str, Listing] = {}
        # Rises whenever the listings change, so that what is derived from them can be cached.
        self.generation = 0
        self._load_approved()
        self._merge()
        library.watchers.append(self._take_own_change)

    def get(self, name: str) -> Listing | None:
        return self._listings.get(name)

    def __len__(self) -> int:
        return len(self._listings)

    def listings(self) -> list[Listing]:
        """By name."""
        with self._lock:
            return [self._listings[name] for name in sorted(self._listings)]

    def reload(self) -> Changes:
        if self._with_approved:
            self._library.check_folders()
        with self._lock:
            moved = [self._library.discovery.scan(), self._load_approved()]
            return self._merge() if any(moved) else Changes([], [], [])

    def take_in_sources(self) -> Changes:
        """After a skill was added to the discovery, or it was cleared."""
        with self._lock:
            return self._merge()

    def shadowed(self) -> list[Shadowed]:
        with self._lock:
            return [
                Shadowed(name, skill.folder, winner.folder)
                for layer in self._layers()
                for name, skill in layer.items()
                if (winner := self._listings.get(name))
                and winner.folder != skill.folder
                and os.path.realpath(winner.folder) != os.path.realpath(skill.folder)
            ]

    def paths(self, listing: Listing) -> list[str]:
        if listing.approved:
            return sorted(self._library.contents().tree(listing.version))
        return sorted(survey(listing.folder).files)

    def read(self, listing: Listing, path: str = DOCUMENT) -> File:
        """An approved skill's file comes from the history, whatever is on the disk."""
        contents = self._library.contents()
        if listing.approved and path == DOCUMENT:
            return File(contents.read(listing.approved.document))
        if listing.approved:
            file = contents.files(listing.version, [path]).get(path)
        else:
            found = survey(listing.folder)
            path = document_path(found.files) if path == DOCUMENT and found.files else path
            file = found.read_file(path) if path in found.files else None
        if file is None:
            raise NotFoundError(f"'{listing.name}' has no file {path[:120]!r}.")
        return file

    def _load_approved(self) -> bool:
        if not self._with_approved:
            return False
        library, views = self._library, self._library.views
        folders = {scope: str(library.folder_of(SkillKey(scope, ""))) for scope in library.scopes()}
        with views.database.read():
            position, before = views.position(), self._position
            self._position = position
            if list(folders.items()) != list(self._folders.items()):
                self._folders = folders
                self._approved = {
                    scope: {skill.name: _approved(skill, folder) for skill in views.active(scope)}
                    for scope, folder in folders.items()
                }
                return True
            in_reach = [self._put(skill) for skill in views.changed_since(before)]
            return any(in_reach)

    def _put(self, skill: SkillView) -> bool:
        if skill.scope not in self._approved:
            return False
        if skill.status == "active":
            self._approved[skill.scope][skill.name] = _approved(skill, self._folders[skill.scope])
        else:
            self._approved[skill.scope].pop(skill.name, None)
        return True

    def _take_own_change(self, key: SkillKey) -> None:
        library = self._library
        with self._lock:
            if key.is_source:
                library.discovery.read_again(library.folder_of(key) or "", key.name)
            elif key.scope not in self._folders and key.scope in library.scopes() and self._load_approved():
                self._merge()
            elif not (skill := library.store.views.skill(key)) or not self._put(skill):
                return
            winner = next((layer[key.name] for layer in self._layers() if key.name in layer), None)
            if winner is None:
                self._listings.pop(key.name, None)
            else:
                self._listings[key.name] = _listing(winner)
            self.generation += 1

    def _layers(self) -> Iterator[Mapping[str, Listing | SourceSkill]]:
        discovery = self._library.discovery
        yield from map(_skills_of, discovery.named())
        yield from self._approved.values()
        yield from map(_skills_of, discovery.defaults())

    def _merge(self) -> Changes:
        winners: dict[str, Listing | SourceSkill] = {}
        for layer in reversed(list(self._layers())):
            winners.update(layer)
        before, after = self._listings, {name: _listing(skill) for name, skill in winners.items()}
        if after != before:
            self._listings = after
            self.generation += 1
        changed = [
            name
            for name, old in before.items()
            if (new := after.get(name)) and (new.version, new.folder) != (old.version, old.folder)
        ]
        return Changes(
            sorted(after.keys() - before.keys()), sorted(changed), sorted(before.keys() - after.keys())
        )


def _skills_of(folder: SourceFolder) -> Mapping[str, SourceSkill]:
    return folder.skills


def _approved(skill: SkillView, scope_folder: str) -> Listing:
    return Listing(skill.name, skill.description, scope_folder + skill.name, skill.traits, skill.tree, skill)


def _listing(skill: Listing | SourceSkill) -> Listing:
    if isinstance(skill, Listing):
        return skill
    return Listing(
        skill.name, skill.description, skill.folder, skill.traits, skill.version, None, skill.document
    )
