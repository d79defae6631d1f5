"""The findings of a list of proposals, kept in the cache so that the list stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, preview_of
from skilltrail.service.review.namesakes import Namesakes

# The fields of each finding. Reading them back as `Finding` would load the rules that the cache spares.
Found = list[dict[str, Any]]
# Raise this when the rules for findings change.
_VERSION = 2


def cached_findings(proposals: Sequence[PendingProposal], library: Library) -> list[Found]:
    """For each proposal. A near duplicate is left out: finding one takes the search index."""
    file = Path(library.workspace.cache_folder, f"pending-findings.{_VERSION}.json")
    known: dict[str, Found] = {}
    with suppress(OSError, ValueError, TypeError):
        known = dict(orjson.loads(file.read_bytes()))
    # A stale proposal has no digest, and can still be edited.
    trees = {view.id: view.tree for view in library.store.views.proposals.all()}
    keys = [f"{proposal.id} {trees.get(proposal.id)} {proposal.digest}" for proposal in proposals]
    found = {
        key: known[key] if key in known else _findings(proposal, library)
        for key, proposal in zip(keys, proposals, strict=True)
    }
    if found.keys() - known.keys():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(orjson.dumps(found))
    namesakes = Namesakes(library)
    return [
        [clash._asdict() for clash in namesakes.clashes(proposal)] + found[key]
        for key, proposal in zip(keys, proposals, strict=True)
    ]


def _findings(proposal: PendingProposal, library: Library) -> Found:
    from skilltrail.domain.findings import findings

    views = library.store.views
    with views.database.read():
        if (view := views.proposals.get(proposal.id)) is None:
            return []  # It was decided meanwhile.
        change = preview_of(view, views)
    return [it._asdict() for it in findings(change.before, change.after, permanent=proposal.permanent)]
