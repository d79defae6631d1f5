"""Usage events from clients: checked, redacted again, and put in the name of their token."""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, TypeAdapter, ValidationError

from skilltrail.domain.actors import Actor, agent_named, is_agent
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.commands import Moment, Scope, invalid_input
from skilltrail.domain.events import Frozen
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.projections.tallies import OBSERVED
from skilltrail.service.learning.observing import MAX_CALLS

# Names repeat from event to event.
_redacted = lru_cache(maxsize=4_096)(redact_text)
Label = Annotated[str, Field(max_length=256, pattern=r"^[^\x00]*$"), AfterValidator(_redacted)]
Hex = Annotated[str, Field(pattern=r"^[0-9a-f]{0,64}$")]
Milliseconds = Annotated[float, Field(ge=0, lt=1e15)]


class _Event(Frozen):
    timestamp: Moment
    agent: Label = ""


class _Use(_Event):
    skill: Label
    name: Label = ""
    scope: Annotated[Scope, AfterValidator(_redacted)]
    revision: Annotated[int, Field(ge=0, lt=2**31)] | None
    digest: Hex | Literal["unreviewed"]
    run_id: Label | None = None
    invocation: Hex = ""


class _Invoked(_Use):
    type: Literal["skill:invoked"]
    timed: StrictBool = False


class _Completed(_Use):
    type: Literal["skill:completed"]
    outcome: Literal["succeeded", "failed"]
    duration_ms: Milliseconds


class _Call(Frozen):
    tool: Label
    input_hash: Hex = ""
    succeeded: StrictBool = True
    duration_ms: Milliseconds | None = None
    turn: Annotated[int, Field(gt=-(2**63), lt=2**63)] = 0


class _Observed(_Event):
    type: Literal["skill:trajectory_observed"]
    run_id: Label
    succeeded: StrictBool = True
    task: Annotated[str, Field(max_length=10_000), AfterValidator(redact_text)] | None = None
    calls: Annotated[list[_Call], Field(max_length=MAX_CALLS)]


_ANY_EVENT: TypeAdapter[_Invoked | _Completed | _Observed] = TypeAdapter(
    Annotated[_Invoked | _Completed | _Observed, Field(discriminator="type")]
)


def accepted(fields: object, sender: Actor) -> dict[str, Any]:
    try:
        event = _ANY_EVENT.validate_python(fields)
    except ValidationError as error:
        raise invalid_input(error) from None
    # An event may be old, having waited in an outbox. One from the future would never be pruned.
    moment = min(timestamp(event.timestamp), now())
    stored = {"type": event.type, **event.model_dump(), "timestamp": moment, "agent": sender.name}
    if isinstance(event, _Observed):
        sender.require("propose", "record a run")
        if sender.may("review") and is_agent(event.agent):
            # A person may hand in an agent's logs, and is named beside it.
            stored |= {"agent": agent_named(event.agent).name, "recorded_by": sender.name}
    else:
        stored["name"] = event.skill
        if not stored.get("timed"):
            stored.pop("timed", None)
    return stored


def is_open_to(reader: Actor, event: dict[str, Any]) -> bool:
    """A run holds an agent's own words, which nobody has reviewed."""
    return event["type"] != OBSERVED or event["agent"] == reader.name or reader.may("review")


def as_seen_by(reader: Actor, event: dict[str, Any]) -> dict[str, Any]:
    if is_open_to(reader, event):
        return event
    return {
        name: event[name] for name in ("type", "timestamp", "agent", "position", "cursor") if name in event
    }
