"""Which blobs may be erased."""

from __future__ import annotations

from collections.abc import Collection

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.views import Views
from skilltrail.service.ports import Ledger


def used_only_by(key: SkillKey, ledger: Ledger) -> set[str]:
    """A skill's trees and files, less those that anything else in the history names."""
    own: set[str] = set()
    other_trees: set[str] = set()
    texts: set[str] = set()
    for record in ledger.records():
        (own if record.key == key else other_trees).update(record.trees())
        texts.update(record.texts())
    erasable = Contents(ledger.blob).reachable(own) - texts
    for tree in other_trees:
        erasable -= Contents(ledger.blob).reachable([tree])
    return erasable


def check_not_in_use(digests: Collection[str], views: Views) -> None:
    """An active skill, a pending proposal and a setting in force must stay whole."""
    users = [
        *((f"the active skill '{s.name}'", s.tree) for s in views.changed_since(0) if s.status == "active"),
        *((f"the pending proposal {p.id}", p.tree) for p in views.pending()),
    ]
    for user, tree in users:
        if not Contents(views.blob).reachable([tree]).isdisjoint(digests):
            raise ConflictError(f"That content is part of {user}; change, archive or reject that first.")
    if views.setting("policy_set") in digests:
        raise ConflictError("That content is the policy in force; set another policy first.")
