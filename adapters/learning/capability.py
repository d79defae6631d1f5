"""The whole loop for a pydantic-ai agent: declares its tools, observes its runs, offers what it learned."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, cast

from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext, ToolDenied
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator

from skilltrail.adapters.learning.executor import REQUEST, Arguments, Denied, Execution, Unconfirmed
from skilltrail.adapters.learning.messages import last_exchange
from skilltrail.domain.actors import Actor, agent_named
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.learning.skills import LearnedSkill
from skilltrail.domain.learning.toolbox import Tool, Toolbox, toolbox_of
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.service.candidacy import declared_toolbox
from skilltrail.service.equipping import declare_tools, runnable_skills

if TYPE_CHECKING:
    from skilltrail.adapters.agents.learning import LearningManager

log = logging.getLogger("skilltrail")


@dataclass
class Learning(AbstractCapability[Any]):
    """`agent` None means the manager's own agent, or else the name of the pydantic-ai agent."""

    manager: LearningManager
    agent: str | None = None
    _run: _Run | None = field(default=None, repr=False)

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def for_run(self, ctx: RunContext[Any]) -> Learning:
        actor = self.manager.repository.actor
        name = self.agent or (actor.name if actor.is_agent else ctx.agent and ctx.agent.name)
        try:
            return replace(self, _run=_Run(self.manager, agent_named(name or "agent")))
        except InvalidInputError as error:
            log.warning("This run is not observed. %s", error)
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
            await asyncio.to_thread(self._run.observe, self._run.messages, ctx.run_id, succeeded=False)
            raise
        # A run that waits for a person is observed whole, when it has been resumed.
        if not isinstance(result.output, DeferredToolRequests):
            await asyncio.to_thread(self._run.observe, result.all_messages(), ctx.run_id, succeeded=True)
        return result


class _Run:
    """Nothing that goes wrong in here may reach the agent."""

    def __init__(self, manager: LearningManager, agent: Actor) -> None:
        self.manager = manager
        self.agent = agent
        # The list that the run adds to, for when it ends without a result.
        self.messages: Sequence[ModelMessage] = ()
        self.durations: dict[str, float] = {}
        self.tools: dict[str, ToolDefinition] = {}
        self.offered: dict[str, LearnedSkill] = {}

    def equip(self, tools: Mapping[str, ToolDefinition]) -> None:
        """At the start of the run, and again if it gains tools."""
        self.tools |= tools
        self.offered = {}
        library = self.manager.repository
        try:
            earlier = declared_toolbox(library.views, self.agent.name)
            declared = [_declaration(tool, earlier) for tool in self.tools.values()]
            declare_tools(library, self.agent, toolbox_of(declared, earlier.granted))
            runnable = runnable_skills(library, self.agent, self.tools)
            self.offered = {skill.tool_name: skill for _, skill in runnable}
        except Exception as error:
            log.warning("No learned skill is offered in this run. %s", redact_text(str(error)))

    def observe(self, messages: Sequence[ModelMessage], run_id: str | None, *, succeeded: bool) -> None:
        try:
            task, calls = last_exchange(messages, self.durations, {*self.tools, *self.offered})
            self.manager.observe(self.agent.name, calls, succeeded=succeeded, task=task, run_id=run_id)
        except Exception as error:
            log.warning("A run was not observed. %s", redact_text(str(error)))


def _declaration(tool: ToolDefinition, earlier: Toolbox) -> Tool:
    """What a tool's metadata leaves unsaid stays as its operator last declared it."""
    known, stated = earlier.tool(tool.name), tool.metadata or {}
    hinted = bool(tool.annotations and tool.annotations.destructive)
    return Tool(
        tool.name,
        tool.description or "",
        stated.get("permissions", known.permissions),
        stated.get("destructive", known.destructive or hinted),
        tool.kind == "unapproved" or stated.get("needs_confirmation", known.needs_confirmation),
    )


@dataclass
class _WithLearnedTools(WrapperToolset[Any]):
    run: _Run

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        self.run.messages = ctx.messages
        tools = await super().get_tools(ctx)
        own = {name: tool.tool_def for name, tool in tools.items() if tool.tool_def.kind != "output"}
        if own.keys() - self.run.tools.keys():
            await asyncio.to_thread(self.run.equip, own)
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
        library, agent = self.run.manager.repository, self.run.agent
        execution = Execution(library, agent, _AgentTools(ctx, self.run), ctx.model, ctx.run_id)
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

    def __init__(self, ctx: RunContext[Any], run: _Run) -> None:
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
