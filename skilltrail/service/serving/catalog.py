"""The skills that one agent is offered: a snapshot that moves only on a reload or on its own change."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from skilltrail.domain.names import stored_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import body_of
from skilltrail.domain.traits import Capabilities, enforcement_named
from skilltrail.domain.tree import DOCUMENT, File, digest_of
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill
from skilltrail.service.library import Library
from skilltrail.service.serving.listings import (
    Listing,
    location_of,
    paths_of,
    read_file,
    source_listing,
)
from skilltrail.service.serving.offering import Offer, make_offer
from skilltrail.service.serving.scope_cache import ScopeCache
from skilltrail.service.tracing import Use, record_use

Layer = Mapping[str, Listing | SourceSkill]


class Changes(NamedTuple):
    added: list[str]
    changed: list[str]
    removed: list[str]


class Catalog:
    """Folders named for discovery win, then approved skills, then the default folders.

    With `approved` off, the only approved skills are those in a named folder. A catalog `beside` another
    of the same store starts from its listings, which saves reading them and holding them twice.
    """

    def __init__(self, library: Library, *, approved: bool = True, beside: Catalog | None = None) -> None:
        self.library = library
        self._lock = threading.RLock()
        self._scopes = ScopeCache(library, with_own=approved)
        self._discovered = -1
        self._listings: dict[str, Listing] = {}
        self._offer: Offer | None = None
        self._capabilities = Capabilities(
            enforcement=enforcement_named(os.environ.get("SKILL_CAPABILITY_ENFORCEMENT", ""))
        )
        # Rises whenever the listings or the offer change, so that what is derived from them can be cached.
        self.generation = 0
        # Told which skills have changed or gone.
        self.on_change: Callable[[Iterable[str]], None] = lambda _: None
        if beside is not None:
            with beside._lock:
                self._scopes.start_from(beside._scopes)
        self.take_in_sources()
        _watch(library, self._take_own_change)

    def get(self, name: str) -> Listing | None:
        return self._listings.get(name) or self._listings.get(stored_name(name))

    def __len__(self) -> int:
        return len(self._listings)

    def listings(self) -> list[Listing]:
        """By name."""
        with self._lock:
            return [self._listings[name] for name in sorted(self._listings)]

    @property
    def offer(self) -> Offer:
        """What a model may see. The same object until something about it changes."""
        with self._lock:
            if self._offer is None:
                self._offer = make_offer(self.listings(), self._capabilities)
            return self._offer

    @property
    def capabilities(self) -> Capabilities:
        return self._capabilities

    @capabilities.setter
    def capabilities(self, capabilities: Capabilities) -> None:
        with self._lock:
            if capabilities != self._capabilities:
                self._capabilities = capabilities
                self._moved(())

    def reload(self) -> Changes:
        """Looks at the disk and the history."""
        if self._scopes.are_in_use:
            self.library.check_folders()
        else:
            self.library.adopt_folders()
        self.library.discovery.scan()
        return self.catch_up()

    def catch_up(self) -> Changes:
        """Takes in the history, and what the last scan found. It touches no folder, so it is cheap."""
        self.library.store.refresh()
        with self._lock:
            moved = self._scopes.catch_up() or self._discovered != self.library.discovery.generation
            changes = self._merge() if moved else Changes([], [], [])
            if self._offer and not self._offer.still_holds(self._capabilities):
                self._moved(())
            return changes

    def take_in_sources(self) -> None:
        """After a skill was added to the discovery."""
        with self._lock:
            self._scopes.follow_reach()
            self._merge()

    def clear(self) -> None:
        """Empty until the next reload."""
        with self._lock:
            self.library.discovery.clear()
            self._scopes.clear()
            self._merge()

    def layers(self) -> list[Layer]:
        """Each place's skills by name, the winner of a clash first. Iterate over a copy."""
        discovery = self.library.discovery
        with self._lock:
            return [
                *(layer for folder in discovery.named() for layer in self.layers_in(folder)),
                *self._scopes.own(),
                *(folder.skills for folder in discovery.defaults()),
            ]

    def layers_in(self, folder: SourceFolder) -> list[Layer]:
        return [folder.skills, *self._scopes.inside(folder)]

    def paths(self, listing: Listing) -> list[str]:
        return paths_of(listing, self.library.contents())

    def location(self, listing: Listing) -> str:
        return location_of(listing, self.library.contents())

    def read(self, listing: Listing, path: str = DOCUMENT) -> File:
        return read_file(listing, path, self.library.contents())

    def hand_out(self, listing: Listing, path: str = DOCUMENT) -> bytes:
        """A file for the actor to read. A later change of theirs starts from this version."""
        library, content = self.library, self.read(listing, path).content
        library.seen.note_files(library.actor, listing.key, [path], listing.tree or digest_of(content))
        return content

    def body(self, listing: Listing) -> str:
        return body_of(self.read(listing).content)

    def record_use(self, listing: Listing, run_id: str | None = None) -> Use:
        return record_use(self.library, listing.key, listing.revision, listing.tree, run_id=run_id)

    def _take_own_change(self, key: SkillKey) -> None:
        library = self.library
        with self._lock:
            if key.is_source:
                library.discovery.read_again(library.folder_of(key) or "", key.name)
            elif not ((skill := library.store.views.skills.get(key)) and self._scopes.put(skill)):
                # A project's first skill brings its scope into reach.
                if key.scope in library.scopes() and self._scopes.follow_reach():
                    self._merge()
                return
            winner = next((layer[key.name] for layer in self.layers() if key.name in layer), None)
            if winner is None:
                self._listings.pop(key.name, None)
            else:
                self._listings[key.name] = winner if isinstance(winner, Listing) else source_listing(winner)
            self._moved([key.name])

    def _merge(self) -> Changes:
        self._discovered = self.library.discovery.generation
        winners: dict[str, Listing | SourceSkill] = {}
        for layer in reversed(self.layers()):
            winners.update(layer)
        before = self._listings
        after = {name: it if isinstance(it, Listing) else source_listing(it) for name, it in winners.items()}
        if after == before:
            return Changes([], [], [])
        differing = [name for name, old in before.items() if after.get(name) != old]
        self._listings = after
        self._moved(differing)
        return Changes(
            sorted(after.keys() - before.keys()),
            sorted(
                name for name in differing if name in after and not after[name].has_content_of(before[name])
            ),
            sorted(name for name in differing if name not in after),
        )

    def _moved(self, names: Iterable[str]) -> None:
        self._offer = None
        self.generation += 1
        self.on_change(names)


def _watch(library: Library, method: Callable[[SkillKey], None]) -> None:
    """A library outlives many catalogs, so it must not keep them alive."""
    watchers = library.watchers
    reference = weakref.WeakMethod(method, lambda _: watchers.remove(watcher))

    def watcher(key: SkillKey) -> None:
        if alive := reference():
            alive(key)

    watchers.append(watcher)
