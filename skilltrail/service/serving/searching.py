"""Finding the skills of a catalog that match a text, or fit a task."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import body_of
from skilltrail.projections.caches import search_folder
from skilltrail.projections.folders.sources import document_digest
from skilltrail.projections.search.index import DEFAULT_THRESHOLD, Hit, Indexed, SearchIndex
from skilltrail.service.library import Library
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing


class Match(NamedTuple):
    listing: Listing
    # Between 0 and 1, on the scale of `select`'s threshold.
    score: float

    def as_dict(self) -> dict[str, object]:
        skill = self.listing
        return {
            "name": skill.name,
            "description": skill.description,
            "path": skill.folder,
            "score": self.score,
        }


def index_approved(library: Library) -> None:
    """Does now what the next search would have to wait for."""
    Searcher(Catalog(library), library, include_withheld=True).search("")


class Searcher:
    """Follows its catalog, and indexes only what has changed there.

    `include_withheld` is for people: it also finds the skills that no model is offered.
    """

    def __init__(self, catalog: Catalog, library: Library, *, include_withheld: bool = False) -> None:
        self._catalog = catalog
        self._include_withheld = include_withheld
        self._index = SearchIndex(search_folder(library.workspace.cache_folder))
        self._lock = threading.Lock()
        self._generation = -1
        self._listings: Mapping[str, Listing] = {}

    def search(self, text: str, limit: int = 10) -> list[Match]:
        """The best matches first."""
        with self._lock:
            self._follow()
            return self._matches(self._index.search(text, limit))

    def select(self, task: str, limit: int = 3, threshold: float = DEFAULT_THRESHOLD) -> list[Match]:
        """Only the skills that fit the task: often none."""
        with self._lock:
            self._follow()
            return self._matches(self._index.select(task, limit, threshold))

    def _matches(self, hits: Iterable[Hit]) -> list[Match]:
        return [Match(self._listings[hit.key], hit.score) for hit in hits]

    def _follow(self) -> None:
        catalog = self._catalog
        if (generation := catalog.generation) == self._generation:
            return
        listings = (
            {it.name: it for it in catalog.listings()} if self._include_withheld else catalog.offer.skills
        )
        digests = {name: listing.digest for name, listing in listings.items()}
        drifted: dict[str, str] = {}

        def load(name: str) -> Indexed | None:
            listing = listings[name]
            try:
                content = catalog.read(listing).content
                # The index is shared, so text edited since the scan must not go under its old digest.
                if (
                    not listing.approved
                    and name not in drifted
                    and document_digest(content) != listing.digest
                ):
                    drifted[name] = f"{listing.digest}+{document_digest(content)}"
                    return None
                return Indexed(name, listing.description, body_of(content))
            except SkillError:
                return None

        self._index.update(digests, load)
        if drifted:
            self._index.update(digests | drifted, load)
        self._listings, self._generation = listings, generation
