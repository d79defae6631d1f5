"""Which revisions agents were handed, on which days and in which runs, and who approved them."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from operator import attrgetter
from typing import Literal, NamedTuple, Unpack

from skilltrail.domain.actors import spellings
from skilltrail.domain.clock import now
from skilltrail.domain.errors import UnwritableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import EarlierName, HistoryEntry, Selection
from skilltrail.projections.skills import SkillView
from skilltrail.projections.usage import Totals
from skilltrail.projections.use_index import Grouping, UseCount, UseIndex, UseQuery, index_tables
from skilltrail.service.audit.moments import Period, period_of
from skilltrail.service.audit.revisions import Reference, key_of, resolve
from skilltrail.service.library import Library
from skilltrail.service.tracing import UNREVIEWED


class Followed(NamedTuple):
    """One revision that one agent was handed on one channel, with its author and approvers."""

    agent: str
    key: SkillKey
    revision: int | None
    digest: str
    channel: str | None
    uses: int
    first_used: str
    last_used: str
    # None for a source skill, which nobody reviewed, and for a revision that the history does not have.
    entry: HistoryEntry | None = None
    # Whether a server checked the token of each approver.
    authenticated: bool = False
    # Another skill has moved to its name since, so its number means that one's revision.
    is_displaced: bool = False

    @property
    def is_unreviewed(self) -> bool:
        return self.digest == UNREVIEWED

    @property
    def reference(self) -> str:
        """`SCOPE/NAME@REV`. From any folder, `show` gives the bytes that were handed out, or refuses."""
        return f"{self.key}@{self.revision if self.entry and not self.is_displaced else self.digest[:12]}"

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        fields, entry = self._asdict(), self.entry
        del fields["key"], fields["entry"], fields["is_displaced"]
        return {
            **self.key._asdict(),
            **fields,
            "reference": self.reference,
            "reviewed": bool(entry and entry.approved_by),
            "proposed_by": entry and entry.actor,
            "seen_by": entry and entry.seen_by,
            "approved_by": list(entry.approved_by) if entry else [],
            "edited_by": list(entry.edited_by) if entry else [],
            "landed_at": entry and entry.timestamp,
            "id": entry and entry.id,
        }


class AgentRun(NamedTuple):
    """One run of an agent, and those of its uses that were asked about."""

    # None stands for all of the agent's uses that named no run.
    run_id: str | None
    agent: str
    # `failed` if one of those uses failed, or the run was observed to. None if nothing was recorded.
    outcome: Literal["succeeded", "failed"] | None
    # In the order of first use.
    followed: list[Followed]

    @property
    def time(self) -> str:
        return self.followed[0].first_used

    @property
    def uses(self) -> int:
        return sum([it.uses for it in self.followed])

    @property
    def skills(self) -> list[str]:
        """Each revision as `SCOPE/NAME@REV`."""
        return [*dict.fromkeys([it.reference for it in self.followed])]

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        return {
            "run_id": self.run_id,
            "time": self.time,
            "outcome": self.outcome,
            "agent": self.agent,
            "uses": self.uses,
            "last_used": max([it.last_used for it in self.followed]),
            "skills": self.skills,
        }


def uses(
    library: Library,
    name: str | None,
    agent: str | None,
    run_id: str | None,
    by_day: bool = False,
    **period: Unpack[Period],
) -> list[Followed]:
    """What agents were handed in a period, in the order of first use. `by_day` keeps UTC's days apart."""
    counts = _counts(library, "day" if by_day else "revision", name, agent, run_id, period)
    return [use for _, use in _confirmed(library.trail, counts)]


def runs(
    library: Library, name: str | None, agent: str | None, run_id: str | None, **period: Unpack[Period]
) -> list[AgentRun]:
    """The runs in which those uses were made, in the order of first use."""
    found: dict[tuple[str, str], AgentRun] = {}
    for count, use in _confirmed(library.trail, _counts(library, "run", name, agent, run_id, period)):
        earlier = found.get(key := (count.agent, count.part))
        outcome = earlier.outcome if earlier else None
        if count.part and (count.failures or count.observed == 0):
            outcome = "failed"
        elif count.part and (count.successes or count.observed):
            outcome = outcome or "succeeded"
        followed = [*earlier.followed, use] if earlier else [use]
        found[key] = AgentRun(count.part or None, count.agent, outcome, followed)
    return list(found.values())


