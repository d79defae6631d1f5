"""Which channels a rollback moves, for the gate and for its reviewer alike."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from skilltrail.domain.channels import Pointer, Pointers, Retreat, retreats
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.domain.events import Change
    from skilltrail.service.previews import PendingProposal


def channels_moved_by(
    change: Change | PendingProposal, key: SkillKey, pointers: Pointers, views: Views
) -> tuple[Retreat, ...]:
    """Where a rollback leaves each channel that it moves. Empty for any other change."""

    def tree_of(number: int) -> str | None:
        with suppress(NotFoundError):
            tree = views.audit.revision(key, number).tree
            return tree if all(map(views.has_blob, views.contents().reachable([tree]))) else None
        return None

    if change.action != "rollback" or not change.to:
        return ()
    return tuple(retreats(pointers, Pointer(change.to, change.tree), tree_of))
