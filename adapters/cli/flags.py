"""The kinds of findings in a list of proposals, kept in the cache so that the list stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from skilltrail.domain.errors import AlreadyDecidedError
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal


def flags_of(proposals: Sequence[PendingProposal], library: Library) -> list[str]:
    """For each proposal, as text. A near duplicate is left out: finding one takes the search index."""
    file = Path(library.workspace.cache_folder, "findings.json")
    known: dict[str, str] = {}
    with suppress(OSError, ValueError, TypeError):
        known = dict(orjson.loads(file.read_bytes()))
    keys = [f"{proposal.id} {proposal.digest}" for proposal in proposals]
    flags = {
        key: known[key] if key in known else _kinds(proposal, library)
        for key, proposal in zip(keys, proposals, strict=True)
    }
    if flags.keys() - known.keys():
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(orjson.dumps(flags))
    return [flags[key] for key in keys]


def _kinds(proposal: PendingProposal, library: Library) -> str:
    from skilltrail.domain.findings import findings

    try:
        preview = library.preview(proposal.id)
    except AlreadyDecidedError:
        return ""
    found = findings(preview.before, preview.after, permanent=proposal.permanent)
    return ",".join(dict.fromkeys(finding.kind for finding in found))
