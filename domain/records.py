"""An event with its place in the history: who, when, why and in what order."""

from __future__ import annotations

from typing import Literal, NamedTuple

import orjson
from pydantic import ValidationError

from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import FORMAT, GENESIS, check_format, link, seal
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.domain.events import AnyEvent, Digest, Frozen
from skilltrail.domain.scopes import SkillKey


class Fact(NamedTuple):
    """What a decision yields: an event that has no place in the history yet."""

    event: AnyEvent
    actor: Actor
    reason: Digest | None = None


class Head(NamedTuple):
    position: int = 0
    hash: str = GENESIS
    time: str = ""


class Record(Frozen):
    hash: str
    format: Literal[1]
    position: int
    scope: str
    name: str
    version: int
    # UTC, in ISO 8601 with microseconds, so that text order is time order.
    time: str
    actor: str
    authenticated: bool = False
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
        return [tree for tree in self.event.trees() if tree]

    def texts(self) -> list[Digest]:
        return [text for text in (self.reason, *self.event.texts()) if text]

    def blobs(self, contents: Contents) -> set[Digest]:
        """Every blob that this record needs."""
        return contents.reachable(self.trees()).union(self.texts())


class Sealed(NamedTuple):
    """A record beside the exact bytes that its hash covers."""

    record: Record
    state: bytes


def sealed(fact: Fact, key: SkillKey, version: int, after: Head, now: str) -> Sealed:
    event = {"type": fact.event.type, **fact.event.model_dump(exclude_defaults=True)}
    fields = {
        "format": FORMAT,
        "position": after.position + 1,
        "scope": key.scope,
        "name": key.name,
        "version": version,
        # A clock that steps back must not reorder the history.
        "time": max(now, after.time),
        "actor": fact.actor.name,
        **({"authenticated": True} if fact.actor.authenticated else {}),
        **({"reason": fact.reason} if fact.reason else {}),
        "event": event,
    }
    body = orjson.dumps(fields)
    state = seal(link(after.hash, body), body)
    return Sealed(read_record(state), state)


def read_record(state: bytes) -> Record:
    try:
        record: Record = Record.__pydantic_validator__.validate_json(state)
    except ValidationError as error:
        for problem in error.errors():
            if problem["loc"] == ("format",) and isinstance(problem["input"], int):
                check_format(problem["input"])
        raise StoreError("An event in the history is damaged; run `skilltrail verify` to find it.") from error
    return record
