"""An event with its place in the history: who, when, why and in what order."""

from typing import Literal, NamedTuple

import orjson
from pydantic import ValidationError

from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import GENESIS, chain_hash, check_format, with_hash
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.domain.event_types import format_of
from skilltrail.domain.events import AnyEvent, Digest, Frozen
from skilltrail.domain.scopes import SkillKey


class NewEvent(NamedTuple):
    """What a decision yields: an event that has no place in the history yet."""

    event: AnyEvent
    actor: Actor
    reason: Digest | None = None
    # Only for another skill than the command's.
    key: SkillKey | None = None


class Head(NamedTuple):
    """The end of the history, which the next record is chained to."""

    position: int = 0
    hash: str = GENESIS
    time: str = ""


class Record(Frozen):
    """An event as it is stored."""

    hash: str
    format: Literal[1, 2]
    position: int
    scope: str
    name: str
    version: int
    # UTC, in ISO 8601 with microseconds, so that text order is time order.
    time: str
    actor: str
    authenticated: bool = False
    # The id of the token that the server checked.
    token: str | None = None
    reason: Digest | None = None
    event: AnyEvent

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def topic(self) -> str:
        return f"skill:{self.event.type}"

    @property
    def head(self) -> Head:
        return Head(self.position, self.hash, self.time)

    def trees(self) -> list[Digest]:
        """The trees that it names."""
        return [*self.event.trees().values()]

    def texts(self) -> list[Digest]:
        """The free texts that it names."""
        texts = self.event.texts().values()
        return [self.reason, *texts] if self.reason else [*texts]

    def blobs(self, contents: Contents) -> set[Digest]:
        """Every blob that this record needs."""
        return contents.reachable(self.trees()).union(self.texts())


class StoredRecord(NamedTuple):
    """A record beside the exact bytes that its hash covers."""

    record: Record
    state: bytes


def stored_record(new: NewEvent, key: SkillKey, version: int, after: Head, now: str) -> StoredRecord:
    """Gives an event its place. Its format is the oldest that can hold it, for older releases to read."""
    fields = {
        "format": max(format_of(new.event), 2 if new.actor.token else 1),
        "position": after.position + 1,
        "scope": key.scope,
        "name": key.name,
        "version": version,
        # A clock that steps back must not reorder the history.
        "time": max(now, after.time),
        "actor": new.actor.name,
        **({"authenticated": True} if new.actor.authenticated else {}),
        **({"token": new.actor.token} if new.actor.token else {}),
        **({"reason": new.reason} if new.reason else {}),
        "event": {"type": new.event.type, **new.event.model_dump(exclude_defaults=True)},
    }
    body = orjson.dumps(fields)
    state = with_hash(chain_hash(after.hash, body), body)
    return StoredRecord(read_record(state), state)


def read_record(state: bytes) -> Record:
    """Parses and validates a stored event. One that only a later release knows says so."""
    try:
        record: Record = Record.__pydantic_validator__.validate_json(state)
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"] == ("format",) and isinstance(problem["input"], int):
                check_format(problem["input"])
            if problem["type"] in ("union_tag_invalid", "extra_forbidden", "literal_error"):
                raise StoreError(
                    "This history has an event that this Skilltrail does not know; upgrade Skilltrail."
                ) from error
        raise StoreError("An event in the history is damaged; run `skilltrail verify` to find it.") from error
    return record
