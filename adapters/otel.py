"""Uses of skills as OpenTelemetry spans, by the GenAI convention for a tool that loads a skill."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from skilltrail.adapters.agents.run_uses import TOOL
from skilltrail.adapters.extras import needs_extra

if TYPE_CHECKING:
    from skilltrail.adapters.agents.manager import SkillManager
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Message, Subscription

with needs_extra("otel"):
    from opentelemetry import trace

# Uses that never report an outcome must not pile up.
MAX_OPEN_SPANS = 10_000
# The convention requires a tool's name, also where a program took the skill or another process did.
_UNKNOWN_TOOL = "load_skill"
_ATTRIBUTES = {
    "gen_ai.skill.name": "skill",
    "gen_ai.agent.name": "agent",
    "gen_ai.conversation.id": "run_id",
    "skilltrail.scope": "scope",
    "skilltrail.revision": "revision",
    "skilltrail.channel": "channel",
    "skilltrail.digest": "digest",
    "skilltrail.invocation": "invocation",
    "skilltrail.outcome": "outcome",
}


def instrument(
    source: SkillManager | SkillRepository, tracer_provider: trace.TracerProvider | None = None
) -> Subscription:
    """Makes a span of each use through a manager or repository, under the span that is current then."""
    return source.bus.subscribe("skill:*", Spans(tracer_provider))


class Spans:
    """A subscriber that turns uses into spans. Call it with each event, from a bus or from a follower."""

    def __init__(self, tracer_provider: trace.TracerProvider | None = None) -> None:
        self._tracer = trace.get_tracer("skilltrail", tracer_provider=tracer_provider)
        self._recent: dict[str, trace.Span] = {}

    def __call__(self, event: Message) -> None:
        if event["type"] == "skill:invoked":
            self._invoked(event)
        elif event["type"] == "skill:completed":
            self._completed(event)

    def _invoked(self, event: Message) -> None:
        span = self._start(event, started := _nanoseconds(event))
        if not event.get("timed"):
            span.end(started)
        self._recent[event["invocation"]] = span
        if len(self._recent) > MAX_OPEN_SPANS:
            oldest = self._recent.pop(next(iter(self._recent)))
            if oldest.is_recording():
                oldest.end()

    def _completed(self, event: Message) -> None:
        ended = _nanoseconds(event)
        span = self._recent.pop(event["invocation"], None)
        if span is None:
            span = self._start(event, ended - int(event["duration_ms"] * 1e6))
        if not span.is_recording():  # No outcome was expected, and one use has one span.
            return
        span.set_attributes(_attributes(event))
        if event["outcome"] != "succeeded":
            span.set_attribute("error.type", "_OTHER")
            span.set_status(trace.StatusCode.ERROR)
        span.end(ended)

    def _start(self, event: Message, started: int) -> trace.Span:
        tool = TOOL.get() or _UNKNOWN_TOOL
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, **_attributes(event)}
        name = f"execute_tool {tool} {event['skill']}"
        return self._tracer.start_span(name, attributes=attributes, start_time=started)


def _attributes(event: Message) -> dict[str, str | int]:
    return {name: event[field] for name, field in _ATTRIBUTES.items() if event.get(field) is not None}


def _nanoseconds(event: Message) -> int:
    return round(datetime.fromisoformat(event["timestamp"]).timestamp() * 1e6) * 1000
