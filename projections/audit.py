"""The audit trail: every event of the history, and the questions that are asked of it."""

from __future__ import annotations

from skilltrail.domain.actors import DISK
from skilltrail.domain.event_types import CLOSING, OFFERING, TAKING_EFFECT
from skilltrail.domain.review import CheckResult
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.revisions import RevisionLog

# With these, people turn a change down or take it back.
_SETBACKS = ("rejected", "changes_requested", "rolled_back", "demoted")
_TOKEN_EVENTS = ("token_created", "token_revoked")
_TOKEN_ID = "json_extract(CAST(details AS TEXT), '$.token_id')"


class AuditTrail(RevisionLog):
    """The view that has a row for each event. To those about revisions, it adds questions about reviews."""

    INDEXES = RevisionLog.INDEXES | {
        "audit_by_setback": f"audit (name) WHERE event IN {_SETBACKS!r}",
        "audit_by_token": f"audit ({_TOKEN_ID}) WHERE event IN {_TOKEN_EVENTS!r}",
        "audit_by_checked_tree": "audit (tree) WHERE event = 'checked'",
    }

    def open_offers(self) -> list[int]:
        """The positions of the events that gave content to the proposals that nothing has closed."""
        query = f"""SELECT position FROM audit AS offer WHERE event IN {OFFERING!r}
            AND position <= ?1 AND id IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM audit INDEXED BY audit_by_id WHERE id = offer.id AND position <= ?1
                AND event IN {CLOSING!r})
            ORDER BY position"""
        return [position for (position,) in self._database.rows(query, (self._through,))]

    def verdict(self, proposal_id: str) -> HistoryEntry | None:
        """The entry that closed a proposal or, if it landed, the approval that made it land."""
        entries = self.entries(Selection(id=proposal_id), newest_first=True)
        if entries and entries[0].event in CLOSING:
            return next(entry for entry in entries if entry.event not in TAKING_EFFECT)
        return None

    def has_authenticated_approvers(self, entry: HistoryEntry) -> bool:
        """Whether the change was approved, and a server checked the token of each approver."""
        query = """SELECT actor, authenticated FROM audit INDEXED BY audit_by_id
            WHERE id = ? AND event = 'approved' AND tree = ?"""
        vouched = {
            actor for actor, checked in self._database.rows(query, (entry.id, entry.digest)) if checked
        }
        return bool(entry.approved_by) and vouched.issuperset(entry.approved_by)

    def checks(self, key: SkillKey, tree: str) -> list[CheckResult]:
        """The results of the checks that ran on these files, for whichever proposal, oldest first."""
        query = """SELECT * FROM audit INDEXED BY audit_by_checked_tree WHERE event = 'checked'
            AND tree = ? AND scope = ? AND name = ? AND position <= ? ORDER BY position"""
        rows = self._database.rows(query, (tree, *key, self._through))
        return [
            CheckResult(
                check=entry.detail("check"),
                verdict=entry.detail("verdict"),
                actor=entry.actor,
                timestamp=entry.timestamp,
                summary=entry.reason,
                report=entry.detail("report"),
                position=entry.position,
            )
            for entry in (self._entries(rows) if rows else ())
        ]

    def setbacks(self, key: SkillKey, limit: int) -> list[HistoryEntry]:
        """The skill's last rejections, requests for changes, rollbacks and demotions, the latest first.

        A rejection in another tool's log is none of them, since the history lacks what was rejected.
        """
        query = f"""SELECT * FROM audit INDEXED BY audit_by_setback WHERE scope = ? AND name = ?
            AND position <= ? AND event IN {_SETBACKS!r} AND (event != 'rejected' OR id IS NOT NULL)
            ORDER BY position DESC LIMIT ?"""
        rows = self._database.rows(query, (*key, self._through, limit))
        return self._entries(rows) if rows else []

    def proposals_by(
        self,
        author: str,
        events: tuple[str, ...],
        *,
        after: int = 0,
        name: str | None = None,
        limit: int = -1,
    ) -> list[str]:
        """The ids of the author's proposals that had such an event after a position, the latest first."""
        query = f"""SELECT DISTINCT id FROM audit AS later NOT INDEXED
            WHERE position > max(?2, (SELECT min(position) FROM audit WHERE actor IN (?1, '{DISK}')))
            AND position <= ?3 AND event IN {events!r} AND (?4 IS NULL OR name = ?4) AND ?1 = (
                SELECT coalesce(json_extract(CAST(details AS TEXT), '$.seen_by'), actor)
                FROM audit INDEXED BY audit_by_id WHERE id = later.id ORDER BY position LIMIT 1)
            ORDER BY position DESC LIMIT ?5"""
        return [found for (found,) in self._database.rows(query, (author, after, self._through, name, limit))]

    def token_events(self, token_id: str) -> list[HistoryEntry]:
        """The entries that created and revoked a token, as far as the history has them."""
        query = f"""SELECT * FROM audit INDEXED BY audit_by_token WHERE event IN {_TOKEN_EVENTS!r}
            AND {_TOKEN_ID} = ? AND position <= ? ORDER BY position"""
        return self._entries(self._database.rows(query, (token_id, self._through)))

    def knows_id(self, proposal_id: str) -> bool:
        """Whether any proposal has had this id."""
        return bool(self._database.value("SELECT 1 FROM audit WHERE id = ? LIMIT 1", (proposal_id,)))
