"""Whether a rollback has taken a revision back. Pins and the gate both ask here."""

from contextlib import suppress

from skilltrail.domain.channels import Pointer, is_taken_back
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import TAKING_EFFECT
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry, Selection


def is_rolled_back(audit: AuditTrail, key: SkillKey, revision: HistoryEntry) -> bool:
    """Whether a rollback undid a revision of this skill, and its files have not passed the gate since."""
    later = Selection(key.name, key.scope, after=revision.position, lineage=audit.lineage(key))
    if not (first := audit.entries(later._replace(event="rolled_back"), limit=1)):
        return False
    number, tree, is_out = revision.revision or 0, str(revision.digest), False
    for entry in audit.stream(later._replace(after=first[0].position - 1)):
        if entry.imported or entry.event not in TAKING_EFFECT:
            continue
        if is_out and entry.digest == tree:
            number, is_out = entry.revision or number, False
        elif entry.event == "rolled_back":
            is_out |= is_taken_back(number, tree, Pointer(entry.detail("to"), str(entry.digest)))
    return is_out


def is_unapproved_target(audit: AuditTrail, key: SkillKey, to: int | None) -> bool:
    """Whether a rollback to this revision leads to an imported commit, or to what was rolled back."""
    with suppress(NotFoundError):
        return is_rolled_back(audit, key, audit.revision_entry(key, to or 0))
    return True
