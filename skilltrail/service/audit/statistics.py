"""How often skills were used, by whom, and how that came out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from skilltrail.domain.channels import LATEST
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.learning.curation import Outcomes, rollback_reason
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.skills import SkillView
from skilltrail.projections.usage import Totals
from skilltrail.service.audit.moments import Time, time_of
from skilltrail.service.audit.revisions import key_of
from skilltrail.service.library import Library, takes_repository

PATCHING = ("edited", "patched", "file_written", "file_removed")


class Counts(NamedTuple):
    """Uses, and how they came out."""

    use_count: int
    succeeded: int
    failed: int
    # Of the uses that have an outcome.
    mean_duration_ms: float | None
    last_used: str | None

    @classmethod
    def of(cls, totals: Sequence[Totals]) -> Counts:
        """Adds up totals of the usage log."""
        succeeded, failed = sum(t.successes for t in totals), sum(t.failures for t in totals)
        duration, outcomes = sum(t.duration_ms for t in totals), succeeded + failed
        return cls(
            sum(t.uses for t in totals),
            succeeded,
            failed,
            round(duration / outcomes, 3) if outcomes else None,
            max((t.last_used for t in totals), default="") or None,
        )


class RevisionComparison(NamedTuple):
    """The latest revision's outcomes against those of an earlier one that a channel still serves."""

    revision: int
    outcomes: Outcomes
    latest: int
    latest_outcomes: Outcomes
    # By the test that `curate` proposes a rollback on.
    latest_is_worse: bool

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        return {name: it._asdict() if isinstance(it, Outcomes) else it for name, it in self._asdict().items()}


class SkillStatistics(NamedTuple):
    """A skill's counts, in all and for each revision."""

    key: SkillKey
    counts: Counts
    # By revision number. None stands for a source skill's unreviewed text.
    revisions: dict[int | None, Counts]
    # The revision that each channel points at, and `latest`. Empty for a skill that is in no channel.
    channels: Mapping[str, int] = {}

    def channels_of(self, revision: int | None) -> list[str]:
        """Those that point at a revision."""
        return [channel for channel, number in self.channels.items() if number == revision]

    def comparisons(self) -> list[RevisionComparison]:
        """One for each revision in use beside the latest, if both have outcomes."""
        counts = {number: self.revisions.get(number, Counts.of([])) for number in self.channels.values()}
        outcomes = {number: Outcomes(it.succeeded, it.failed) for number, it in sorted(counts.items())}
        if not (latest := self.channels.get(LATEST)) or not (new := outcomes.pop(latest)).uses:
            return []
        return [
            RevisionComparison(number, old, latest, new, bool(rollback_reason(old, new)))
            for number, old in outcomes.items()
            if old.uses
        ]

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        revisions = [{"revision": number, **counts._asdict()} for number, counts in self.revisions.items()]
        fields = {**self.key._asdict(), **self.counts._asdict(), "revisions": revisions}
        compared = {"channels": self.channels, "comparisons": [it.as_dict() for it in self.comparisons()]}
        return fields | compared if self.channels else fields


@takes_repository
def usage_of(library: Library, key: SkillKey) -> SkillStatistics:
    """A skill's statistics, with every revision, used or not."""
    skill, usage = library.views.skills.get(key), library.store.usage
    totals, numbers = usage.totals(key), [*range(1, skill.revision + 1 if skill else 1)]
    if library.trail.last_move(key):
        # Uses go with the skill, and not with its name.
        own = {(entry.key, entry.revision or 0) for entry in library.trail.revisions(key)}
        names, numbers = sorted({key, *(name for name, _ in own)}), sorted({number for _, number in own})
        totals = [
            it for name in names for it in usage.totals(name) if (name, it.revision) in {*own, (key, 0)}
        ]
    used = _statistics(key, totals)
    unused: dict[int | None, Counts] = dict.fromkeys(numbers, Counts.of([]))
    return used._replace(revisions={**unused, **used.revisions}, channels=_channels(skill))


def patch_count(library: Library, key: SkillKey) -> int:
    """How many of a skill's revisions were edits."""
    return sum(entry.event in PATCHING for entry in library.trail.revisions(key))


@takes_repository
def statistics(library: Library, name: str | None = None) -> list[SkillStatistics]:
    """Every skill that is active here or was ever used, the most used first; or those of one name."""
    library.store.usage.position()  # Raises while a shared store is down, when totals are those last seen.
    totals = groupby(library.store.usage.totals(), lambda total: SkillKey(total.scope, total.name))
    skills = {key: _statistics(key, list(some)) for key, some in totals}
    if name is None:
        for key in library.trail.keys_with("moved") | library.trail.keys_with("moved_away"):
            skills.pop(key, None)
            if (skill := library.views.skills.get(key)) and skill.status != "moved":
                skills[key] = usage_of(library, key)
        skills = {skill.key: _statistics(skill.key, []) for skill in library.active()} | skills
        for skill in library.views.skills.all() if library.views.skills.channels() else ():
            if skill.key in skills:
                skills[skill.key] = skills[skill.key]._replace(channels=_channels(skill))
        return sorted(skills.values(), key=lambda skill: (-skill.counts.use_count, skill.key.name))
    keys = [key for key in skills if name in (key.name, str(key))]
    try:
        keys.insert(0, key_of(library, name))
    except NotFoundError:
        if not keys:
            raise
    return [usage_of(library, key) for key in dict.fromkeys(keys)]


@takes_repository
def prune(library: Library, before: Time) -> int:
    """Removes the usage events older than a time, and returns their number. Their totals stay."""
    library.actor.require("administer", "prune the usage log")
    return library.store.usage.prune(time_of(before))


def _channels(skill: SkillView | None) -> dict[str, int]:
    if not (skill and skill.status == "active" and skill.channels):
        return {}
    return {LATEST: skill.revision} | {name: it.revision for name, it in sorted(skill.pointers.items())}


def _statistics(key: SkillKey, totals: Sequence[Totals]) -> SkillStatistics:
    return SkillStatistics(key, Counts.of(totals), {t.revision or None: Counts.of([t]) for t in totals})