def pruned_until(library: Library, **period: Unpack[Period]) -> str | None:
    """The time before which the usage log was pruned, if that may have taken uses of the period."""
    usage, (start, _) = library.store.usage, period_of(**period)
    if time := (gaps := usage.gaps()).get("pruned", ""):
        was_pruned = True
    elif first := usage.read(0, 1):  # Neither a backup nor an earlier release keeps the time.
        was_pruned, time = first[0]["position"] > 1, first[0]["timestamp"]
    else:
        was_pruned, time = usage.position() > 0, gaps.get("loaded") or now()
    return time if was_pruned and (start or "") < time else None


def lineages(library: Library, name: str, scope: str | None) -> dict[SkillKey, tuple[EarlierName, ...]]:
    """The skills of this name that got it by a move, each with its earlier names."""
    keys = (skill.key for skill in library.views.skills.named(name) if scope in (None, skill.scope))
    return {key: lineage for key in keys if (lineage := library.trail.as_found().lineage(key))}


def _counts(
    library: Library, by: Grouping, name: str | None, agent: str | None, run_id: str | None, period: Period
) -> list[UseCount]:
    digest = None
    if name and (reference := Reference.parse(name)).revision is not None:
        entry = resolve(library, reference)
        name, digest = str(entry.key), entry.digest
    scope, bare = library.key_meant(name or "")
    moved = lineages(library, bare, scope or None)
    earlier = {(*it.key, it.revision) for key in moved for it in library.trail.revisions(key)}
    names = () if name is None else tuple({bare, *(it[1] for it in earlier)})
    agents = () if agent is None else spellings(agent)
    counts = _count(library, UseQuery(by, names, agents, digest, run_id, *period_of(**period)))
    if name is not None:
        counts = [
            it
            for it in counts
            if (it.name == bare and scope in ("", it.scope)) or (it.scope, it.name, it.revision) in earlier
        ]
        if not counts and not _is_known(library, scope, bare):
            key_of(library, name)  # Raises for a misspelt name, which must not read as an unused skill.
    return sorted(counts, key=attrgetter("first_used"))


def _is_known(library: Library, scope: str, name: str) -> bool:
    """A source skill may be known only by its uses, and another only by a proposal or an imported log."""
    if library.store.views.audit.last(Selection(name, scope or None)):
        return True
    known: tuple[SkillView | Totals, ...] = (*library.views.skills.named(name), *library.store.usage.totals())
    return any(it.name == name and scope in ("", it.scope) for it in known)


def _count(library: Library, query: UseQuery) -> list[UseCount]:
    usage = library.store.usage
    try:
        return usage.count(query)
    except UnwritableError:
        # An auditor's copy may be read-only, so its index is made in memory.
        scratch = library.store.scratch_database()
        for table, columns in index_tables().items():
            scratch.run(f"CREATE TABLE {table} {columns}")
        return UseIndex(scratch, usage.read).count(query)


def _confirmed(trail: AuditTrail, counts: Iterable[UseCount]) -> Iterator[tuple[UseCount, Followed]]:
    look_up = cache(partial(_in_history, trail))
    for it in counts:
        key, found = look_up(it.scope, it.name, it.revision, it.digest)
        used = it.revision or None, it.digest, it.channel or None, it.uses, it.first_used, it.last_used
        yield it, Followed(it.agent, key, *used, *found)


def _in_history(
    trail: AuditTrail, scope: str, name: str, revision: int, digest: str
) -> tuple[SkillKey, tuple[HistoryEntry | None, bool, bool]]:
    """The usage log is not chained, so it vouches for nothing that the history does not confirm."""
    entry = trail.recorded_revision(key := SkillKey(scope, name), revision)
    if entry is None or entry.commit or entry.digest != digest:
        return key, (None, False, False)
    is_displaced = bool(trail.lineage(key)) and entry not in trail.revisions(key)
    return key, (entry, trail.has_authenticated_approvers(entry), is_displaced)
