"""The whole loop for a pydantic-ai agent: declares its tools, observes its runs, offers what it learned."""

import asyncio
import os
import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext, ToolDenied
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator

from skilltrail.adapters.agents.answers import log_failure, logging_failure
from skilltrail.adapters.learning.executor import REQUEST, Arguments, Denied, Execution, Unconfirmed
from skilltrail.adapters.learning.recording import ObservedCall
from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.toolbox import Tool
from skilltrail.repository import SkillRepository
from skilltrail.types import Learning


class _AgentRun:
    """The tools and calls of one run. Nothing that goes wrong in here reaches the agent."""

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


@dataclass
class LearningCapability(AbstractCapability[Any]):
    """The learning loop as a capability. With no `agent`, it is the manager's or else the running one."""

    repository: SkillRepository
    observe: Callable[..., object]
    agent: str | None = None
    _run: _AgentRun | None = field(default=None, repr=False)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        actor = self.repository.actor
        name = self.agent or (actor.name if actor.is_agent else ctx.agent and ctx.agent.name)
        try:
            agent = agent_named(name or "agent")
            return replace(self, _run=_AgentRun(self.repository.learning, self.observe, agent))
        except InvalidInputError as error:
            log_failure("This run is not observed.", error)
            return self

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return _WithLearnedTools(toolset, self._run) if self._run else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Arguments,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        started = time.perf_counter()
        try:
            return await handler(args)
        finally:
            if self._run:
                self._run.durations[call.tool_call_id] = (time.perf_counter() - started) * 1000

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        if self._run is None:
            return await handler()
        try:
            result = await handler()
        except Exception:
            await asyncio.to_thread(self._run.finish, self._run.messages, ctx.run_id, succeeded=False)
            raise
        # A run that waits for a person is observed whole, when it has been resumed.
        if not isinstance(result.output, DeferredToolRequests):
            await asyncio.to_thread(self._run.finish, result.all_messages(), ctx.run_id, succeeded=True)
        return result


@dataclass
class _WithLearnedTools(WrapperToolset[Any]):
    run: _AgentRun

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self.run.messages = ctx.messages
        tools = await super().get_tools(ctx)
        own = {name: tool.tool_def for name, tool in tools.items() if tool.tool_def.kind != "output"}
        if own.keys() - self.run.tools.keys():
            await asyncio.to_thread(self.run.add_tools, own)
        offered = self.run.offered.items()
        learned = {name: self._tool(skill) for name, skill in offered if own.keys() >= {*skill.steps}}
        return learned | tools

    async def call_tool(
        self, name: str, tool_args: Arguments, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if name in self.run.tools or name not in self.run.offered:
            return await super().call_tool(name, tool_args, ctx, tool)
        if not isinstance(ctx.model, Model):
            raise ToolFailed(f"{name} cannot run on this kind of model; use the other tools.")
        learning, agent = self.run.learning, self.run.agent
        execution = Execution(learning, agent, _AgentTools(ctx, self.run), ctx.model, ctx.run_id)
        try:
            result = await execution.run(self.run.offered[name].name, tool_args["request"])
        except SkillError as error:
            raise ToolFailed(str(error)) from error
        finally:
            ctx.usage.incr(replace(execution.usage, tool_calls=0))  # The agent has counted those itself.
        if not result.succeeded:
            raise ToolFailed(result.text)
        return result.text

    def _tool(self, skill: LearnedSkill) -> ToolsetTool[Any]:
        definition = ToolDefinition(
            name=skill.tool_name,
            description=skill.description,
            parameters_json_schema=REQUEST.json_schema(),
            sequential=any(self.run.tools[name].sequential for name in skill.constituents),
        )
        validator = cast(SchemaValidator, REQUEST.validator)
        return ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=validator)


class _AgentTools:
    """Calls go through the agent's own tool manager, so its validators, hooks and approvals all apply."""

    def __init__(self, ctx: RunContext[Any], run: _AgentRun) -> None:
        assert ctx.tool_manager is not None
        self._manager = ctx.tool_manager
        self.definitions = {tool.name: tool for tool in self._manager.tool_defs if tool.name in run.tools}

    async def call(self, name: str, arguments: Arguments, *, needs_confirmation: bool) -> object:
        if needs_confirmation and self.definitions[name].kind != "unapproved":
            raise Unconfirmed  # Whoever asks for this one does so outside pydantic-ai.
        call = ToolCallPart(name, arguments, f"learned-{os.urandom(8).hex()}")
        try:
            result = await self._manager.handle_call(call, wrap_validation_errors=False)
        except (ApprovalRequired, CallDeferred):
            raise Unconfirmed from None
        if isinstance(result, ToolDenied):
            raise Denied
        return result
