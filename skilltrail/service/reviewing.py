"""What a reviewer should not miss in a proposal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skilltrail.domain.text.diff import unified
from skilltrail.domain.text.document import decode
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview

if TYPE_CHECKING:
    from skilltrail.domain.findings import Finding


def findings_of(preview: Preview, library: Library) -> list[Finding]:
    from skilltrail.domain.findings import findings

    return findings(preview.before, preview.after, permanent=preview.proposal.permanent)


def diff_report(preview: Preview, library: Library) -> dict[str, object]:
    """A proposal with its diff and findings, ready for JSON."""
    return {
        "success": True,
        **preview.proposal.as_dict(),
        "diff": unified(preview.before, preview.after),
        "conflicts": {path: decode(file.content, "replace") for path, file in preview.conflicts.items()},
        "findings": [finding._asdict() for finding in findings_of(preview, library)],
    }
