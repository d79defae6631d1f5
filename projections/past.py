"""The views and the usage totals as they stood earlier."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from skilltrail.domain.contents import ERASED, Contents
from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.landing import Status
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail, Selection
from skilltrail.projections.database import Database
from skilltrail.projections.describing import describe
from skilltrail.projections.usage import Totals, UsageFilter, UsageLog, totals_of
from skilltrail.projections.views import Brief, PendingView, SkillView, Views

_READ_ONLY = "The past is read-only; use the manager that `at` was called on."
_STATUS_AFTER: dict[str, Status] = {"archived": "archived", "deleted": "deleted"}


class PastViews(Views):
    """A skill that has not changed since is taken as it is stored, and any other from the audit view.

    `trail` ends at `position`.
    """

    def __init__(self, live: Views, trail: AuditTrail, position: int) -> None:
        super().__init__(live.database)
        self._live = live
        self._trail = trail
        self._position = position

    def position(self) -> int:
        return self._position

    def pending(self, name: str | None = None) -> list[PendingView]:
        return [proposal for proposal in self._pending if name in (None, proposal.name)]

    def proposal(self, proposal_id: str) -> PendingView | None:
        return next((proposal for proposal in self._pending if proposal.id == proposal_id), None)

    def skill(self, key: SkillKey) -> SkillView | None:
        return self._then(self._live.skill(key))

    def named(self, name: str) -> list[SkillView]:
        skills = filter(None, map(self._then, self._live.named(name)))
        return sorted(skills, key=lambda skill: -skill.position)

    def active(self, scope: str) -> list[SkillView]:
        return [skill for skill in self._all if (skill.scope, skill.status) == (scope, "active")]

    def briefs(self, scope: str) -> list[Brief]:
        return [skill.brief for skill in self.active(scope)]

    def archived(self) -> list[SkillView]:
        return sorted((skill for skill in self._all if skill.status == "archived"), key=lambda s: s.name)

    def changed_since(self, position: int) -> list[SkillView]:
        return [skill for skill in self._all if skill.position > position]

    @cached_property
    def _all(self) -> list[SkillView]:
        skills = filter(None, map(self._then, self._live.changed_since(0)))
        return sorted(skills, key=lambda skill: skill.position)

    @cached_property
    def _pending(self) -> list[PendingView]:
        from skilltrail.domain.records import read_record
        from skilltrail.projections.replay import Fold

        fold, query = Fold(), "SELECT CAST(state AS BLOB) FROM events WHERE rowid = ?"
        for proposal in self._trail.open_proposals():
            entries = self._trail.entries(Selection(id=proposal))
            list(fold.rows(read_record(self.database.value(query, (entry.position,))) for entry in entries))
        return fold.pending()

    def _then(self, now: SkillView | None) -> SkillView | None:
        if now is None or now.position <= self._position:
            return now
        if (entry := self._trail.landed(now.key)) is None:
            return None
        status, tree = _STATUS_AFTER.get(entry.event, "active"), str(entry.digest)
        document, description, traits = "", "", ""
        if status == "active":
            document, description, traits = describe(now.name, tree, Contents(self.blob))
            description = description if document else ERASED
        revision = entry.revision or 0
        return SkillView(
            *now.key, status, revision, tree, document, description, traits, entry.position, None, None
        )


class PastUsage(UsageLog):
    """The totals less what came later, as far as that is not pruned. It records nothing."""

    def __init__(self, live: UsageLog, time: str) -> None:
        self._live = live
        self._time = time

    def append(self, event: Mapping[str, Any]) -> int:
        if totals_of(event) is None:
            raise NotAllowedError(_READ_ONLY)
        return 0

    def find(self, wanted: UsageFilter, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        until = self._time if wanted.until is None else min(wanted.until, self._time)
        return self._live.find(wanted._replace(until=until), after, limit)

    def position(self) -> int:
        return self._live.position()

    def hash_key(self) -> bytes:
        return self._live.hash_key()

    def totals(self, key: SkillKey | None = None) -> list[Totals]:
        totals = {
            total[:3]: total._replace(last_used="") if total.last_used > self._time else total
            for total in self._live.totals(key)
        }
        for event in self._live.stream(UsageFilter(f'"skill":"{key.name}"' if key else "")):
            if (added := totals_of(event)) and (total := totals.get(added[:3])):
                totals[added[:3]] = (
                    _less(total, added)
                    if event["timestamp"] > self._time
                    else total._replace(last_used=max(total.last_used, added.last_used))
                )
        return [total for total in totals.values() if total.uses or total.successes or total.failures]

    def uses_by_name(self) -> dict[str, int]:
        later = self._live.stream(UsageFilter('"skill:invoked"', since=self._time))
        since = Counter(
            e["skill"] for e in later if e["type"] == "skill:invoked" and e["timestamp"] > self._time
        )
        return Counter(self._live.uses_by_name()) - since

    @property
    def database(self) -> Database:
        raise NotAllowedError(_READ_ONLY)


def _less(total: Totals, part: Totals) -> Totals:
    return total._replace(
        uses=total.uses - part.uses,
        successes=total.successes - part.successes,
        failures=total.failures - part.failures,
        duration_ms=total.duration_ms - part.duration_ms,
    )
