"""Each skill's revisions, and the names that it has had."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from itertools import chain, pairwise
from typing import Self

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import EVENT_TYPES, LANDING, REVISING
from skilltrail.domain.results import Revision
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.database import Row
from skilltrail.projections.entries import NO_END, EarlierName, EntryLog, HistoryEntry, Selection

_MOVES = ("moved", "moved_away")
_FRESH_STARTS = ("created", "imported", "moved")
_NO_COMMITS = "AND event != 'commit_imported'"


class RevisionLog(EntryLog):
    """The entries, with the questions about revisions and moves."""

    INDEXES = EntryLog.INDEXES | {
        "audit_by_revision": f"audit (name, revision) WHERE event IN {REVISING!r}",
        "audit_by_move": f"audit (name) WHERE event IN {_MOVES!r}",
    }

    _has_commits = False

    def with_commits(self) -> Self:
        """The trail in which imported commits count as revisions."""
        other = copy(self)
        other._has_commits = True
        return other

    # Revisions

    def landed(self, key: SkillKey) -> HistoryEntry | None:
        """The last change that took effect."""
        return self._last(key, LANDING, "audit_by_name")

    def revisions(self, key: SkillKey) -> list[HistoryEntry]:
        """The entry that made each revision of the last skill to have this name, under any name it had."""
        move = self.last_move(key)
        if move and move.event == "moved_away" and move == self.landed(key):
            return self.as_of(move.position - 1).revisions(key)
        names = (*reversed(self.lineage(key)), EarlierName(key, _start_after(move), NO_END))
        rest = "AND position > ? AND position < ? ORDER BY position"
        return self._entries(
            [row for it in names for row in self._revising(it.key, rest, it.after, it.before)]
        )

    def revision_entry(self, key: SkillKey, number: int) -> HistoryEntry:
        """The entry that made a skill's revision, which may be under an earlier name."""
        if self.lineage(key):
            entry = {it.revision: it for it in self.revisions(key)}.get(number)
        else:
            entry = self.recorded_revision(key, number)
        if entry:
            return entry
        if not self._has_commits and (it := self.with_commits().recorded_revision(key, number)) and it.commit:
            raise NotFoundError(f"{key.name}@{number} is a commit from git, which nobody has approved here.")
        raise NotFoundError(f"'{key.name}' has no revision {number}; `skilltrail log {key.name}` lists them.")

    def recorded_revision(self, key: SkillKey, number: int) -> HistoryEntry | None:
        """The one with just this name and number, as a use or an event has them, whatever has moved since."""
        rest = "AND revision = ? ORDER BY position DESC LIMIT 1"
        return (
            next(iter(self._entries(self._revising(key, rest, number))), None)
            if 0 < number < NO_END
            else None
        )

    def revision(self, key: SkillKey, number: int) -> Revision:
        """A revision's tree, and where one step back from it leads."""
        entry = self.revision_entry(key, number)
        return Revision(number, str(entry.digest), entry.detail("previous"))

    def has_commit(self, key: SkillKey, commit: str) -> bool:
        """Whether that commit is in the skill's imported past."""
        rest = "AND json_extract(CAST(details AS TEXT), '$.commit') = ?"
        return bool(self.with_commits()._revising(key, rest, commit))

    def revision_with(self, key: SkillKey, tree: str) -> HistoryEntry | None:
        """The entry with which these files last landed."""
        rest = f"{_NO_COMMITS} AND tree = ? ORDER BY revision DESC, position DESC LIMIT 1"
        rows = self._revising(key, rest, tree)
        return self._entries(rows)[0] if rows else None

    def was_revision(self, key: SkillKey, tree: str) -> bool:
        """Whether the skill has ever had these files."""
        return self.revision_with(key, tree) is not None

    # Where a skill came from

    def last_move(self, key: SkillKey) -> HistoryEntry | None:
        """The last time that a skill took this name by a move, or left it."""
        return self._last(key, _MOVES, "audit_by_move")

    def lineage(self, key: SkillKey) -> tuple[EarlierName, ...]:
        """The names that a skill had before it was moved here, the latest first."""
        earlier = []
        move = self.last_move(key)
        while move and (origin := move.detail("origin")):
            key, arrival = SkillKey.parse(origin), move.position
            # The event just before the arrival is its departure.
            move = self.as_of(arrival - 2).last_move(key)
            earlier.append(EarlierName(key, _start_after(move), arrival))
        return tuple(earlier)

    def earlier_names(self, key: SkillKey) -> list[SkillKey]:
        """The same, without the positions."""
        return [it.key for it in self.lineage(key)]

    # Where it went

    def arrival_after(self, entry: HistoryEntry) -> HistoryEntry | None:
        """The revision with which an entry's skill next took another name, if it did."""
        for before, landing in self._landings_from(entry):
            if _is_fresh_start(before, landing):
                break
            if landing.event == "moved_away":
                # The arrival is the next event, which a trail that ends at the departure lacks.
                return self.last(
                    Selection(event="moved", after=landing.position, before=landing.position + 2)
                )
        return None

    def last_arrival(self, entry: HistoryEntry) -> HistoryEntry:
        """The revision with which its skill took its present name, or the entry if it has not moved since."""
        while arrival := self.arrival_after(entry):
            entry = arrival
        return entry

    def moved_to(self, key: SkillKey) -> SkillKey | None:
        """Where the skill that left this name is now. None if another has taken either name since."""
        if not (last := self.landed(key)) or last.event != "moved_away":
            return None
        arrival = self.last_arrival(self.as_of(last.position - 1).landed(key) or last)
        return None if arrival.key == key or self.is_name_reused(arrival) else arrival.key

    def departures(self) -> dict[SkillKey, SkillKey]:
        """`moved_to` for every name that has an answer."""
        return {key: now for key in self.keys_with("moved_away") if (now := self.moved_to(key))}

    def is_name_reused(self, entry: HistoryEntry) -> bool:
        """Whether a skill was created, imported or moved under an entry's name after its own had left."""
        return any(_is_fresh_start(*pair) for pair in self._landings_from(entry))

    def _landings_from(self, entry: HistoryEntry) -> Iterator[tuple[HistoryEntry, HistoryEntry]]:
        """Each later landing under an entry's name, with the one before."""
        later = self.stream(Selection(entry.name, entry.scope, after=entry.position))
        return pairwise(chain([entry], (it for it in later if it.event in LANDING and not it.imported)))

    def _last(self, key: SkillKey, events: tuple[str, ...], index: str) -> HistoryEntry | None:
        query = f"""SELECT * FROM audit INDEXED BY {index} WHERE scope = ? AND name = ?
            AND position <= ? AND event IN {events!r} ORDER BY position DESC LIMIT 1"""
        return next(iter(self._entries(self._database.rows(query, (*key, self._through)))), None)

    def _revising(self, key: SkillKey, rest: str, *arguments: object) -> list[Row]:
        query = f"""SELECT * FROM audit INDEXED BY audit_by_revision WHERE scope = ? AND name = ?
            AND position <= ? AND event IN {REVISING!r} {"" if self._has_commits else _NO_COMMITS} {rest}"""
        return self._database.rows(query, (*key, self._through, *arguments))


def _is_fresh_start(before: HistoryEntry, landing: HistoryEntry) -> bool:
    return EVENT_TYPES[before.event].status not in (None, "active") and landing.event in _FRESH_STARTS


def _start_after(move: HistoryEntry | None) -> int:
    """The position after which a name's events are those of the skill that has had it since that move."""
    return move.position - (move.event == "moved") if move else 0
