"""Which revision of which skill a reader gets. Catalogs, folders and commands all ask here."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from skilltrail.domain.channels import Pointer
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.skills import SkillsView, SkillView, Summary


def served_pointer(skill: SkillView, channel: str | None) -> Pointer | None:
    """The revision of a skill that a channel serves. With no channel, that is the latest approved."""
    if skill.status != "active" or skill.suspended:
        return None
    return skill.pointers.get(channel) if channel else Pointer(skill.revision, skill.tree)


class ServedSkills(NamedTuple):
    """The skills as one channel serves them or, with no channel, the latest approved.

    A reader has `scopes`, and gets each name from the first of them that serves it. A name that is
    suspended in any of them comes from none.
    """

    skills: SkillsView
    channel: str | None = None

    def get(self, key: SkillKey) -> SkillView | None:
        """One skill at the revision that is served, whatever other scopes hold."""
        skill = self.skills.get(key)
        return skill and self.of(skill)

    def of(self, skill: SkillView) -> SkillView | None:
        """The same, for a skill as it stands."""
        if not served_pointer(skill, self.channel):
            return None
        return self.skills.in_channel(skill, self.channel) if self.channel else skill

    def named(self, name: str, scopes: Sequence[str]) -> SkillView | None:
        """What a reader of these scopes gets under a name."""
        known = {skill.scope: skill for skill in self.skills.named(name) if skill.scope in scopes}
        if any(skill.suspended for skill in known.values()):
            return None
        return next(filter(None, (self.of(known[scope]) for scope in scopes if scope in known)), None)

    def all(self, scopes: Sequence[str]) -> list[SkillView]:
        """All that a reader of these scopes gets, by name."""
        served = (self.of(skill) for scope in reversed(scopes) for skill in self.skills.active(scope))
        found = {skill.name: skill for skill in served if skill}
        return [found[name] for name in sorted(found.keys() - self.suspended_names(scopes))]

    def trees(self, scopes: Sequence[str]) -> dict[str, str]:
        """The same as each name's tree, which is much quicker."""
        trees: dict[str, str] = {}
        for scope in reversed(scopes):
            trees.update(self.skills.trees(scope, self.channel))
        for name in self.suspended_names(scopes):
            trees.pop(name, None)
        return trees

    def summaries(self, scope: str) -> list[Summary]:
        """What `get` gives for each skill of a scope, as bare tuples."""
        summaries, suspended = self.skills.summaries(scope, self.channel), self.suspended_names([scope])
        return [it for it in summaries if it[0] not in suspended] if suspended else summaries

    def suspended_names(self, scopes: Collection[str]) -> set[str]:
        """The names that a reader of these scopes gets from nowhere, not even from a source folder."""
        return {skill.name for skill in self.skills.suspended() if skill.scope in scopes}

    def why_not(self, name: str, scopes: Sequence[str]) -> str | None:
        """Why a reader of these scopes gets nothing under a name that an approved skill has."""
        known = [it for it in self.skills.named(name) if it.scope in scopes and it.status == "active"]
        if any(skill.suspended for skill in known):
            return "is suspended"
        if known and not self.named(name, scopes):
            return f"is not in the channel {self.channel}"
        return None
