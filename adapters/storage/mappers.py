"""Between our records and eventsourcing's stored events.

The stock mapper skips validation, and imports whatever module a stored row names.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from eventsourcing.persistence import JSONTranscoder, Mapper, StoredEvent

from skilltrail.domain.errors import DamagedError
from skilltrail.domain.records import StoredRecord, read_record
from skilltrail.domain.skill import Skill, evolve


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
