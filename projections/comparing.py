"""The stored views against a fresh replay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from operator import attrgetter

from pydantic import ValidationError

from skilltrail.domain import events
from skilltrail.domain.contents import Contents
from skilltrail.domain.integrity import DamageError
from skilltrail.domain.records import Record
from skilltrail.domain.skill import Skill, ends_lineage, evolve
from skilltrail.projections.database import Database, Row
from skilltrail.projections.replay import Fold

_PAGE = 500
_MEND = "`skilltrail rebuild` makes it anew."


class ViewCheck:
    """Give it the records that the views have seen. It never stops early: damage to the history comes first."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._fold = Fold()
        self._snapshots = _SnapshotCheck(database)
        self._damage: DamageError | None = None

    def run(self, records: Iterable[Record]) -> None:
        records, after = iter(records), -(2**63)
        query = "SELECT * FROM audit WHERE position > ? AND position <= ? ORDER BY position"
        while page := list(islice(records, _PAGE)):
            self._snapshots.follow(page)
            fresh = list(self._fold.rows(page))
            stored = self._database.rows(query, (after, after := page[-1].position))
            if fresh != stored and not self._damage:
                position = next((a or b)[0] for a, b in zip_longest(fresh, stored) if a != b)
                message = f"The audit view differs from the history at event {position}; {_MEND}"
                self._damage = DamageError("view", message, position)

    def tables(self, fetch: Callable[[str], bytes | None]) -> dict[str, list[Row]]:
        return self._fold.tables(lambda: Contents(fetch))

    def finish(self, tables: dict[str, list[Row]]) -> None:
        if self._damage:
            raise self._damage
        for table, fresh in tables.items():
            if differing := set(fresh).symmetric_difference(self._database.rows(f"SELECT * FROM {table}")):
                which = min(str(row[table == "skills"]) for row in differing)
                raise DamageError(
                    "view", f"The {table} view differs from the history at {which[:80]!r}; {_MEND}"
                )
        if stream := next(self._snapshots.wrong(), None):
            raise DamageError(
                "snapshot", f"The snapshot of {stream[:80]!r} differs from the history; {_MEND}"
            )


class _SnapshotCheck:
    """Evolving a skill through each of its events is slow, so this keeps just those that still tell."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._due = set(database.rows("SELECT originator_id, originator_version FROM snapshots"))
        # For each skill with a snapshot still ahead: its open proposals, and its last landing of each sort.
        self._telling: dict[str, dict[str, list[Record]]] = {stream: {} for stream, _ in self._due}
        self._differing: list[str] = []

    def follow(self, records: Iterable[Record]) -> None:
        for record in records:
            stream = f"{record.scope}/{record.name}"
            if (telling := self._telling.get(stream)) is not None:
                _keep(telling, record)
                if (stream, record.version) in self._due:
                    self._compare(stream, record, telling)

    def wrong(self) -> Iterator[str]:
        """Also those at a version that the history never reached."""
        yield from self._differing
        yield from sorted(str(stream) for stream, _ in self._due)

    def _compare(self, stream: str, last: Record, telling: dict[str, list[Record]]) -> None:
        self._due.remove((stream, last.version))
        skill = Skill(scope=last.scope, name=last.name)
        kept = {record.position: record for records in telling.values() for record in records}
        for record in sorted(kept.values(), key=attrgetter("position")):
            skill = evolve(skill, record)
        query = "SELECT state FROM snapshots WHERE originator_id = ? AND originator_version = ?"
        try:
            stored = Skill.model_validate_json(self._database.value(query, (stream, last.version)))
        except ValidationError:
            stored = None
        if stored != skill.model_copy(update={"version": last.version}):
            self._differing.append(stream)
        # A skill has one snapshot. Any other stays due, and so is reported.
        del self._telling[stream]


def _keep(telling: dict[str, list[Record]], record: Record) -> None:
    event = record.event
    kind = type(event)
    if kind in _OF_A_PROPOSAL:
        telling.setdefault(event.id, []).append(record)  # type: ignore[union-attr]
    elif kind is events.Rejected or kind is events.Superseded:
        telling.pop(event.id, None)  # type: ignore[union-attr]
    elif isinstance(event, events.Landed):
        telling.pop(event.id or "", None)
        telling["landed"] = [record]
        if kind in _REVISED:
            telling["revised"] = [record]
        if kind is events.Imported or ends_lineage(event):
            telling["lineage"] = [record]


# Sets, since `isinstance` is slow on pydantic's classes.
_OF_A_PROPOSAL = {events.Proposed, events.CandidateProposed, events.Amended, events.Approved}
_REVISED = set(events.Revised.__subclasses__())
