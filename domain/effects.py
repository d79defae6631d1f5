"""What a change that has passed the gate does to its skill, as events."""

from contextlib import suppress
from typing import Any, NamedTuple

from skilltrail.domain import events
from skilltrail.domain.channels import Pointer, Retreat, is_taken_back
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError
from skilltrail.domain.events import Change, Digest
from skilltrail.domain.landing import brings_in
from skilltrail.domain.moves import renamed_tree
from skilltrail.domain.results import STATUS_CHANGES, Action
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import Skill

_EVENTS: dict[Action, type[events.AnyApplied]] = {
    "create": events.Created,
    "import": events.Imported,
    "edit": events.Edited,
    "patch": events.Patched,
    "write_file": events.FileWritten,
    "remove_file": events.FileRemoved,
    "rollback": events.RolledBack,
    "archive": events.Archived,
    "delete": events.Archived,
    "restore": events.Restored,
    "suspend": events.Suspended,
    "resume": events.Resumed,
    "promote": events.Promoted,
    "demote": events.Demoted,
}


class Effect(NamedTuple):
    """A change that lands as `tree`. The last three fields are as in `GateContext`."""

    skill: Skill
    change: Change
    tree: Digest
    destination: Skill | None = None
    erasable: tuple[Digest, ...] = ()
    retreats: tuple[Retreat, ...] = ()

    @property
    def revision(self) -> int:
        """The revision that the change makes, or else the one that it is about."""
        skill, change = self.skill, self.change
        if change.channel:
            return change.to or skill.pointers[change.channel].revision
        # The last commit of an imported past, once approved, is still that revision.
        is_last_commit = skill.status == "absent" and self.tree == skill.tree and change.action == "import"
        if change.action in (*STATUS_CHANGES, "suspend") or is_last_commit:
            return skill.revision
        return max(skill.revision, self.destination.revision if self.destination else 0) + 1

    def to_events(
        self, credits: dict[str, Any], contents: Contents
    ) -> list[tuple[SkillKey | None, events.AnyApplied]]:
        """Each event, with its skill if that is another. `credits` name the proposal and its reviewers."""
        skill, change = self.skill, self.change
        known = (
            vars(change) | credits | {"revision": self.revision, "tree": self.tree, "erased": self.erasable}
        )
        known |= {"previous": skill.live_revision, "upstream": change.upstream or change.tree}
        if self.destination:
            return self._moving(known, self.destination, contents)
        if change.channel:
            return [(None, self._pointing(_EVENTS[change.action], known, change.channel, self._target))]
        if change.action == "rollback":
            following = tuple(it.channel for it in self.retreats if not it.pointer)
            known |= {"previous": change.previous, "channels": following}
        returning = (self._pointing(events.Demoted, known, *it[:2]) for it in self.retreats if it.pointer)
        landed = _event(events.Deleted if change.permanent else _EVENTS[change.action], known)
        return [(None, event) for event in (*returning, landed)]

    @property
    def note(self) -> str | None:
        """What the channels that it moves serve afterwards."""
        numbers = {it.channel: it.pointer.revision if it.pointer else self.revision for it in self.retreats}
        if self.change.channel:
            numbers[self.change.channel] = self.change.to or 0
        said = (
            f"{channel} now serves revision {number}." if number else f"{channel} no longer serves it."
            for channel, number in numbers.items()
        )
        return " ".join(said) or None

    def voids(self, other: Change) -> bool:
        """Whether it erases another proposal's content, or takes back or replaces what that would promote."""
        if other.channel and brings_in(self.change):
            return True
        if self.change.action == "rollback" and other.channel and self._target:
            return is_taken_back(other.to or 0, other.tree, self._target)
        return self.change.permanent

    @property
    def _target(self) -> Pointer | None:
        return Pointer(self.change.to, self.tree) if self.change.to else None

    def _pointing(
        self, kind: type[events.AnyApplied], known: dict[str, Any], channel: str, to: Pointer | None
    ) -> events.AnyApplied:
        before = self.skill.pointers.get(channel)
        where = {
            "revision": to and to.revision,
            "tree": to and to.tree,
            "previous": before and before.revision,
        }
        return _event(kind, known | where | {"channel": channel})

    def _moving(
        self, known: dict[str, Any], destination: Skill, contents: Contents
    ) -> list[tuple[SkillKey | None, events.AnyApplied]]:
        """The event that ends the old name, and the one that starts the new."""
        skill, upstream = self.skill, None
        with suppress(ErasedError):
            upstream = skill.upstream and renamed_tree(skill.upstream, destination.name, contents)
        carried = {"previous": skill.previous, "source": skill.source, "upstream": upstream or skill.upstream}
        arrival = known | carried | {"origin": str(skill.key), "channels": tuple(skill.pointers)}
        return [
            (None, _event(events.MovedAway, known | {"revision": skill.revision, "tree": skill.tree})),
            (destination.key, _event(events.Moved, arrival)),
        ]


def _event(kind: type[events.AnyApplied], known: dict[str, Any]) -> events.AnyApplied:
    return kind(**{field: known[field] for field in kind.model_fields.keys() & known})
