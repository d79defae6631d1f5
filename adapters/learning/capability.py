"""The whole loop for a pydantic-ai agent: declares its tools, observes its runs, offers what it learned."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, cast

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext, ToolDenied
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator

from skilltrail.adapters.agents.answers import log_failure
from skilltrail.adapters.learning.agent_run import AgentRun
from skilltrail.adapters.learning.executor import REQUEST, Arguments, Denied, Execution, Unconfirmed
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.repository import SkillRepository


@dataclass
class LearningCapability(AbstractCapability[Any]):
    """The learning loop as a capability. With no `agent`, it is the manager's or else the running one."""

    repository: SkillRepository
    observe: Callable[..., object]
    agent: str | None = None
    _run: AgentRun | None = field(default=None, repr=False)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> LearningCapability:
        actor = self.repository.actor
        name = self.agent or (actor.name if actor.is_agent else ctx.agent and ctx.agent.name)
        try:
            agent = agent_named(name or "agent")
            return replace(self, _run=AgentRun(self.repository.learning, self.observe, agent))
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
    run: AgentRun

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

    def __init__(self, ctx: RunContext[Any], run: AgentRun) -> None:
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
