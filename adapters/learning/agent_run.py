"""One run of a pydantic-ai agent, as learning sees it. Nothing that goes wrong in here reaches the agent."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.tools import ToolDefinition

from skilltrail.adapters.agents.answers import logging_failure
from skilltrail.adapters.learning.recording import ObservedCall
from skilltrail.domain.actors import Actor
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.toolbox import Tool

if TYPE_CHECKING:
    from skilltrail.service.learning.loop import Learning


class AgentRun:
    """The tools and calls of one run. `observe` is a manager's."""

    def __init__(self, learning: Learning, observe: Callable[..., object], agent: Actor) -> None:
        self.learning = learning
        self._observe = observe
        self.agent = agent
        # The list that the run adds to, for when it ends without a result.
        self.messages: Sequence[ModelMessage] = ()
        self.durations: dict[str, float] = {}
        # All that the agent has had at any step.
        self.tools: dict[str, ToolDefinition] = {}
        self.offered: dict[str, LearnedSkill] = {}

    def add_tools(self, tools: Mapping[str, ToolDefinition]) -> None:
        """Declares tools at the start of the run or as it gains them, and finds the skills to offer."""
        self.tools |= tools
        self.offered = {}
        with logging_failure("No learned skill is offered in this run."):
            self._declare(all_known=False)
            self.offered = self.learning.runnable_skills(self.agent, self.tools)

    def finish(self, messages: Sequence[ModelMessage], run_id: str | None, *, succeeded: bool) -> None:
        """Observes the run."""
        if succeeded:
            with logging_failure("The agent's tools were not declared."):
                self._declare(all_known=True)
        with logging_failure("A run was not observed."):
            task, calls = _last_exchange(messages, self.durations, {*self.tools, *self.offered})
            self._observe(self.agent.name, calls, succeeded=succeeded, task=task, run_id=run_id)

    def _declare(self, *, all_known: bool) -> None:
        """A tool may appear only at a later step, so none counts as gone until the run is over."""
        earlier = self.learning.last_declared(self.agent, self.tools)
        kept = () if all_known else (earlier.tools or {}).values()
        present = (_declaration(tool, earlier.tool(name)) for name, tool in self.tools.items())
        self.learning.declare_tools(self.agent, [*kept, *present], earlier.granted)


def _declaration(tool: ToolDefinition, known: Tool) -> Tool:
    """What a tool's metadata leaves unsaid stays as its operator last declared it."""
    stated = tool.metadata or {}
    hinted = bool(tool.annotations and tool.annotations.destructive)
    return Tool(
        tool.name,
        tool.description or "",
        stated.get("permissions", known.permissions),
        stated.get("destructive", known.destructive or hinted),
        tool.kind == "unapproved" or stated.get("needs_confirmation", known.needs_confirmation),
    )


def _last_exchange(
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
