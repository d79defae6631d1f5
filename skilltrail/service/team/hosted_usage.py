"""The usage log as a server offers it.

A client's events are checked, redacted again, and put in its token's name.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, StrictBool, TypeAdapter, ValidationError

from skilltrail.domain.actors import Actor, agent_named, is_agent
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.commands import Moment, Scope, invalid_input
from skilltrail.domain.errors import SkillError
from skilltrail.domain.events import Frozen
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.projections.holdings import HolderKind
from skilltrail.projections.tallies import OBSERVED
from skilltrail.projections.usage import UsageFilter, UsageLog, UsageState
from skilltrail.projections.use_index import UseCount, UseQuery
from skilltrail.service.audit.moments import period_of
from skilltrail.service.learning.observer import MAX_CALLS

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
    channel: Label | None = None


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


class _Holding(Frozen):
    kind: HolderKind
    place: Annotated[str, Field(max_length=4_096), AfterValidator(_redacted)]
    scope: Annotated[Scope, AfterValidator(_redacted)]
    channel: Label | None
    position: Annotated[int, Field(ge=0, lt=2**63)]
    names: list[Label] | None = None
    revisions: dict[Label, Annotated[int, Field(ge=0, lt=2**31)]] = {}


class _Held(_Event):
    type: Literal["skill:held"]
    machine: Label
    machine_id: Hex
    process: Label
    holdings: list[_Holding]


_ANY_EVENT: TypeAdapter[_Invoked | _Completed | _Observed | _Held] = TypeAdapter(
    Annotated[_Invoked | _Completed | _Observed | _Held, Field(discriminator="type")]
)


class UsagePage(NamedTuple):
    """Some events, the last position that was looked at, and whether more may follow."""

    events: list[dict[str, Any]]
    position: int
    more: bool


class UseTable(NamedTuple):
    """Counts of uses as bare rows, since there can be many."""

    columns: Sequence[str]
    rows: list[tuple[object, ...]]


class HostedUsage:
    """A UsageLog, as far as a token's bearer may use it."""

    def __init__(self, log: UsageLog, actor: Actor) -> None:
        self._log, self._actor = log, actor
        self.position, self.totals, self.gaps = log.position, log.totals, log.gaps

    def deliver(self, batch: str, events: Sequence[object]) -> dict[int, SkillError]:
        """Takes a batch once. Bad events must not block an outbox, so their errors are returned by index."""
        accepted, refused = [], {}
        for index, fields in enumerate(events):
            try:
                accepted.append(_accepted(fields, self._actor))
            except SkillError as error:
                refused[index] = error
        # Under the sender's name, so that nobody can use up the name of another's batch.
        self._log.deliver(f"{self._actor.name} {batch}", accepted)
        return refused

    def find(self, text: str, since: str | None, until: str | None, after: int, limit: int) -> UsagePage:
        """The events of a period that contain a text."""
        page = self._log.find(UsageFilter(text, *period_of(since, until)), after, limit)
        # That a withheld event matches would tell what is in it.
        shown = [self.disclosed(event) for event in page if not text or self._may_see(event)]
        return UsagePage(shown, page[-1]["position"] if page else after, bool(page) and len(page) == limit)

    def count(self, *, since: str | None, until: str | None, **query: Any) -> UseTable:
        """The uses that match a UseQuery's fields. How an observed run came out is part of its content."""
        start, end = period_of(since, until)
        shown = (
            it if self._may_see({"type": OBSERVED, "agent": it.agent}) else it._replace(observed=None)
            for it in self._log.count(UseQuery(since=start, until=end, **query))
        )
        return UseTable(UseCount._fields, list(map(tuple, shown)))

    def reports(self) -> list[dict[str, Any]]:
        """What each machine and process last said that it holds, for reviewers."""
        self._actor.require("decide", "see what machines hold")
        return self._log.reports()

    def disclosed(self, event: dict[str, Any]) -> dict[str, Any]:
        """An event, less the content of a run that the actor may not see."""
        kept = ("type", "timestamp", "agent", "position", "cursor")
        return event if self._may_see(event) else {name: event[name] for name in kept if name in event}

    def hash_key(self) -> bytes:
        """The key of input hashes, for those who record runs."""
        self._actor.require("propose", "record a run")
        return self._log.hash_key()

    def state(self) -> UsageState:
        """The log's state, for a reviewer's backup."""
        self._actor.require("decide", "back up the usage log")
        return self._log.state()

    def prune(self, before: str) -> int:
        """Removes old events, for an admin."""
        self._actor.require("administer", "prune the usage log")
        return self._log.prune(before)

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None:
        """Replaces events, for an admin's purge."""
        self._actor.require("administer", "purge the usage log")
        self._log.rewrite(events)

    def _may_see(self, event: dict[str, Any]) -> bool:
        """A run holds an agent's own words, and its users', which nobody has reviewed."""
        actor = self._actor
        return event["type"] != OBSERVED or event["agent"] == actor.name or actor.may("decide")


def _accepted(fields: object, sender: Actor) -> dict[str, Any]:
    try:
        event = _ANY_EVENT.validate_python(fields)
    except ValidationError as error:
        raise invalid_input(error) from None
    # An event may be old, having waited in an outbox. One from the future would never be pruned.
    moment = min(timestamp(event.timestamp), now())
    stored = {"type": event.type, **event.model_dump(), "timestamp": moment, "agent": sender.name}
    if isinstance(event, _Observed):
        sender.require("propose", "record a run")
        if sender.may("decide") and is_agent(event.agent):
            # A person may hand in an agent's logs, and is named beside it.
            stored |= {"agent": agent_named(event.agent).name, "recorded_by": sender.name}
    elif isinstance(event, _Use):
        stored["name"] = event.skill
        stored["channel"] = sender.channel or event.channel
        for optional in ("timed", "channel"):
            if not stored.get(optional):
                stored.pop(optional, None)
    return stored
