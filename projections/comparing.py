"""The stored views against a fresh replay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, zip_longest
from operator import attrgetter
from typing import cast

from pydantic import ValidationError

from skilltrail.domain import events
from skilltrail.domain.contents import Contents
from skilltrail.domain.integrity import DamageError
from skilltrail.domain.records import Record
from skilltrail.domain.skill import Skill, ends_lineage, evolve
from skilltrail.projections.audit import LANDING, REVISING
from skilltrail.projections.database import Database, Row
from skilltrail.projections.replay import Fold

_PAGE = 100
_MEND = "`skilltrail rebuild` makes it anew."


class ViewCheck:
    """Give it the records that the views have seen. It raises last, as the history comes first."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._fold = Fold()
        self._snapshots = _SnapshotCheck(database)
        self._damage: DamageError | None = None

    def run(self, records: Iterable[Record]) -> None:
        records, after = iter(records), -(2**63)
        query = "SELECT * FROM audit WHERE position > ? AND position <= ? ORDER BY position"
        while page := list(islice(records, _PAGE)):
            fresh = list(self._fold.rows(page))
            self._snapshots.follow(page, fresh)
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
        stored = database.rows("SELECT originator_id, originator_version FROM snapshots")
        self._due: dict[str, int] = dict(stored)
        # For each skill with a snapshot still ahead: its open proposals, and its last landing of each sort.
        self._telling: dict[str, dict[str | None, list[Record]]] = {stream: {} for stream in self._due}
        # A skill has only one.
        self._differing = [str(stream) for stream, version in stored if version != self._due[stream]]

    def follow(self, records: Iterable[Record], rows: Iterable[Row]) -> None:
        """With their audit rows, which are quicker to look into."""
        for record, row in zip(records, rows, strict=True):
            stream = f"{row[3]}/{row[4]}"
            if (telling := self._telling.get(stream)) is not None:
                _keep(telling, record, row[2], row[7])
                if record.version == self._due[stream]:
                    self._compare(stream, record, self._telling.pop(stream))

    def wrong(self) -> Iterator[str]:
        """Also those at a version that the history never reached."""
        yield from self._differing
        yield from sorted(map(str, self._telling))

    def _compare(self, stream: str, last: Record, telling: dict[str | None, list[Record]]) -> None:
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


def _keep(telling: dict[str | None, list[Record]], record: Record, kind: str, proposal: str | None) -> None:
    if kind in LANDING:
        telling.pop(proposal, None)
        telling["landed"] = [record]
        if kind in REVISING:
            telling["revised"] = [record]
        if kind == "imported" or ends_lineage(cast(events.Landed, record.event)):
            telling["lineage"] = [record]
    elif kind in ("rejected", "superseded"):
        telling.pop(proposal, None)
    elif proposal:
        telling.setdefault(proposal, []).append(record)
