"""The reading side of a manager: discovery, reload and instructions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.document import body_of
from skilltrail.service.catalog import Catalog, Listing
from skilltrail.service.discovery import PathLike
from skilltrail.service.repository import SkillService
from skilltrail.service.searching import Match, Searcher
from skilltrail.service.tracing import record_use


class ReadingManager:
    def __init__(self, repository: SkillService) -> None:
        self.repository = repository
        self.bus = repository.bus
        self.catalog = Catalog(repository)

    @property
    def skills(self) -> list[Listing]:
        return self.catalog.listings()

    @property
    def skill_names(self) -> list[str]:
        return [skill.name for skill in self.catalog.listings()]

    def get_skill(self, name: str) -> Listing | None:
        return self.catalog.get(name)

    def __len__(self) -> int:
        return len(self.catalog)

    def __contains__(self, name: str) -> bool:
        return self.catalog.get(name) is not None

    def __iter__(self) -> Iterator[Listing]:
        return iter(self.skills)

    def discover(self, skill_dirs: Iterable[PathLike] | None = None, include_defaults: bool = True) -> int:
        self.repository.discovery.include(skill_dirs or ())
        self.repository.discovery.use_defaults = include_defaults
        self.catalog.reload()
        return len(self)

    def reload(self) -> dict[str, list[str]]:
        return self.catalog.reload()._asdict()

    def get_instructions(self, name: str, *, run_id: str | None = None) -> str | None:
        """A skill's body. Handing it out is recorded and published as `skill:invoked`."""
        listing = self.catalog.get(name)
        if listing is None:
            return None
        try:
            body = body_of(self.catalog.read(listing).content)
        except NotFoundError:
            return None
        approved = listing.approved
        revision, digest = (approved.revision, approved.tree) if approved else (None, None)
        record_use(self.repository, listing.key, revision, digest, run_id=run_id)
        return body

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.catalog, self.repository)

    def search(self, text: str, limit: int = 10) -> list[dict[str, Any]]:
        return list(map(_hit, self._searcher.search(text, limit)))

    def select(self, task: str, limit: int = 3) -> list[dict[str, Any]]:
        return list(map(_hit, self._searcher.select(task, limit)))


def _hit(match: Match) -> dict[str, Any]:
    listing = match.listing
    return {
        "name": listing.name,
        "description": listing.description,
        "path": listing.folder,
        "score": match.score,
    }
