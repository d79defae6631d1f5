"""What a reviewer should not miss in a proposal, including the skills that it nearly duplicates."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.findings import Finding, findings, is_near_duplicate
from skilltrail.domain.text.document import decode, read_document
from skilltrail.domain.tree import Files, digest_of, find_document
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview
from skilltrail.service.review.queue_findings import NameClashes, standing_findings
from skilltrail.service.review.suspended_text import SuspendedTexts
from skilltrail.service.review.triggers import TriggerAnalyzer
from skilltrail.service.serving.catalog import Catalog

# How many of the best matches are read in full, to see whether one is a near duplicate.
_NEIGHBOURS = 3
# Up to this many changes, reading the changed skills is quicker than searching again.
_FEW_CHANGES = 12
_REMEMBERED = 2_000


class _Duplicates(NamedTuple):
    """A text's near duplicates, as the library stood at a position."""

    position: int
    skills: list[SkillView]


class SimilarSkills:
    """Finds the approved skills that are like a text. It opens the search index when it first needs it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._duplicates: dict[str, _Duplicates] = {}

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self._library)

    def search(self, text: str, limit: int) -> list[SkillView]:
        """The approved skills in reach that match, best first."""
        self.catalog.catch_up()
        matches = self.catalog.search(text, limit, withheld=True)
        keys = (match.listing.key for match in matches if match.listing.approved)
        return list(filter(None, map(self._library.served.get, keys)))

    def duplicated(self, name: str, document: bytes) -> str | None:
        """The name of another skill in reach that a SKILL.md nearly duplicates."""
        views, digest = self._library.views, digest_of(document)
        position, known = views.position(), self._duplicates.get(digest)
        changed = views.skills.changed_since(known.position) if known else []
        if known and len(changed) <= _FEW_CHANGES:
            moved, scopes = {skill.key for skill in changed}, self._library.scopes()
            duplicates = [skill for skill in known.skills if skill.key not in moved]
            suspects = [skill for skill in changed if skill.status == "active" and skill.scope in scopes]
        else:
            duplicates, suspects = [], self._neighbours(name, document)
        duplicates += [skill for skill in suspects if self._is_duplicate(skill, document)]
        if len(self._duplicates) >= _REMEMBERED:
            self._duplicates.clear()
        self._duplicates[digest] = _Duplicates(position, duplicates)
        return next((skill.name for skill in duplicates if skill.name != name), None)

    def _neighbours(self, name: str, content: bytes) -> list[SkillView]:
        with suppress(SkillError):
            document = read_document(content, name)
            # Asked apart, since a copy often has a new description.
            texts = (document.description[:300], document.body[:600])
            return list(dict.fromkeys(skill for text in texts for skill in self.search(text, _NEIGHBOURS)))
        return []

    def _is_duplicate(self, skill: SkillView, document: bytes) -> bool:
        content = self._library.contents().find(skill.document)
        return content is not None and _are_alike(content, document)


def _are_alike(one: bytes, other: bytes) -> bool:
    return is_near_duplicate(decode(one, "replace"), decode(other, "replace"))


class _Inspection(NamedTuple):
    findings: list[Finding]
    # Whether SKILL.md is new or rewritten. A small edit of an old duplicate is no news.
    is_new_text: bool
    duplicate_of: str | None


class ProposalAnalyzer:
    """Works out a proposal's findings when it is first looked at, and remembers them."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self.similar = SimilarSkills(library)
        self._names = NameClashes(library)
        self._suspended = SuspendedTexts(library.store.views)
        self._triggers = TriggerAnalyzer(library, lambda: self.similar.catalog)
        self._inspections: dict[tuple[str, str | None, str], _Inspection] = {}

    def findings(self, preview: Preview) -> list[Finding]:
        """Repeats, and clashes of names and of triggers, first. Then what the change itself adds."""
        proposal, before, after = preview.proposal, _document(preview.before), _document(preview.after)
        key = proposal.id, preview.seen, digest_of(before)
        known = self._inspections.get(key)
        is_new_text = known.is_new_text if known else _is_new_text(before, after)
        # Other skills come and go, so these findings are checked every time.
        duplicate_of = self.similar.duplicated(proposal.name, after) if is_new_text else None
        listed = standing_findings(self._library, proposal, self._names, self._suspended)
        clashes = [Finding(*it) for it in listed] + self._triggers.findings(preview)
        if known and known.duplicate_of == duplicate_of:
            return clashes + known.findings
        found = findings(
            preview.before, preview.after, permanent=proposal.permanent, duplicate_of=duplicate_of
        )
        if len(self._inspections) >= _REMEMBERED:
            self._inspections.clear()
        self._inspections[key] = _Inspection(found, is_new_text, duplicate_of)
        return clashes + found


def _is_new_text(before: bytes, after: bytes) -> bool:
    return after not in (b"", before) and not (before and _are_alike(before, after))


def _document(files: Files) -> bytes:
    path = find_document(files)
    return files[path].content if path else b""
