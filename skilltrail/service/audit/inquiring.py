"""An auditor's questions, as they are typed."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Unpack

import orjson

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.clock import now
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.domain.names import stored_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import AuditTrail, EarlierName, HistoryEntry, Selection
from skilltrail.projections.usage import UsageFilter
from skilltrail.service.audit.moments import Period, period_of
from skilltrail.service.audit.revisions import Reference, resolve
from skilltrail.service.library import Library, takes_repository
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


@takes_repository
def selection_of(
    library: Library,
    name: str | None = None,
    *,
    actor: str | None = None,
    event: str | None = None,
    **period: Unpack[Period],
) -> Selection:
    """The filter for a question. `name` can be `SCOPE/NAME`, and an actor's prefix can be left out."""
    if not all(isinstance(text, str | None) for text in (name, actor, event)):
        raise InvalidInputError("A skill, an actor and an event are each named by text.")
    if event is not None:
        event = event.strip().lower().removeprefix("skill:").replace("-", "_")
        if event not in EVENT_TYPES:
            raise InvalidInputError(
                f"{event[:40]!r} is not an event of the history; use {', '.join(EVENT_TYPES)}."
            )
    if name and Reference.parse(name).revision is not None:
        raise InvalidInputError(
            "The log is that of a whole skill; leave out the @, or use `skilltrail show`."
        )
    scope, name = None, name and stored_name(name)
    if name is not None and "/" in name:
        scope, name = SkillKey.parse(name)
    if actor is not None:
        known = [one for one in _spellings(actor) if library.trail.entries(Selection(actor=one), limit=1)]
        if len(known) > 1 and known[0] != actor.strip():
            raise InvalidInputError(f"{actor!r} could be {known[0]} or {known[1]}; write the one you mean.")
        actor = known[0] if known else actor
    start, end = period_of(**period)
    lineage = tuple(chain.from_iterable(_lineages(library, name or "", scope).values()))
    return Selection(name, scope, actor, event, since=start, until=end, lineage=lineage)


def entries_of(library: Library, selection: Selection, last: int | None) -> Iterator[HistoryEntry]:
    """All that match, or the last few, oldest first."""
    if last is None:
        return library.trail.stream(selection)
    return iter(library.trail.entries(selection, limit=last, newest_first=True)[::-1])


@takes_repository
def followed(
    library: Library,
    name: str | None = None,
    *,
    agent: str | None = None,
    run_id: str | None = None,
    **period: Unpack[Period],
) -> list[Followed]:
    """What agents were handed in a period, in the order of first use. `name` can be `NAME@REV`."""
    digest = None
    if name and (reference := Reference.parse(name)).revision is not None:
        entry = resolve(library, reference)
        name, digest = str(entry.key), entry.digest
    name = name and stored_name(name)
    agents = _spellings(agent) if agent is not None else ()
    scope, bare = SkillKey.parse(name or "")
    moved = _lineages(library, bare, scope or None)
    earlier = {(it.key, it.revision) for key in moved for it in library.trail.revisions(key)}
    narrowing = run_id or (agent and agent.strip()) or ("" if earlier else bare) or "skill:invoked"
    found: dict[tuple[str, SkillKey, int | None, str, str | None], Followed] = {}
    wanted = UsageFilter(orjson.dumps(narrowing).decode()[1:], *period_of(**period))
    for event in library.store.usage.stream(wanted):
        if event["type"] != "skill:invoked" or (agents and event["agent"] not in agents):
            continue
        key, time = SkillKey(event["scope"], event["skill"]), event["timestamp"]
        is_meant = name in (None, key.name, str(key)) or (key, event["revision"]) in earlier
        if is_meant and digest in (None, event["digest"]) and run_id in (None, event["run_id"]):
            use = event["agent"], key, event["revision"], event["digest"], event.get("channel")
            so_far = found.get(use) or Followed(*use, 0, time, time)
            found[use] = so_far._replace(uses=so_far.uses + 1, last_used=time)
    trail = library.trail
    return [_confirmed(trail, use) for use in found.values()]


def pruned_until(library: Library, **period: Unpack[Period]) -> str | None:
    """The time that the usage log now starts at, if pruning may have taken uses of the period."""
    usage, (start, _) = library.store.usage, period_of(**period)
    if first := usage.read(0, 1):
        was_pruned, time = first[0]["position"] > 1, first[0]["timestamp"]
    else:
        was_pruned, time = usage.position() > 0, now()
    return time if was_pruned and (start or "") < time else None


def _lineages(library: Library, name: str, scope: str | None) -> dict[SkillKey, tuple[EarlierName, ...]]:
    """The skills of this name that got it by a move, each with its earlier names."""
    keys = (skill.key for skill in library.views.skills.named(name) if scope in (None, skill.scope))
    return {key: lineage for key in keys if (lineage := library.trail.lineage(key))}


def _confirmed(trail: AuditTrail, use: Followed) -> Followed:
    """The usage log is not chained, so it vouches for nothing that the history does not confirm."""
    entry = trail.recorded_revision(use.key, use.revision or 0)
    if entry is None or entry.commit or entry.digest != use.digest:
        return use
    is_displaced = bool(trail.lineage(use.key)) and entry not in trail.revisions(use.key)
    return use._replace(
        entry=entry, authenticated=trail.has_authenticated_approvers(entry), is_displaced=is_displaced
    )


def _spellings(actor: str) -> tuple[str, ...]:
    actor = actor.strip()
    return actor, AGENT_PREFIX + actor, f"user:{actor}"
