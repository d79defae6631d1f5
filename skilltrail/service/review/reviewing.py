"""What a reviewer should not miss in a proposal."""

from __future__ import annotations

from typing import NamedTuple

from skilltrail.domain.findings import Finding, findings
from skilltrail.domain.tree import Files, digest_of, find_document
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview
from skilltrail.service.review.likeness import Likeness, are_alike
from skilltrail.service.review.namesakes import Namesakes

_REMEMBERED = 2_000


class _Inspection(NamedTuple):
    findings: list[Finding]
    # Whether SKILL.md is new or rewritten. A small edit of an old duplicate is no news.
    is_new_text: bool
    duplicate_of: str | None


class Screener:
    """Works out a proposal's findings when it is first looked at, and remembers them."""

    def __init__(self, library: Library) -> None:
        self.likeness = Likeness(library)
        self._namesakes = Namesakes(library)
        self._inspections: dict[tuple[str, str | None, str], _Inspection] = {}

    def findings(self, preview: Preview) -> list[Finding]:
        proposal, before, after = preview.proposal, _document(preview.before), _document(preview.after)
        key = proposal.id, preview.seen, digest_of(before)
        known = self._inspections.get(key)
        is_new_text = known.is_new_text if known else _is_new_text(before, after)
        # Other skills come and go, so these findings are checked every time.
        duplicate_of = self.likeness.duplicated(proposal.name, after) if is_new_text else None
        clashes = [Finding(*clash) for clash in self._namesakes.clashes(proposal)]
        if known and known.duplicate_of == duplicate_of:
            return clashes + known.findings
        found = findings(
            preview.before, preview.after, permanent=proposal.permanent, duplicate_of=duplicate_of
        )
        if len(self._inspections) >= _REMEMBERED:
            self._inspections.clear()
        self._inspections[key] = _Inspection(found, is_new_text, duplicate_of)
        return clashes + found


def diff_report(preview: Preview, library: Library) -> dict[str, object]:
    """A proposal with its diff and findings, ready for JSON."""
    return {"success": True, **preview.as_dict(Screener(library).findings(preview))}


def _is_new_text(before: bytes, after: bytes) -> bool:
    return after not in (b"", before) and not (before and are_alike(before, after))


def _document(files: Files) -> bytes:
    path = find_document(files)
    return files[path].content if path else b""
