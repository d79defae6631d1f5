"""Which pending proposals came from a source."""

import os
from collections.abc import Iterable
from functools import cache

from skilltrail.adapters.sources.git_address import parse_git_address
from skilltrail.adapters.sources.tracked_sources import includes
from skilltrail.domain.tree import is_document
from skilltrail.service.delivery.source_tracker import Tracker
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal


def from_source(
    library: Library, proposals: Iterable[PendingProposal], source: PathLike
) -> list[PendingProposal]:
    """Those from the source or a folder in it, however it is spelt. Nothing is fetched."""
    wanted, views, text = _address_of(source), library.store.views, cache(library.contents().text)
    tracker_of = cache(lambda scope: Tracker(library, scope))

    def is_from(proposal: PendingProposal) -> bool:
        view = views.proposals.get(proposal.id)
        address = view and text(view.source)
        return bool(address and includes(wanted, tracker_of(proposal.scope).resolved(address)))

    return list(filter(is_from, proposals)) if os.fspath(source) else []


def _address_of(source: PathLike) -> str:
    path = absolute(source)
    if os.path.isfile(path) and is_document(os.path.basename(path)):
        return os.path.dirname(path)
    in_git = isinstance(source, str) and not os.path.exists(path) and parse_git_address(source)
    return in_git.address if in_git else path
