"""Finding the approved skills that are like a text."""

from __future__ import annotations

import threading
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.findings import is_near_duplicate
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import digest_of
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.searching import Searcher

# How many of the best matches are read in full, to see whether one is a near duplicate.
_NEIGHBOURS = 3
# Up to this many changes, reading the changed skills is quicker than searching again.
_FEW_CHANGES = 12
_REMEMBERED = 2_000


class _Twins(NamedTuple):
    """A text's near duplicates, as the library stood at a position."""

    position: int
    skills: list[SkillView]


class Likeness:
    """Follows the history. The search index is opened only when it is first needed."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._search: tuple[Catalog, Searcher] | None = None
        self._twins: dict[str, _Twins] = {}

    def search(self, text: str, limit: int) -> list[SkillView]:
        """The approved skills in reach that match, best first."""
        with self._lock:
            if self._search is None:
                catalog = Catalog(self._library)
                self._search = catalog, Searcher(catalog, self._library, include_withheld=True)
        catalog, searcher = self._search
        catalog.catch_up()
        views = self._library.store.views
        keys = (match.listing.key for match in searcher.search(text, limit) if match.listing.approved)
        return [skill for skill in map(views.skills.get, keys) if skill and skill.status == "active"]

    def duplicated(self, name: str, document: bytes) -> str | None:
        """The name of another skill in reach that a SKILL.md nearly duplicates."""
        views, digest = self._library.views, digest_of(document)
        position, known = views.position(), self._twins.get(digest)
        changed = views.skills.changed_since(known.position) if known else []
        if known and len(changed) <= _FEW_CHANGES:
            moved, scopes = {skill.key for skill in changed}, self._library.scopes()
            twins = [skill for skill in known.skills if skill.key not in moved]
            suspects = [skill for skill in changed if skill.status == "active" and skill.scope in scopes]
        else:
            twins, suspects = [], self._neighbours(name, document)
        twins += [skill for skill in suspects if self._is_twin(skill, document)]
        if len(self._twins) >= _REMEMBERED:
            self._twins.clear()
        self._twins[digest] = _Twins(position, twins)
        return next((skill.name for skill in twins if skill.name != name), None)

    def _neighbours(self, name: str, content: bytes) -> list[SkillView]:
        with suppress(SkillError):
            document = read_document(content, name)
            # Asked apart, since a copy often has a new description.
            texts = (document.description[:300], document.body[:600])
            return list(dict.fromkeys(skill for text in texts for skill in self.search(text, _NEIGHBOURS)))
        return []

    def _is_twin(self, skill: SkillView, document: bytes) -> bool:
        content = self._library.contents().find(skill.document)
        return content is not None and are_alike(content, document)


def are_alike(one: bytes, other: bytes) -> bool:
    return is_near_duplicate(decode(one, "replace"), decode(other, "replace"))
