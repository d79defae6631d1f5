"""The routes of the usage log."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from skilltrail.adapters.storage.local import LocalStore
from skilltrail.adapters.storage.shared.outbox import BATCH_EVENTS
from skilltrail.adapters.team.access import ApiCall
from skilltrail.adapters.team.routes import MAX_ENTRIES, Name
from skilltrail.adapters.wire import encode_error
from skilltrail.domain.clock import timestamp
from skilltrail.domain.commands import Moment
from skilltrail.domain.errors import SkillError
from skilltrail.domain.events import Frozen
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.projections.usage import UsageFilter
from skilltrail.service.audit.moments import period_of
from skilltrail.service.team.usage import accepted, as_seen_by, is_open_to


class _Batch(Frozen):
    batch: Name
    events: Annotated[list[Any], Field(max_length=BATCH_EVENTS)]


class _Prune(Frozen):
    before: Moment


class _Rewritten(BaseModel):
    model_config = ConfigDict(extra="allow")

    position: Annotated[PositiveInt, Field(lt=2**63)]
    type: str
    timestamp: str
    agent: str


class _Rewrite(Frozen):
    events: list[_Rewritten]


def deliver(call: ApiCall) -> object:
    """One bad event must not hold up a client's outbox for ever, so the others are taken."""
    batch, store, sender = call.parsed(_Batch), call.repository.store, call.repository.actor
    assert isinstance(store, LocalStore)
    events, refused = [], []
    for index, fields in enumerate(batch.events):
        try:
            events.append(accepted(fields, sender))
        except SkillError as error:
            refused.append({"index": index, **encode_error(error), "message": redact_text(str(error))})
    # Under the sender's name, so that nobody can use up the name of another's batch.
    store.receive_usage(f"{sender.name} {batch.batch}", events)
    return {"accepted": len(events), "refused": refused}


def find(call: ApiCall) -> object:
    wanted = UsageFilter(call.text("containing") or "", *period_of(call.text("since"), call.text("until")))
    after, limit = call.number("after", 0), call.number("limit", MAX_ENTRIES, MAX_ENTRIES)
    page, reader = call.repository.store.usage.find(wanted, after, limit), call.repository.actor
    # That a withheld event matches would tell what is in it.
    shown = [event for event in page if not wanted.containing or is_open_to(reader, event)]
    return {
        "events": [as_seen_by(reader, event) for event in shown],
        "position": page[-1]["position"] if page else after,
        "more": bool(page) and len(page) == limit,
    }


def position(call: ApiCall) -> object:
    return {"position": call.repository.store.usage.position()}


def totals(call: ApiCall) -> object:
    name = call.text("name")
    key = SkillKey(call.text("scope") or USER, name) if name else None
    return {"totals": [each._asdict() for each in call.repository.store.usage.totals(key)]}


def key(call: ApiCall) -> object:
    return {"key": call.repository.store.usage.hash_key().hex()}


def state(call: ApiCall) -> object:
    position, key, totals = call.repository.store.usage.state()
    return {"position": position, "key": key.hex(), "totals": [each._asdict() for each in totals]}


def prune(call: ApiCall) -> object:
    return {"pruned": call.repository.store.usage.prune(timestamp(call.parsed(_Prune).before))}


def rewrite(call: ApiCall) -> object:
    events = call.parsed(_Rewrite).events
    call.repository.store.usage.rewrite({event.position: event.model_dump() for event in events})
    return {"rewritten": len(events)}
