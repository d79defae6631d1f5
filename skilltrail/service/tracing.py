"""Recording uses of skills in the usage log, and publishing them."""

import os
from typing import Any, NamedTuple

from skilltrail.domain.clock import now
from skilltrail.domain.errors import StoreError
from skilltrail.domain.limits import MAX_RUN_ID_LENGTH
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.tree import DOCUMENT
from skilltrail.projections.database import short_lock_timeout
from skilltrail.service.library import Library

UNREVIEWED = "unreviewed"


class Use(NamedTuple):
    """One handing of a skill's text to an agent."""

    skill: str
    scope: str
    revision: int | None
    # The tree's digest, or UNREVIEWED for a source skill, whose bytes are not stored.
    digest: str
    agent: str
    run_id: str | None
    # Ties an outcome to its use.
    invocation: str
    # The channel that the agent, or the folder that it read, follows.
    channel: str | None = None

    def as_event(self) -> dict[str, Any]:
        """The fields of its events. Only a use on a channel has `channel`."""
        fields = {**self._asdict(), "name": self.skill}
        if not self.channel:
            del fields["channel"]
        return fields


class Invocation:
    """A use that is under way. Both attributes are None where there was no such skill."""

    def __init__(self, use: Use | None = None) -> None:
        self.use = use
        self.instructions: str | None = None
        self.succeeded = True

    def fail(self) -> None:
        """Makes the outcome `failed` without raising."""
        self.succeeded = False


def record_use(
    library: Library,
    key: SkillKey,
    revision: int | None,
    digest: str | None,
    *,
    channel: str | None = None,
    run_id: str | None = None,
    timed: bool = False,
) -> Use:
    """Records that the library's actor was handed a skill. `timed` says that an outcome will follow.

    `channel` is that of the folder which the skill came from, and by default the library's.
    """
    run_id = None if run_id is None else redact_text(str(run_id))[:MAX_RUN_ID_LENGTH]
    served = key.name, key.scope, revision, digest or UNREVIEWED
    use = Use(*served, library.actor.name, run_id, os.urandom(8).hex(), channel or library.channel)
    if digest and not key.is_source:
        library.seen.note_files(library.actor, key, [DOCUMENT], digest)
    record(library, "skill:invoked", use.as_event() | ({"timed": True} if timed else {}))
    return use


def record_outcome(library: Library, use: Use, *, succeeded: bool, duration_ms: float) -> None:
    """Records how a use came out."""
    outcome = "succeeded" if succeeded else "failed"
    fields = {**use.as_event(), "outcome": outcome, "duration_ms": duration_ms}
    record(library, "skill:completed", fields)


def record(library: Library, kind: str, fields: dict[str, Any]) -> None:
    """Logs and publishes redacted `fields`. A log that cannot be written never stops the agent."""
    message = {"type": kind, "timestamp": now(), **fields}
    try:
        with short_lock_timeout():
            message["position"] = library.store.usage.append(message)
    except StoreError as error:
        library.warn(f"A {kind} event was not recorded. {error}")
    library.bus.publish(message)
