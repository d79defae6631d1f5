"""The history in SQLite, through eventsourcing's recorders.

The mappers are our own: the stock one skips validation, and imports whatever module a stored row names.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, NamedTuple, cast

from eventsourcing.application import AggregateNotFoundError, Repository
from eventsourcing.persistence import EventStore as MappedEventStore
from eventsourcing.persistence import JSONTranscoder, Mapper, StoredEvent
from eventsourcing.sqlite import SQLiteAggregateRecorder, SQLiteApplicationRecorder, SQLiteDatastore

from skilltrail.adapters.storage.sqlite import SqliteDatabase, paged
from skilltrail.domain.errors import DamagedError
from skilltrail.domain.records import Head, StoredRecord, read_record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import Skill, evolve
from skilltrail.service.ports import EventStore, StoredRow

# A skill's next load replays at most this many events after a change, however long its history.
SNAPSHOT_INTERVAL = 64
CACHED_SKILLS = 256


class Snapshot(NamedTuple):
    """A skill at one version, under the names that eventsourcing looks for."""

    skill: Skill

    @property
    def version(self) -> int:
        return self.skill.version

    @property
    def originator_version(self) -> int:
        return self.skill.version


class RecordMapper(Mapper[str]):
    """Stores a sealed record as the bytes that were hashed."""

    def to_stored_event(self, domain_event: Any) -> StoredEvent:
        record, state = domain_event
        return StoredEvent(str(record.key), record.version, record.topic, state)

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        return StoredRecord(read_record(stored_event.state), stored_event.state)


class SnapshotMapper(Mapper[str]):
    """Stores a snapshot as its skill's JSON."""

    def to_stored_event(self, domain_event: Any) -> StoredEvent:
        skill = domain_event.skill
        return StoredEvent(str(skill.key), skill.version, "snapshot", skill.model_dump_json().encode())

    def to_domain_event(self, stored_event: StoredEvent) -> Any:
        try:
            return Snapshot(Skill.model_validate_json(stored_event.state))
        except ValueError as error:
            raise DamagedError(
                f"The snapshot of {stored_event.originator_id} is damaged; run `skilltrail rebuild`."
            ) from error


# A mapper requires a transcoder, though our models encode themselves.
RECORDS = RecordMapper(JSONTranscoder())
SNAPSHOTS = SnapshotMapper(JSONTranscoder())


def replay_skill(start: Snapshot | None, stream: Iterable[Snapshot | StoredRecord]) -> Snapshot | None:
    """The projector function that eventsourcing's repository folds a skill's events with."""
    skill = start.skill if start else None
    for item in stream:
        if isinstance(item, Snapshot):
            skill = item.skill
        else:
            record = item.record
            skill = evolve(skill or Skill(scope=record.scope, name=record.name), record)
    return Snapshot(skill) if skill else None


class _SqliteConnectionDatastore(SQLiteDatastore):
    """Runs the recorders on our connection, so that events, blobs and views share one commit.

    eventsourcing has no way to join a transaction. Its own pool connects on demand, and is never asked.
    """

    def __init__(self, database: SqliteDatabase) -> None:
        super().__init__(":memory:", originator_id_type="text")
        self._database = database

    @contextmanager
    def transaction(self, *, commit: bool) -> Iterator[Any]:
        with self._database.connection() as connection:
            cursor = connection.cursor()
            cursor.row_factory = sqlite3.Row
            yield cursor


class SqliteEventStore(EventStore):
    """The EventStore of a SQLite file: a local store's history, or a replica of a shared one."""

    def __init__(self, database: SqliteDatabase) -> None:
        self._database = database
        datastore = _SqliteConnectionDatastore(database)
        self._events = MappedEventStore(RECORDS, SQLiteApplicationRecorder(datastore, "events"))
        self._snapshots = MappedEventStore(SNAPSHOTS, SQLiteAggregateRecorder(datastore, "snapshots"))
        # The record that was appended last, which the next command would otherwise parse again.
        self._last: StoredRecord | None = None
        self.clear_cache()

    def clear_cache(self) -> None:
        """Drops the skills that are cached in memory."""
        self._skills = Repository(
            self._events,
            snapshot_store=self._snapshots,
            cache_maxsize=CACHED_SKILLS,
            deepcopy_from_cache=False,
        )

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        try:
            with self._database.write(durable=durable):
                yield
        except BaseException:
            # The cache may have seen events that were just rolled back.
            self.clear_cache()
            raise

    def head(self) -> Head:
        state = self._database.value("SELECT state FROM events ORDER BY rowid DESC LIMIT 1")
        if (last := self._last) and last.state == state:
            return last.record.head
        return read_record(state).head if state else Head()

    def load(self, key: SkillKey) -> Skill:
        try:
            loaded: Any = self._skills.get(str(key), projector_func=cast(Any, replay_skill))
        except AggregateNotFoundError:
            return Skill(scope=key.scope, name=key.name)
        if self._skills.cache is not None:
            # The repository replays new events onto its cached skill, but does not keep the result.
            self._skills.cache.put(str(key), loaded)
        return cast(Snapshot, loaded).skill

    def append(self, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None:
        self.replicate(batch, blobs)
        self._last = batch[-1] if batch else None
        query = "SELECT max(originator_version) FROM snapshots WHERE originator_id = ?"
        for key, version in {item.record.key: item.record.version for item in batch}.items():
            last = self._database.value(query, (str(key),)) if version > SNAPSHOT_INTERVAL else None
            if version >= SNAPSHOT_INTERVAL + (last or 0):
                snapshot: Any = Snapshot(self.load(key))
                self._database.run("DELETE FROM snapshots WHERE originator_id = ?", (str(key),))
                self._snapshots.put([snapshot])

    def replicate(self, batch: Sequence[StoredRecord], blobs: Mapping[str, bytes]) -> None:
        """Stores the records and their blobs, and erases what they erase.

        It takes no snapshots, which only a machine that changes the skill has a use for.
        """
        records = [item.record for item in batch]
        self._events.put(cast(Any, batch))
        self._database.run_many("INSERT OR IGNORE INTO blobs VALUES (?, ?)", blobs.items())
        if erased := [(digest,) for record in records for digest in record.event.erasures()]:
            self._database.run_many("DELETE FROM blobs WHERE digest = ?", erased)

    def blob(self, digest: str) -> bytes | None:
        query = "SELECT CAST(content AS BLOB) FROM blobs WHERE digest = ?"
        content: bytes | None = self._database.value(query, (digest,))
        return content

    def rows(self, after: int = 0) -> Iterator[StoredRow]:
        # Not through the recorder: `verify` must get a damaged row as it is stored.
        query = """SELECT rowid, originator_id, originator_version, topic, CAST(state AS BLOB) FROM events
            WHERE rowid > ? ORDER BY rowid LIMIT 500"""
        return paged(self._database, query, after)

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        query = "SELECT rowid, digest, CAST(content AS BLOB) FROM blobs WHERE rowid > ? ORDER BY 1 LIMIT 16"
        return map(itemgetter(1, 2), paged(self._database, query, 0))
