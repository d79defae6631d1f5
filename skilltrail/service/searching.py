"""Finding the skills of a catalog that match a text, or fit a task."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import body_of
from skilltrail.projections.search.index import DEFAULT_THRESHOLD, Indexed, SearchIndex
from skilltrail.service.catalog import Catalog, Listing
from skilltrail.service.library import Library


class Match(NamedTuple):
    listing: Listing
    # Between 0 and 1, on the scale of `select`'s threshold.
    score: float


class Searcher:
    """Follows its catalog, and indexes only what has changed there."""

    def __init__(self, catalog: Catalog, library: Library) -> None:
        self._catalog = catalog
        self._index = SearchIndex(Path(library.workspace.cache_folder, "search"))
        self._lock = threading.Lock()
        self._generation = -1
        self._listings: dict[str, Listing] = {}

    def search(self, text: str, limit: int = 10) -> list[Match]:
        """The best matches first."""
        with self._lock:
            self._follow()
            return [Match(self._listings[hit.key], hit.score) for hit in self._index.search(text, limit)]

    def select(self, task: str, limit: int = 3, threshold: float = DEFAULT_THRESHOLD) -> list[Match]:
        """Only the skills that fit the task: often none."""
        with self._lock:
            self._follow()
            hits = self._index.select(task, limit, threshold)
            return [Match(self._listings[hit.key], hit.score) for hit in hits]

    def _follow(self) -> None:
        if (generation := self._catalog.generation) != self._generation:
            self._listings = {listing.name: listing for listing in self._catalog.listings()}
            self._index.update({name: it.version for name, it in self._listings.items()}, self._load)
            self._generation = generation

    def _load(self, name: str) -> Indexed | None:
        listing = self._listings[name]
        try:
            return Indexed(name, listing.description, body_of(self._catalog.read(listing).content))
        except (SkillError, OSError):
            return None
