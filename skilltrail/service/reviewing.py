"""What a reviewer should not miss in a proposal."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.text.diff import unified
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import Files, digest_of, find_document
from skilltrail.service.catalog import Catalog
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview

if TYPE_CHECKING:
    from skilltrail.domain.findings import Finding
    from skilltrail.projections.views import SkillView
    from skilltrail.service.searching import Searcher

# How many of the best matches are read in full, to see whether one is a near duplicate.
_NEIGHBOURS = 3
_REMEMBERED = 2_000


class _Subject(NamedTuple):
    """A proposal as it stands. Its findings hold until one of these changes."""

    id: str
    seen: str | None
    before: str
    duplicate_of: str | None


class Inspector:
    """Works out a proposal's findings when it is first looked at, and remembers them."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._search: tuple[Catalog, Searcher] | None = None
        self._findings: dict[_Subject, list[Finding]] = {}
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._neighbours = lru_cache(_REMEMBERED)(self._find_neighbours)

    def findings(self, preview: Preview) -> list[Finding]:
        from skilltrail.domain.findings import findings

        proposal, before = preview.proposal, _document(preview.before)
        duplicate_of = self._duplicated(proposal.name, before, _document(preview.after))
        subject = _Subject(proposal.id, preview.seen, digest_of(before), duplicate_of)
        if (found := self._findings.get(subject)) is None:
            found = findings(
                preview.before, preview.after, permanent=proposal.permanent, duplicate_of=duplicate_of
            )
            if len(self._findings) >= _REMEMBERED:
                self._findings.clear()
            self._findings[subject] = found
        return found

    def search(self, text: str, limit: int) -> list[SkillView]:
        """The approved skills in reach that match a text, best first."""
        from skilltrail.service.searching import Searcher

        with self._lock:
            if self._search is None:
                catalog = Catalog(self._library)
                self._search = catalog, Searcher(catalog, self._library, include_withheld=True)
        catalog, searcher = self._search
        catalog.catch_up()
        return [skill for match in searcher.search(text, limit) if (skill := match.listing.approved)]

    def _duplicated(self, name: str, before: bytes, after: bytes) -> str | None:
        """The skill that a new or rewritten SKILL.md nearly duplicates."""
        if not after or before == after or (before and self._are_alike(before, after)):
            return None
        contents = self._library.contents()
        for skill in self._neighbours(name, after, self._library.views.position()):
            with suppress(SkillError):
                if skill.name != name and self._are_alike(contents.read(skill.document), after):
                    return skill.name
        return None

    def _find_neighbours(self, name: str, content: bytes, _position: int) -> list[SkillView]:
        try:
            document = read_document(content, name)
        except InvalidInputError:
            return []
        # Asked apart, since a copy often has a new description.
        texts = (document.description[:300], document.body[:600])
        return list(dict.fromkeys(skill for text in texts for skill in self.search(text, _NEIGHBOURS)))

    def _are_alike(self, one: bytes, other: bytes) -> bool:
        from skilltrail.domain.findings import is_near_duplicate

        pair = digest_of(one), digest_of(other)
        if (alike := self._verdicts.get(pair)) is None:
            if len(self._verdicts) >= _REMEMBERED * _NEIGHBOURS:
                self._verdicts.clear()
            alike = is_near_duplicate(decode(one, "replace"), decode(other, "replace"))
            self._verdicts[pair] = alike
        return alike


def findings_of(preview: Preview, library: Library) -> list[Finding]:
    return Inspector(library).findings(preview)


def diff_report(preview: Preview, library: Library) -> dict[str, object]:
    """A proposal with its diff and findings, ready for JSON."""
    return {
        "success": True,
        **preview.proposal.as_dict(),
        "diff": unified(preview.before, preview.after),
        "conflicts": {path: decode(file.content, "replace") for path, file in preview.conflicts.items()},
        "findings": [finding._asdict() for finding in findings_of(preview, library)],
    }


def _document(files: Files) -> bytes:
    path = find_document(files)
    return files[path].content if path else b""
