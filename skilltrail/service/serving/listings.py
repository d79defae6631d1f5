"""Skills as a catalog lists them, and the cache of the approved ones."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from skilltrail.domain.limits import IMPORTED
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, File, is_document
from skilltrail.projections.folders.pin_history import pinned_skill
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill, source_key
from skilltrail.projections.holdings import Holding
from skilltrail.projections.served import ServedSkills
from skilltrail.projections.skills import SkillView, Summary
from skilltrail.service.discovery import ScopeFolder
from skilltrail.service.library import Library


class Listing(NamedTuple):
    """A skill in a catalog. It is flat, since an agent starts by making one for each of thousands."""

    name: str
    description: str
    # See domain.traits.
    traits: str
    # Identifies the text of SKILL.md.
    digest: str
    # Changes when any of the skill's files does. For an approved skill, the digest of its tree.
    version: str
    # These three are None for a source skill, which is served from the disk, unreviewed.
    revision: int | None
    position: int | None
    scope: str | None
    # A source skill's own folder, or the one that an approved skill's folder is in.
    place: str
    # The name of a source skill's SKILL.md, as it was saved.
    document: str
    # The channel that serves it.
    channel: str | None = None

    @property
    def approved(self) -> bool:
        return self.scope is not None

    @property
    def folder(self) -> str:
        return f"{self.place}{os.sep}{self.name}" if self.scope else self.place

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name) if self.scope else source_key(self.place, self.name)

    @property
    def tree(self) -> str | None:
        return self.version if self.scope else None

    def has_content_of(self, other: Listing) -> bool:
        """Whether both have the same files in the same folder."""
        return (self.version, self.folder) == (other.version, other.folder)


def _approved(summaries: Iterable[Summary], place: ScopeFolder) -> dict[str, Listing]:
    shared = place.scope, place.folder, DOCUMENT, place.channel
    return {summary[0]: Listing._make(summary + shared) for summary in summaries}


def source_listing(skill: SourceSkill) -> Listing:
    """The listing of a source skill."""
    folder, name, description, traits, document, digest, others = skill[:7]
    return Listing(name, description, traits, digest, digest + others, None, None, None, folder, document)


def read_source_file(listing: Listing, path: str) -> File | None:
    """A file of a source skill, as it is on disk now."""
    if not is_document(path):
        found = scan_folder(listing.folder)
        return found.read_file(path) if path in found.files else None
    # The one file that every use reads is found without listing the folder.
    location = f"{listing.folder}{os.sep}{listing.document}"
    if not os.path.isfile(location):
        return None
    with open(location, "rb", buffering=0) as file:
        IMPORTED.check(path, os.fstat(file.fileno()).st_size)
        return File(file.read())


class ScopeCache:
    """The listings of the scopes in named folders and, `with_own`, of the library's. Its catalog locks it."""

    def __init__(self, library: Library, *, with_own: bool) -> None:
        self._library = library
        self._with_own = with_own
        self.position = library.views.position()
        self._store_generation = library.store.generation
        self._own: list[ScopeFolder] = []
        self._listings: dict[ScopeFolder, dict[str, Listing]] = {}

    @property
    def are_in_use(self) -> bool:
        return self._with_own or bool(self._listings)

    def own(self) -> list[dict[str, Listing]]:
        """The listings of each of the library's own scopes."""
        return [self._listings[scope_folder] for scope_folder in self._own]

    def inside(self, folder: SourceFolder) -> list[dict[str, Listing]]:
        """Those of each scope that is generated in a folder."""
        return [self._listings.get(scope_folder, {}) for scope_folder in self._generated_in(folder)]

    def scopes(self) -> set[str]:
        """The library's scopes, and those in the named folders."""
        return {*self._library.scopes(), *(scope_folder.scope for scope_folder in self._listings)}

    def holdings(self, winners: Mapping[str, Listing]) -> list[Holding]:
        """Those of its listings that are `winners`, told by how they differ from what is served now."""
        views, found = self._library.store.views, []
        position = views.position()
        changed = views.skills.changed_since(self.position)
        for place, listings in self._listings.items():
            differing = {it.name for it in changed if _takes(place, it)}
            held = {name: it.revision or 0 for name, it in listings.items() if winners.get(name) == it}
            differing.update(held if place.revisions else listings.keys() - held.keys())
            revisions = {name: held.get(name, 0) for name in differing}
            names = None if place.names is None else sorted(place.names)
            where = f"process {os.getpid()}", place.scope, place.channel
            found.append(Holding("manager", *where, 0 if place.revisions else position, names, revisions))
        return found

    def start_from(self, other: ScopeCache) -> None:
        """Copies another cache, which saves reading the listings again."""
        self.position, self._store_generation = other.position, other._store_generation
        self._listings = {scope_folder: dict(listings) for scope_folder, listings in other._listings.items()}

    def clear(self) -> None:
        """Forgets every listing."""
        self._own, self._listings = [], {}

    def catch_up(self) -> bool:
        """Takes in the history, and says whether anything moved."""
        store = self._library.store
        if self._store_generation != store.generation:
            # The store was restored from a backup, so positions may have gone back.
            self._store_generation, self.position = store.generation, store.views.position()
            self.clear()
        if changed := store.views.skills.changed_since(self.position):
            self.position = changed[-1].position
        for skill in changed:
            self.put(skill)
        # A change outside the cached scopes may be the suspension of a name that a source skill has.
        return self.follow_reach() or bool(changed)

    def follow_reach(self) -> bool:
        """Loads the scopes that have come into reach, and says whether any came or went."""
        library = self._library
        own = [self._served_from(scope) for scope in (library.scopes() if self._with_own else ())]
        wanted = {*own, *(it for folder in library.discovery.named() for it in self._generated_in(folder))}
        held = self._listings
        if own == self._own and wanted == held.keys():
            return False
        self._listings = {
            scope_folder: held[scope_folder] if scope_folder in held else self._load(scope_folder)
            for scope_folder in wanted
        }
        self._own = own
        return True

    def put(self, skill: SkillView) -> bool:
        """Takes in one skill, and says whether it belongs to any scope here."""
        scope_folders = [scope_folder for scope_folder in self._listings if _takes(scope_folder, skill)]
        for scope_folder in scope_folders:
            if scope_folder.revisions:
                self._listings[scope_folder] = self._load(scope_folder)
            elif served := ServedSkills(self._library.store.views.skills, scope_folder.channel).of(skill):
                self._listings[scope_folder] |= _approved([served.summary], scope_folder)
            else:
                self._listings[scope_folder].pop(skill.name, None)
        return bool(scope_folders)

    def _served_from(self, scope: str, names: frozenset[str] | None = None) -> ScopeFolder:
        return ScopeFolder(scope, self._library.served_folder(scope), names, channel=self._library.channel)

    def _generated_in(self, folder: SourceFolder) -> list[ScopeFolder]:
        """A reader on a channel gets that channel's revisions, whichever ones a folder holds."""
        channel = self._library.channel
        return [
            self._served_from(it.scope, it.names)
            if channel and (it.channel != channel or it.revisions)
            else it
            for it in self._library.discovery.scopes_in(folder)
        ]

    def _load(self, scope_folder: ScopeFolder) -> dict[str, Listing]:
        views, scope = self._library.store.views, scope_folder.scope
        if scope_folder.revisions:
            pinned = (
                pinned_skill(views, SkillKey(scope, name), it) for name, it in sorted(scope_folder.revisions)
            )
            return _approved((skill.summary for skill in pinned if skill), scope_folder)
        summaries = ServedSkills(views.skills, scope_folder.channel).summaries(scope)
        if scope_folder.names is not None:
            summaries = [summary for summary in summaries if summary[0] in scope_folder.names]
        return _approved(summaries, scope_folder)


def _takes(scope_folder: ScopeFolder, skill: SkillView) -> bool:
    return skill.scope == scope_folder.scope and (
        scope_folder.names is None or skill.name in scope_folder.names
    )
