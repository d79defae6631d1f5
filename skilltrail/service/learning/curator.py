"""Proposes rolling back what does worse, and archiving what goes unused. It never decides."""

from datetime import UTC, datetime
from typing import NamedTuple

from skilltrail.domain.actors import Actor, is_agent
from skilltrail.domain.commands import Archive, Rollback
from skilltrail.domain.errors import ConflictError, InvalidInputError, SkillError
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.learning.curation import Outcomes, archive_reason, rollback_reason
from skilltrail.domain.results import Outcome
from skilltrail.logs import log
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.skills import SkillView
from skilltrail.projections.usage import Totals, UsageFilter
from skilltrail.service.channel_bases import with_channel_base
from skilltrail.service.library import Library

CURATOR = Actor("system:curator")


class Suggestion(NamedTuple):
    """A pending proposal, and the evidence for it."""

    outcome: Outcome
    reason: str

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        fields = ("id", "action", "scope", "name", "status")
        return {**{field: getattr(self.outcome, field) for field in fields}, "reason": self.reason}


def curate(library: Library, unused_days: float) -> list[Suggestion]:
    """Looks at every active skill with a history; for an agent, at those in its reach."""
    if not (isinstance(unused_days, int | float) and unused_days >= 0):
        raise InvalidInputError("The days that a skill may go unused are a number, 0 or more.")
    actor = library.actor
    view = library.views.skills
    # A rollback is from the latest revision, also where a channel serves another.
    skills = filter(None, (view.get(it.key) for it in library.active())) if actor.is_agent else view.all()
    totals: dict[tuple[str, str], list[Totals]] = {}
    for row in library.store.usage.totals():
        totals.setdefault((row.scope, row.name), []).append(row)
    records = (
        _SkillRecord(library, skill, totals.get(skill.key, []))
        for skill in skills
        if skill.status == "active" and not skill.key.is_source
    )
    batch = []
    for command in filter(None, (record.archive(unused_days) or record.rollback() for record in records)):
        try:
            batch.append(with_channel_base(library, command))
        except ConflictError as error:
            _warn_of(command, error)
    # As the curator, so that whoever runs this is still free to approve.
    proposer = library if actor.is_agent or actor.authenticated else library.acting_as(CURATOR)
    suggestions = []
    for command, result in zip(batch, proposer.execute(batch), strict=True):
        if isinstance(result, SkillError):
            _warn_of(command, result)
        elif result.status == "pending":
            suggestions.append(Suggestion(result, command.reason or ""))
    return suggestions


def _warn_of(command: Archive | Rollback, refusal: SkillError) -> None:
    log.warning("Could not propose to %s %s. %s", command.type, command.name, refusal)


class _SkillRecord:
    """How one skill has fared."""

    def __init__(self, library: Library, skill: SkillView, totals: list[Totals]) -> None:
        self._library = library
        self._skill = skill
        self._totals = totals
        self._history = library.trail.entries(Selection(name=skill.name, scope=skill.scope))
        self._landed = [entry for entry in self._history if entry.event in LANDING]

    def rollback(self) -> Rollback | None:
        skill = self._skill
        if self._origin().revision == skill.revision:
            return None
        before = self._outcomes(skill.revision - 1)
        reason = rollback_reason(before, self._outcomes(skill.revision))
        if reason and (rejection := self._rejection("rollback")):
            # What a person has weighed already is not put to them again: later uses must show it alone.
            reason = rollback_reason(before, self._outcomes_since(rejection.timestamp))
            reason = reason and f"{reason} Only uses since {rejection.id} was rejected are counted."
        if not reason:
            return None
        return Rollback(scope=skill.scope, name=skill.name, to=skill.revision - 1, reason=reason)

    def archive(self, unused_days: float) -> Archive | None:
        skill = self._skill
        last_used = max((row.last_used for row in self._totals), default="")
        reason = archive_reason(
            made_by_agent=is_agent(skill.scope) or is_agent(self._origin().actor),
            changed_at=datetime.fromisoformat(self._landed[-1].timestamp),
            last_used=datetime.fromisoformat(last_used) if last_used else None,
            now=datetime.now(UTC),
            unused_days=unused_days,
        )
        rejection = self._rejection("archive")
        if not reason or (rejection and rejection.timestamp > last_used):
            return None
        return Archive(scope=skill.scope, name=skill.name, reason=reason)

    def _origin(self) -> HistoryEntry:
        """Where this skill began. Earlier revisions belong to an archived one of the same name."""
        return next((entry for entry in reversed(self._landed) if entry.event == "created"), self._landed[0])

    def _rejection(self, action: str) -> HistoryEntry | None:
        """The latest since the skill last changed."""
        since = (entry for entry in reversed(self._history) if entry.position > self._skill.position)
        return next((entry for entry in since if (entry.event, entry.action) == ("rejected", action)), None)

    def _outcomes(self, revision: int) -> Outcomes:
        rows = [row for row in self._totals if row.revision == revision]
        return Outcomes(sum(row.successes for row in rows), sum(row.failures for row in rows))

    def _outcomes_since(self, time: str) -> Outcomes:
        wanted = ("skill:completed", *self._skill.key, self._skill.revision)
        verdicts = [
            event["outcome"] == "succeeded"
            for event in self._library.store.usage.stream(UsageFilter(self._skill.name, since=time))
            if tuple(map(event.get, ("type", "scope", "skill", "revision"))) == wanted
        ]
        return Outcomes(verdicts.count(True), verdicts.count(False))
