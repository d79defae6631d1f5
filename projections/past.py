"""The views and the usage totals as they stood earlier."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NoReturn

from skilltrail import domain
from skilltrail.domain.channels import pointers_after
from skilltrail.domain.contents import ERASED
from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.event_types import EVENT_TYPES, TAKING_EFFECT, Status
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.traits import decode_traits
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.database import Database
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.gaps import Gaps
from skilltrail.projections.proposals import Proposals, ProposalView, offered
from skilltrail.projections.settings import LatestSettings
from skilltrail.projections.skills import SkillsView, SkillView, Summary, encode_pointers
from skilltrail.projections.usage import Totals, UsageFilter, UsageLog, totals_of
from skilltrail.projections.use_index import UseCount, UseQuery
from skilltrail.projections.views import Views

READ_ONLY = "The past is read-only; make changes through what `at` was called on."


class PastViews(Views):
    """The views at an earlier position. The audit view answers, so nothing is replayed."""

    def __init__(self, live: Views, position: int) -> None:
        super().__init__(_ReadOnlyDatabase(live.database))
        self.audit = live.audit.as_of(position)
        self.skills = _PastSkills(self.database, live, self.audit)
        self.proposals = _PastProposals(self.database, self.audit)
        self.settings = _PastSettings(self.database, position)


class _ReadOnlyDatabase:
    """A database that refuses its write lock. Folders are written under it too, so the past writes none."""

    def __init__(self, database: Database) -> None:
        self.rows, self.value, self.read = database.rows, database.value, database.read

    def write(self, *_: object, **__: object) -> NoReturn:
        raise NotAllowedError(READ_ONLY)

    run = run_many = write


class _PastSkills(SkillsView):
    """The skills as they stood. One that has not changed since is taken as stored, any other from the audit.

    The tables hold the present, so every query of `SkillsView` must have its own answer here.
    """

    def __init__(self, database: Database, live: Views, audit: AuditTrail) -> None:
        super().__init__(database, live.blob)
        self._live, self._audit, self._position = live.skills, audit, audit.position()

    def get(self, key: SkillKey) -> SkillView | None:
        return self._then(self._live.get(key))

    def named(self, name: str) -> list[SkillView]:
        return sorted(
            filter(None, map(self._then, self._live.named(name))), key=lambda skill: -skill.position
        )

    def active(self, scope: str) -> list[SkillView]:
        return [skill for skill in self._all if (skill.scope, skill.status) == (scope, "active")]

    def in_channel(self, skill: SkillView, channel: str) -> SkillView | None:
        pointer = skill.pointers.get(channel)
        return pointer and self.at_pointer(skill, pointer)

    def summaries(self, scope: str, channel: str | None = None) -> list[Summary]:
        skills = (self.in_channel(it, channel) if channel else it for it in self.active(scope))
        return [skill.summary for skill in skills if skill]

    def trees(self, scope: str, channel: str | None = None) -> list[tuple[str, str]]:
        return [(name, tree) for name, _, _, _, tree, *_ in self.summaries(scope, channel)]

    def for_people_only(self, scope: str, channel: str | None = None) -> list[str]:
        return [
            name for name, _, traits, *_ in self.summaries(scope, channel) if decode_traits(traits).hidden
        ]

    def channels(self) -> list[str]:
        skills = filter(None, map(self.get, self._released))
        return sorted({name for skill in skills if skill.status == "active" for name in skill.pointers})

    def has_channel(self, channel: str) -> bool:
        return channel in self.channels()

    def shared_names(self) -> set[str]:
        return {name for name in self._live.shared_names() if len(self.named(name)) > 1}

    def scopes(self) -> list[str]:
        return sorted({skill.scope for skill in self._all})

    def count_active(self, scopes: Sequence[str]) -> int:
        return len({skill.name for scope in scopes for skill in self.active(scope)})

    def suspended(self) -> list[SkillView]:
        skills = filter(None, map(self.get, self._audit.keys_with("suspended")))
        return sorted((skill for skill in skills if skill.suspended), key=lambda it: it.name)

    def archived(self) -> list[SkillView]:
        return sorted((skill for skill in self._all if skill.status == "archived"), key=lambda it: it.name)

    def page(self, status: Status, containing: str, limit: int, offset: int = 0) -> list[SkillView]:
        skills = (it for it in self._all if it.status == status and containing in it.name)
        ordered = sorted(skills, key=lambda it: (it.name != containing, it.name, it.scope))
        return ordered[offset : offset + limit if limit >= 0 else None]

    def count(self, status: Status, containing: str = "") -> int:
        return len(self.page(status, containing, -1))

    def changed_since(self, position: int) -> list[SkillView]:
        return [skill for skill in self._all if skill.position > position]

    @cached_property
    def _all(self) -> list[SkillView]:
        return sorted(filter(None, map(self._then, self._live.all())), key=lambda skill: skill.position)

    def _then(self, now: SkillView | None) -> SkillView | None:
        if now is None or now.position <= self._position:
            return now
        if (entry := self._audit.landed(now.key)) is None:
            return None
        status = EVENT_TYPES[entry.event].status or "active"
        skill = SkillView(*now.key, status, entry.revision or 0, str(entry.digest), position=entry.position)
        if now.key in self._released:
            entries = self._audit.stream(Selection(name=now.name, scope=now.scope))
            skill = reduce(
                skill_after, (it for it in entries if it.event in TAKING_EFFECT), SkillView(*now.key)
            )
        return self.described(skill._replace(description=ERASED)) if status == "active" else skill

    @cached_property
    def _released(self) -> set[SkillKey]:
        """The skills that may have been suspended or in a channel, which their last change does not tell."""
        return set[SkillKey]().union(*map(self._audit.keys_with, ("suspended", "promoted", "moved")))


def skill_after(skill: SkillView, entry: HistoryEntry) -> SkillView:
    """A skill's status, revision, suspension and pointers after an entry that took effect."""
    fields = {**(entry.details or {}), "revision": entry.revision, "tree": entry.digest}
    pointers = pointers_after(skill.pointers, skill.status == "active", entry.event, fields)
    skill = skill._replace(channels=encode_pointers(pointers), position=entry.position)
    if (status := EVENT_TYPES[entry.event].status) is None:
        return skill
    stays_suspended = skill.suspended and status == "active" and entry.event != "resumed"
    return skill._replace(
        status=status,
        revision=entry.revision or 0,
        tree=str(entry.digest),
        suspended=stays_suspended or entry.event == "suspended",
    )


