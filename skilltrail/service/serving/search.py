"""Finding the skills of a catalog that match a text, or fit a task."""

import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.projections.caches import search_folder
from skilltrail.projections.folders.sources import document_digest
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.inputs import eval_prompts, is_revision, revision_version, texts_of_skill
from skilltrail.projections.search.segment import encode
from skilltrail.projections.search.weights import Indexed
from skilltrail.service.library import Library
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.snapshot import CatalogSnapshot


class Match(NamedTuple):
    """A skill, and how well it fits: between 0 and 1."""

    listing: Listing
    score: float

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        skill, score = self
        return {"name": skill.name, "description": skill.description, "path": skill.folder, "score": score}


def read_listing(catalog: CatalogSnapshot, listing: Listing, document: bytes) -> Indexed:
    """What is searched of a skill. Evals are read from the history alone, so they are approved ones."""
    prompts = eval_prompts(listing.name, listing.tree, catalog.library.contents())
    return texts_of_skill(listing.name, listing.description, document, prompts)


class Searcher:
    """A search index that follows a catalog, and indexes only what has changed there.

    `include_withheld` is for people: it also finds the skills that no model is offered. An index of
    just a `part` of each skill needs a `folder` of its own.
    """

    def __init__(
        self,
        catalog: CatalogSnapshot,
        library: Library,
        *,
        include_withheld: bool = False,
        part: Callable[[Indexed], Indexed] = lambda skill: skill,
        folder: Path | None = None,
    ) -> None:
        self._catalog = catalog
        self._include_withheld = include_withheld
        self._part = part
        self._index = (
            SearchIndex(folder)
            if folder
            else SearchIndex(search_folder(library.workspace.cache_folder), library.store.search_segments)
        )
        self._lock = threading.Lock()
        self._generation = -1
        self._listings: Mapping[str, Listing] = {}

    def search(self, text: str, limit: int = 10, threshold: float = 0) -> list[Match]:
        """The best matches that score `threshold` or more."""
        with self._lock:
            self._follow()
            return [
                Match(self._listings[it.key], it.score) for it in self._index.select(text, limit, threshold)
            ]

    def approved_segments(self) -> Iterator[bytes]:
        """The index's segments that were made of approved revisions alone, for another machine's."""
        with self._lock:
            self._follow()
            segments = self._index.corpus.segments.values()
        return (encode(it) for it in segments if all(is_revision(version) for _, version in it.entries))

    def _follow(self) -> None:
        catalog = self._catalog
        if (generation := catalog.generation) == self._generation:
            return
        listings = (
            {it.name: it for it in catalog.listings()} if self._include_withheld else catalog.offer.skills
        )
        versions = {
            name: revision_version(it.version) if it.scope else it.digest for name, it in listings.items()
        }
        drifted: dict[str, str] = {}

        def load(name: str) -> Indexed | None:
            listing = listings[name]
            try:
                content = catalog.read(listing).content
                # The index is shared, so text edited since the scan must not go under its old digest.
                if not (listing.approved or name in drifted) and document_digest(content) != listing.digest:
                    drifted[name] = f"{listing.digest}+{document_digest(content)}"
                    return None
                return self._part(read_listing(catalog, listing, content))
            except SkillError:
                return None

        self._index.update(versions, load)
        if drifted:
            self._index.update(versions | drifted, load)
        self._listings, self._generation = listings, generation
