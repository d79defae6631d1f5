"""Recording uses of skills in the usage log, and publishing them."""

from __future__ import annotations

import logging
import os
from typing import Any, NamedTuple

from skilltrail.domain.clock import now
from skilltrail.domain.errors import StoreError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.service.library import Library

log = logging.getLogger("skilltrail")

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


def record_use(
    library: Library, key: SkillKey, revision: int | None, digest: str | None, *, run_id: str | None = None
) -> Use:
    """The agent is the library's actor."""
    run_id = run_id and redact_text(run_id)
    use = Use(
        key.name, key.scope, revision, digest or UNREVIEWED, library.actor.name, run_id, os.urandom(8).hex()
    )
    record(library, "skill:invoked", {**use._asdict(), "name": use.skill})
    return use


def record_outcome(library: Library, use: Use, *, succeeded: bool, duration_ms: float) -> None:
    outcome = "succeeded" if succeeded else "failed"
    fields = {**use._asdict(), "name": use.skill, "outcome": outcome, "duration_ms": duration_ms}
    record(library, "skill:completed", fields)


def record(library: Library, kind: str, fields: dict[str, Any]) -> None:
    """`fields` must be redacted already. A log that cannot be written never stops the agent."""
    message = {"type": kind, "timestamp": now(), **fields}
    try:
        message["position"] = library.store.usage.append(message)
    except StoreError as error:
        log.warning("A %s event was not recorded. %s", kind, error)
    library.bus.publish(message)