class _PastSettings(LatestSettings):
    """The settings as they stood."""

    def __init__(self, database: Database, position: int) -> None:
        super().__init__(database)
        self._position = position

    def get(self, event: str, scope: str = "") -> str | None:
        query = """SELECT json_extract(CAST(details AS TEXT), '$.value') FROM audit INDEXED BY audit_by_event
            WHERE event = ? AND scope = ? AND position <= ? ORDER BY position DESC LIMIT 1"""
        digest: str | None = self._database.value(query, (event, scope, self._position))
        return digest


class _PastProposals(Proposals):
    """The queue as it stood."""

    def all(self, name: str | None = None) -> list[ProposalView]:
        return [proposal for proposal in self._open.values() if name in (None, proposal.name)]

    def get(self, proposal_id: str) -> ProposalView | None:
        return self._open.get(proposal_id)

    @cached_property
    def _open(self) -> dict[str, ProposalView]:
        proposals: dict[str, ProposalView] = {}
        for position in self._audit.open_offers():
            state = self._database.value(
                "SELECT CAST(state AS BLOB) FROM events WHERE rowid = ?", (position,)
            )
            record = domain.records.read_record(state)
            proposal_id = record.event.fields()["id"]
            proposals[proposal_id] = offered(proposals.get(proposal_id), record)
        return proposals


class PastUsage(UsageLog):
    """The totals less what came later, as far as that is not pruned. It records nothing."""

    def __init__(self, live: UsageLog, time: str) -> None:
        self._live = live
        self._time = time

    def append(self, event: Mapping[str, Any]) -> int:
        if totals_of(event) is None:
            raise NotAllowedError(READ_ONLY)
        return 0

    def find(self, wanted: UsageFilter, after: int = 0, limit: int = 1_000) -> list[dict[str, Any]]:
        until = self._time if wanted.until is None else min(wanted.until, self._time)
        return self._live.find(wanted._replace(until=until), after, limit)

    def count(self, query: UseQuery) -> list[UseCount]:
        until = min(query.until or self._time, self._time)
        return self._live.count(query._replace(until=until)) if (query.since or "") < until else []

    def position(self) -> int:
        return self._live.position()

    def gaps(self) -> Gaps:
        return self._live.gaps()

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
        raise NotAllowedError(READ_ONLY)


def _less(total: Totals, part: Totals) -> Totals:
    return total._replace(
        uses=total.uses - part.uses,
        successes=total.successes - part.successes,
        failures=total.failures - part.failures,
        duration_ms=total.duration_ms - part.duration_ms,
    )
