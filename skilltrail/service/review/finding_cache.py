"""The findings of a list of proposals, kept in the cache so that the list stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, preview_of
from skilltrail.service.review.namesakes import ListedFinding, Namesakes

# Raise this when the rules for findings change.
_VERSION = 3


def cached_findings(library: Library, proposals: Sequence[PendingProposal]) -> list[list[ListedFinding]]:
    """Each proposal's findings. A near duplicate is left out: finding one takes the search index."""
    file = Path(library.workspace.cache_folder, f"pending-findings.{_VERSION}.json")
    known: dict[str, list[ListedFinding]] = {}
    with suppress(OSError, ValueError, TypeError):
        known = {
            key: [*map(ListedFinding._make, rows)]
            for key, rows in dict(orjson.loads(file.read_bytes())).items()
        }
    # A stale proposal has no digest, and can still be edited.
    keys = [f"{proposal.id} {proposal.tree} {proposal.digest}" for proposal in proposals]
    found = {
        key: known[key] if key in known else _findings(proposal, library)
        for key, proposal in zip(keys, proposals, strict=True)
    }
    if found.keys() - known.keys():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(orjson.dumps(found, default=tuple))
    namesakes = Namesakes(library)
    return [namesakes.clashes(proposal) + found[key] for key, proposal in zip(keys, proposals, strict=True)]


def _findings(proposal: PendingProposal, library: Library) -> list[ListedFinding]:
    from skilltrail.domain.findings import findings  # Only a proposal that is new to the cache pays for this.

    views = library.store.views
    with views.database.read():
        if (view := views.proposals.get(proposal.id)) is None:
            return []  # It was decided meanwhile.
        change = preview_of(view, views)
    return [ListedFinding(*it) for it in findings(change.before, change.after, permanent=proposal.permanent)]
