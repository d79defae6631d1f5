"""The findings of a list of proposals, kept in the cache so that the list stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from skilltrail.domain.errors import AlreadyDecidedError
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal

# The fields of each finding. Reading them back as `Finding` would load the rules that the cache spares.
Found = list[dict[str, Any]]


def cached_findings(proposals: Sequence[PendingProposal], library: Library) -> list[Found]:
    """For each proposal. A near duplicate is left out: finding one takes the search index."""
    file = Path(library.workspace.cache_folder, "pending-findings.json")
    known: dict[str, Found] = {}
    with suppress(OSError, ValueError, TypeError):
        known = dict(orjson.loads(file.read_bytes()))
    keys = [f"{proposal.id} {proposal.digest}" for proposal in proposals]
    found = {
        key: known[key] if key in known else _findings(proposal, library)
        for key, proposal in zip(keys, proposals, strict=True)
    }
    if found.keys() - known.keys():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(orjson.dumps(found))
    return [found[key] for key in keys]


def _findings(proposal: PendingProposal, library: Library) -> Found:
    from skilltrail.domain.findings import findings

    try:
        preview = library.preview(proposal.id)
    except AlreadyDecidedError:
        return []
    return [it._asdict() for it in findings(preview.before, preview.after, permanent=proposal.permanent)]
