"""The stored views against a fresh replay."""

from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from pydantic import ValidationError

from skilltrail.domain.integrity import IntegrityError
from skilltrail.domain.records import Record
from skilltrail.domain.skill import Skill, evolve
from skilltrail.projections.database import Database
from skilltrail.projections.entries import audit_row
from skilltrail.projections.skills import Changed
from skilltrail.projections.views import PAGE_SIZE, TABLES, Views

_WAY_OUT = "`skilltrail rebuild` makes it anew."


class ViewCheck:
    """Replays records into `scratch`, an empty database, and compares that with the stored views."""

    def __init__(self, stored: Views, scratch: Database) -> None:
        self._stored = stored.database
        self.fresh = Views(scratch, stored.blob)
        self._views = self.fresh.proposals, self.fresh.settings, self.fresh.erasures
        self._changed: Changed = {}
        self._tables = [table for view in (self.fresh.skills, *self._views) for table in view.TABLES]
        for table in self._tables:
            scratch.run(f"CREATE TABLE {table} {TABLES[table]}")
        self._snapshots = self._stored.rows("SELECT originator_id, originator_version, state FROM snapshots")
        self._due = {stream: version for stream, version, _ in self._snapshots}
        self._skills: dict[str, Skill] = {}
        self._first_difference: int | None = None

    def run(self, records: Iterable[Record]) -> None:
        """Give it the records that the views have seen. It raises nothing, as the history comes first."""
        records, after = iter(records), -(2**63)
        query = "SELECT * FROM audit WHERE position > ? AND position <= ? ORDER BY position"
        while page := list(islice(records, PAGE_SIZE)):
            with self.fresh.database.write(durable=False):
                self.fresh.skills.fold(self._changed, page)
                for view in self._views:
                    view.apply(page)
            self._evolve(page)
            stored = self._stored.rows(query, (after, after := page[-1].position))
            differing = ((a or b)[0] for a, b in zip_longest(map(audit_row, page), stored) if a != b)
            if self._first_difference is None:
                self._first_difference = next(differing, None)

    def finish(self) -> None:
        """Raises IntegrityError for the first view or snapshot that differs."""
        if (position := self._first_difference) is not None:
            message = f"The audit view differs from the history at event {position}; {_WAY_OUT}"
            raise IntegrityError("view", message, position)
        with self.fresh.database.write(durable=False):
            self.fresh.skills.save(self._changed)
        for table in self._tables:
            query = f"SELECT * FROM {table}"
            if differing := set(self.fresh.database.rows(query)) ^ set(self._stored.rows(query)):
                which = min(str(row[table in ("skills", "promoted")]) for row in differing)
                raise IntegrityError(
                    "view", f"The {table} view differs from the history at {which[:80]!r}; {_WAY_OUT}"
                )
        for stream in self._wrong_snapshots():
            raise IntegrityError(
                "snapshot", f"The snapshot of {stream[:80]!r} differs from the history; {_WAY_OUT}"
            )

    def _evolve(self, records: Iterable[Record]) -> None:
        for record in records if self._due else ():
            stream = f"{record.scope}/{record.name}"
            if record.version <= self._due.get(stream, 0):
                skill = self._skills.get(stream) or Skill(scope=record.scope, name=record.name)
                self._skills[stream] = evolve(skill, record)

    def _wrong_snapshots(self) -> Iterator[str]:
        for stream, version, state in self._snapshots:
            try:
                stored = Skill.model_validate_json(state)
            except ValidationError:
                stored = None
            if stored is None or stored != self._skills.get(stream) or stored.version != version:
                yield str(stream)
