"""The skills in one actor's reach, as of a moment."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from skilltrail.domain.errors import NO_ACCESS, NotFoundError
from skilltrail.domain.names import stored_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import visible
from skilltrail.domain.text.prompts import SkillMetadata
from skilltrail.domain.traits import Capabilities, decode_traits, enforcement_named
from skilltrail.domain.tree import DOCUMENT, File, digest_of, document_path, is_document
from skilltrail.logs import log
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import Skipped, SourceFolder, SourceSkill
from skilltrail.projections.holdings import Holding
from skilltrail.service.disclosure import suspended_error
from skilltrail.service.library import Library
from skilltrail.service.serving.listings import Listing, ScopeCache, read_source_file, source_listing

Layer = Mapping[str, Listing | SourceSkill]


class Changes(NamedTuple):
    """The names of the skills that a reload found different."""

    added: list[str]
    changed: list[str]
    removed: list[str]

    @classmethod
    def between(cls, before: Mapping[str, Listing], after: Mapping[str, Listing]) -> Changes:
        """What differs in two states of a catalog."""
        differing = sorted(name for name, old in before.items() if after.get(name) != old)
        return cls(
            sorted(after.keys() - before.keys()),
            [name for name in differing if name in after and not after[name].has_content_of(before[name])],
            [name for name in differing if name not in after],
        )


class Offer(NamedTuple):
    """The skills that a model may see, in order of name, and why each of the others is held back."""

    skills: dict[str, Listing]
    withheld: dict[str, str]
    # The few skills that have traits at all.
    gated: list[Listing]


class CatalogSnapshot:
    """The winner of each name, and its files. It moves when asked to, and on its library's own change.

    Folders named for discovery win, then approved skills, then the default folders. A suspension does not
    wait to be asked for: see `follow_suspensions`.
    """

    def __init__(
        self, library: Library, *, approved: bool = True, beside: CatalogSnapshot | None = None
    ) -> None:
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
        # Every suspension up to this position has been taken in.
        self._followed = self._scopes.position
        # What suspensions did since the last reload: each name's listing before.
        self._unreported: dict[str, Listing | None] = {}
        # The names that a suspension keeps out of the listings.
        self._suspended: list[str] = []
        self._take_in_sources()
        _watch(library, self._take_in_skill)

    def get(self, name: str) -> Listing | None:
        """The skill of a name, whether or not models are offered it."""
        return self._listings.get(name) or self._listings.get(stored_name(name))

    def __len__(self) -> int:
        return len(self._listings)

    def listings(self) -> list[Listing]:
        """Every skill, by name."""
        with self._lock:
            return [self._listings[name] for name in sorted(self._listings)]

    @property
    def offer(self) -> Offer:
        """What a model may see. The same object until something about it changes."""
        with self._lock:
            if self._offer is None:
                listings = self.listings()
                gated = [listing for listing in listings if listing.traits]
                withheld = self._withheld(gated)
                for it in gated if self._capabilities.enforcement == "warn" else ():
                    lack = decode_traits(it.traits).lacks(self._capabilities, os.environ)
                    if lack and it.name not in withheld:
                        _warn_once(it.name, lack)
                self._offer = Offer(
                    {it.name: it for it in listings if it.name not in withheld}, withheld, gated
                )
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

    def catch_up(self) -> Changes:
        """Takes in the history, and what the last scan found. It touches no folder, so it is cheap."""
        self.library.store.refresh()
        self.library.reporter.note_activity()
        with self._lock:
            moved = self._scopes.catch_up() or self._discovered != self.library.discovery.generation
            changes = self._merge() if moved or self._unreported else Changes([], [], [])
            self._followed = self._scopes.position
            if self._offer and self._withheld(self._offer.gated) != self._offer.withheld:
                self._moved(())  # The environment has changed.
            return changes

    def follow_suspensions(self, *, pull: bool = True) -> None:
        """Takes in the skills that were suspended or resumed since, and leaves the others as they were.

        Call it before handing anything out. Without `pull`, it goes by what this machine knows already.
        """
        store = self.library.store
        self.library.reporter.note_activity()
        if pull:
            with suppress(*NO_ACCESS):
                store.refresh()
        with suppress(*NO_ACCESS), self._lock:
            if (position := store.views.position()) == self._followed:
                return
            since = (Selection(event=it, after=self._followed) for it in ("suspended", "resumed"))
            for key in {entry.key for selection in since for entry in store.views.audit.entries(selection)}:
                self._unreported.setdefault(key.name, self._listings.get(key.name))
                self._take_in_skill(key)
            self._followed = position

    def holdings(self) -> list[Holding]:
        """The approved skills that it holds."""
        with self._lock:
            return self._scopes.holdings(self._listings)

    def clear(self) -> None:
        """Forgets every folder and skill, until the next reload."""
        with self._lock:
            self.library.discovery.clear()
            self._scopes.clear()
            self._merge()

    def layers(self) -> list[Layer]:
        """Each place's skills by name, the winner of a clash first. Iterate over a copy."""
        discovery = self.library.discovery
        with self._lock:
            return [
                *(layer for folder in discovery.named() for layer in self._layers_in(folder)),
                *self._scopes.own(),
                *(folder.skills for folder in discovery.defaults()),
            ]

    def source_folders(self) -> list[SourceFolder]:
        """The folders that were scanned."""
        return [*self.library.discovery.named(), *self.library.discovery.defaults()]

    def skipped(self) -> list[Skipped]:
        """What could not be loaded from them."""
        problems = (problem for folder in self.source_folders() for problem in folder.problems())
        return list(dict.fromkeys((*problems, *self.library.discovery.withheld_copies())))

    def folder_of(self, listing: Listing) -> str:
        """A skill's folder, to be handed out. A new machine may have to write it first."""
        self.library.folders.backlog.write(folder := listing.folder)
        return folder

    def write_folders(self) -> None:
        """Writes every folder that a new machine has put off."""
        self.library.folders.backlog.finish()

    def paths(self, listing: Listing) -> list[str]:
        """The paths of a skill's files."""
        return sorted(
            self.library.contents().tree(listing.tree) if listing.tree else scan_folder(listing.folder).files
        )

    def metadata(self, listing: Listing) -> SkillMetadata:
        """A skill's name and description, and the path of its SKILL.md on this machine."""
        self.folder_of(listing)
        return self._describe(listing)

    def _describe(self, listing: Listing) -> SkillMetadata:
        """Its metadata. The folder may not be written yet."""
        location = f"{listing.folder}{os.sep}{listing.document}"
        if (
            listing.tree
            and not os.path.exists(location)
            and (contents := self.library.contents()).find(listing.tree)
        ):
            location = f"{listing.folder}{os.sep}{document_path(contents.tree(listing.tree))}"
        return SkillMetadata(listing.name, listing.description, location)

    def read(self, listing: Listing, path: str = DOCUMENT) -> File:
        """A skill's file. An approved skill's comes from the history, whatever is on the disk."""
        if self._is_suspended_since(listing):
            raise suspended_error(listing.name)
        try:
            if not listing.approved:
                file = read_source_file(listing, path)
            elif is_document(path):
                file = File(self.library.contents().read(listing.digest))
            else:
                file = self.library.contents().files(listing.version, [path]).get(path)
        except OSError as error:
            cause = f"{path[:120]} of '{listing.name}' cannot be read ({error.strerror})."
            raise NotFoundError(cause) from error
        if file is None:
            raise NotFoundError(f"'{listing.name}' has no file {path[:120]!r}.")
        return file

    def hand_out(self, listing: Listing, path: str = DOCUMENT) -> bytes:
        """A file for the actor to read. A later change of theirs starts from this version."""
        library, content = self.library, self.read(listing, path).content
        self.folder_of(listing)  # Its text may point to the files beside it.
        library.seen.note_files(library.actor, listing.key, [path], listing.tree or digest_of(content))
        return content

    def _take_in_sources(self) -> None:
        with self._lock:
            self._scopes.follow_reach()
            self._merge()

    def _layers_in(self, folder: SourceFolder) -> list[Layer]:
        return [folder.skills, *self._scopes.inside(folder)]

    def _withheld(self, gated: Iterable[Listing]) -> dict[str, str]:
        traits = ((it.name, decode_traits(it.traits)) for it in gated)
        return {
            name: why for name, it in traits if (why := it.withheld_because(self._capabilities, os.environ))
        }

    def _take_in_skill(self, key: SkillKey) -> None:
        library = self.library
        with self._lock:
            if key.is_source:
                library.discovery.read_again(library.folder_of(key) or "", key.name)
            elif not ((skill := library.store.views.skills.get(key)) and self._scopes.put(skill)):
                if key.scope not in library.scopes():
                    return
                if self._scopes.follow_reach():  # A project's first skill brings its scope into reach.
                    self._merge()
            winner = self._winners([{key.name: it[key.name]} for it in self.layers() if key.name in it]).get(
                key.name
            )
            if winner is None:
                self._listings.pop(key.name, None)
            else:
                self._listings[key.name] = winner
            self._moved([key.name])

    def _winners(self, layers: list[Layer]) -> dict[str, Listing]:
        """The first skill of each name in these layers, unless the name is not to be served."""
        skills, scopes = self.library.store.views.skills, self._scopes.scopes()
        if self.library.channel and any(folder.skills for folder in self.source_folders()):
            # On a channel, an approved skill's name stands for what was promoted, or for nothing.
            approved = {name for scope in scopes for name, _ in skills.trees(scope)}
            layers = [
                {name: it for name, it in layer.items() if isinstance(it, Listing) or name not in approved}
                for layer in layers
            ]
        found: dict[str, Listing | SourceSkill] = {}
        for layer in reversed(layers):
            found.update(layer)
        suspended = skills.suspended()
        self._suspended = [skill.name for skill in suspended if skill.scope in scopes]
        for skill in suspended:
            rivals = (_as_listing(layer[skill.name]) for layer in layers if skill.name in layer)
            if skill.scope in scopes or any(it.key == skill.key for it in rivals):
                found.pop(skill.name, None)
        if self.library.is_past:
            found = {name: it for name, it in found.items() if not self._is_suspended_since(_as_listing(it))}
        return {name: it if isinstance(it, Listing) else source_listing(it) for name, it in found.items()}

    def _is_suspended_since(self, listing: Listing) -> bool:
        return self.library.is_past and self.library.is_withheld(listing.key)

    def _merge(self) -> Changes:
        self._discovered = self.library.discovery.generation
        before, after = self._listings, self._winners(self.layers())
        if after != before:
            self._listings = after
            self._moved([name for name, old in before.items() if after.get(name) != old])
        if self._unreported:
            before = {name: it for name, it in {**before, **self._unreported}.items() if it}
            self._unreported = {}
        return Changes.between(before, after)

    def _moved(self, names: Iterable[str]) -> None:
        self._offer = None
        self.generation += 1
        self.library.reporter.note_change()
        self.on_change(names)


def _as_listing(skill: Listing | SourceSkill) -> Listing:
    return skill if isinstance(skill, Listing) else source_listing(skill)


@lru_cache(maxsize=1024)
def _warn_once(name: str, lack: str) -> None:
    log.warning("The skill '%s' is offered although %s.", visible(name), visible(lack))


def _watch(library: Library, method: Callable[[SkillKey], None]) -> None:
    """A library outlives many catalogs, so it must not keep them alive."""
    watchers = library.watchers
    reference = weakref.WeakMethod(method, lambda _: watchers.remove(watcher))

    def watcher(key: SkillKey) -> None:
        if alive := reference():
            alive(key)

    watchers.append(watcher)
