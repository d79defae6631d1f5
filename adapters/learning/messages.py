"""Finds a run's calls in pydantic-ai's messages."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart, UserPromptPart

from skilltrail.adapters.learning.recording import ObservedCall


def last_exchange(
    messages: Sequence[ModelMessage], durations: Mapping[str, float], tools: Container[str]
) -> tuple[str | None, list[ObservedCall]]:
    """The user's latest prompt, and the calls of these tools since. One that has no result has failed."""
    task: str | None = None
    calls: list[ObservedCall] = []
    waiting: dict[str, ObservedCall] = {}
    for message in messages:
        prompts = [part.content for part in message.parts if isinstance(part, UserPromptPart)]
        # A tool's images come back as a user's prompt too, beside its result.
        if prompts and not any(isinstance(part, ToolReturnPart) for part in message.parts):
            texts = [prompts[-1]] if isinstance(prompts[-1], str) else prompts[-1]
            task, calls = " ".join(text for text in texts if isinstance(text, str)), []
        for part in message.parts:
            if isinstance(part, ToolCallPart) and part.tool_name in tools:
                duration = durations.get(part.tool_call_id)
                call = ObservedCall(
                    tool=part.tool_name, input=part.args_as_dict(), succeeded=False, duration_ms=duration
                )
                calls.append(call)
                waiting[part.tool_call_id] = call
            elif isinstance(part, ToolReturnPart) and part.tool_call_id in waiting:
                waiting.pop(part.tool_call_id)["succeeded"] = part.outcome == "success"
    return task, calls
