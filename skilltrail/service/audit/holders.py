"""Which machines and managers last held which revision, and which of them lag."""

from collections.abc import Iterator, Mapping
from functools import cache, reduce
from typing import Any, NamedTuple

from skilltrail.domain.channels import Pointer
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import TAKING_EFFECT
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import counted
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.holdings import HolderKind, Holding
from skilltrail.projections.past import skill_after
from skilltrail.projections.served import served_pointer
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.moments import Time, time_of
from skilltrail.service.audit.revisions import Reference, key_of, resolve
from skilltrail.service.holding_reporter import has_ended
from skilltrail.service.library import Library


class Holder(NamedTuple):
    """A manager or a folder on some machine, and one revision that it held when it last reported."""

    machine: str
    actor: str
    kind: HolderKind
    # A folder's path, or a manager's process.
    place: str
    channel: str | None
    reported_at: str
    # None in the one row of a holder that lags in nothing, where no skill was asked about.
    key: SkillKey | None = None
    # None, with a key: it lacks a skill that has come to be served since it reported.
    revision: int | None = None
    # The revision that its channel serves now. None if the skill is suspended, archived or gone.
    served: int | None = None
    # Whether it holds other files than are served now.
    lags: bool = False

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        fields = self._asdict()
        scope, name = fields.pop("key") or (None, None)
        return {"scope": scope, "name": name, **fields}


def holders(
    library: Library, name: str | None = None, since: Time | None = None, *, own_folders: bool = True
) -> list[Holder]:
    """Those that hold `NAME` or `NAME@REV` or, with no name, all with what they lag in. Laggards first."""
    library.actor.require("decide", "see what machines hold")
    keys, digest = _meant(library, name) if name else (None, None)
    start, reports = "" if since is None else time_of(since), _reports(library, own_folders)
    # After the reports, so that none is ahead of this machine's copy of the history.
    history = _ServedHistory(library)
    found: dict[Holder, None] = {}
    for report in (it for it in reports if it["timestamp"] >= start):
        level, behind = [], set()
        for holding in (Holding(**fields) for fields in report["holdings"]):
            where = holding.kind, holding.place, holding.channel
            holder = Holder(report["machine"], report["agent"], *where, report["timestamp"])
            for key, held in history.held_by(holding, keys):
                served = history.served(key, holding.channel)
                lags = (served and served.tree) != (held and held.tree)
                if (held and digest in (None, held.tree)) if keys else lags:
                    revision, number = (it.revision if it else None for it in (held, served))
                    found[holder._replace(key=key, revision=revision, served=number, lags=lags)] = None
                    behind.add(holder.place)
            level.append(holder)
        found |= dict.fromkeys(it for it in level if not keys and it.place not in behind)
    return sorted(found, key=lambda it: (not it.lags, it.machine, it.actor, it.kind, it.place))


def caveats(library: Library, name: str | None, since: Time | None) -> list[str]:
    """Each reason why the same question to `holders` may miss one."""
    library.actor.require("decide", "see what machines hold")
    usage, own, found = library.store.usage, library.reporter.machine_id, []
    if loaded := usage.gaps().get("loaded"):
        found.append(
            f"This store was loaded from a backup at {loaded[:19]}Z, "
            "so it knows of no holder that has been silent since then."
        )
    elif all(report["machine_id"] == own for report in usage.reports()):
        found.append("No other machine has reported, so only this one was looked at.")
    reference = Reference.parse(name or "")
    if since is not None or reference.revision is not None:
        unlisted = _lagging(holders(library, reference.name)) - _lagging(holders(library, name, since))
        if unlisted:
            command = f"skilltrail holders {reference.name}".strip()
            found.append(f"This leaves out {counted(len(unlisted), 'lagging holder')}; see `{command}`.")
    return found


def _lagging(rows: list[Holder]) -> set[tuple[object, ...]]:
    return {(it.machine, it.actor, it.kind, it.place, it.key, it.revision) for it in rows if it.lags}


def _meant(library: Library, name: str) -> tuple[list[SkillKey], str | None]:
    """A skill's keys, also those from before it moved, and the digest of any revision that is named."""
    reference = Reference.parse(name)
    try:
        key = key_of(library, reference.name)
    except NotFoundError:
        if not (entry := library.trail.last(Selection(name))):
            raise
        return [entry.key], None  # The log knows the name, and no revision has had it.
    digest = None if reference.revision is None else resolve(library, reference).digest
    return [key, *library.trail.earlier_names(key)], digest


def _reports(library: Library, own_folders: bool) -> list[Mapping[str, Any]]:
    """The latest of each machine and process, whichever actor sent it. This machine is looked at now."""
    library.reporter.send()
    own = library.reporter.report_of_machine()
    latest = {(it["machine_id"], it["process"]): it for it in (*library.store.usage.reports(), own)}
    return [
        report
        for (machine_id, process), report in latest.items()
        if not (machine_id == own["machine_id"] and (has_ended(process) if process else not own_folders))
    ]


class _ServedHistory:
    """What was served at any position. Many holders share a few positions, so answers are kept."""

    def __init__(self, library: Library) -> None:
        self._skills, self._trail = library.views.skills, library.store.views.audit
        self._skill = cache(self._skills.get)
        self._changed_since = cache(self._skills.changed_since)
        self._effects = cache(self._read_effects)
        self.served = cache(self._served)

    def held_by(
        self, holding: Holding, keys: list[SkillKey] | None
    ) -> Iterator[tuple[SkillKey, Pointer | None]]:
        """Of these skills or, with None, of all that it may lag in. No pointer: it lacks that one."""
        if keys is None:
            changed = self._changed_since(holding.position) if holding.position else ()
            keys = [*(SkillKey(holding.scope, it) for it in holding.revisions), *(it.key for it in changed)]
        for key in (it for it in dict.fromkeys(keys) if it.scope == holding.scope):
            is_chosen = holding.names is None or key.name in holding.names
            if number := holding.revisions.get(key.name):
                entry = self._trail.recorded_revision(key, number)
                yield key, Pointer(number, str(entry and entry.digest))
            elif number is None and is_chosen:
                yield key, self.served(key, holding.channel, holding.position)

    def _served(self, key: SkillKey, channel: str | None, position: int | None = None) -> Pointer | None:
        if (skill := self._skill(key)) and position is not None and skill.position > position:
            earlier = (it for it in self._effects(key) if it.position <= position)
            skill = reduce(skill_after, earlier, SkillView(*key))
        return served_pointer(skill, channel) if skill else None

    def _read_effects(self, key: SkillKey) -> list[HistoryEntry]:
        entries = self._trail.stream(Selection(key.name, key.scope))
        return [it for it in entries if it.event in TAKING_EFFECT]
