"""Skills for a pydantic-ai agent: `Agent(model, capabilities=[Skills(manager)])`."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from skilltrail.adapters.agents.integration import Integration, SkillRun
from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.extras import needs_extra

with needs_extra("llm"):
    from pydantic_ai import AgentRunResult, FunctionToolset, RunContext, ToolCallPart, ToolDefinition
    from pydantic_ai.capabilities import (
        AbstractCapability,
        Capability,
        CombinedCapability,
        WrapRunHandler,
        WrapToolExecuteHandler,
    )


class Skills(AbstractCapability[Any]):
    """Gives each run the current skills, the tools and unread feedback, and records its uses and its outcome.

    `agent` is the name in the history: by default the manager's own if it is an agent's, else the pydantic-ai
    agent's. `user` gives the id of a run's end user. For `skills` and `propose`, see `Integration`.
    """

    def __init__(
        self,
        manager: SkillManager | None = None,
        agent: str | None = None,
        *,
        skills: Sequence[str] | None = None,
        propose: bool = True,
        user: Callable[[RunContext[Any]], str] | None = None,
    ) -> None:
        self._integration = Integration(manager, agent, skills=skills, propose=propose)
        self.manager = self._integration.manager
        self._toolset = FunctionToolset[Any](self._integration.functions)
        self._user = user

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        manager, name = self.manager, self._integration.agent
        if name is None and ctx.agent and not manager.repository.actor.is_agent:
            name = ctx.agent.name
        user = None if self._user is None else self._user(ctx) or ""
        run = SkillRun(self._integration, name, ctx.run_id, user)
        skills = Capability[Any](
            instructions=await asyncio.to_thread(run.list_skills), toolsets=[self._toolset]
        )
        parts: list[AbstractCapability[Any]] = [skills, _InRun(self._integration, run)]
        if manager.learning:
            parts.append(await (await asyncio.to_thread(self._learning, name)).for_run(ctx))
        return CombinedCapability(parts)

    def _learning(self, name: str | None) -> AbstractCapability[Any]:
        """The agent learns from the runs of all its end users."""
        return self.manager.learning_capability(
            self._integration.backend_of(name, None).repository.actor.name
        )


class _InRun(AbstractCapability[Any]):
    """Puts one run of pydantic-ai's inside a `SkillRun`."""

    def __init__(self, integration: Integration, run: SkillRun) -> None:
        self._integration = integration
        self._run = run

    def get_instructions(self) -> Callable[[], str]:
        return lambda: self._run.feedback

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        async with self._run:
            return await handler()

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        with self._integration.activated(self._run):  # A tool may run in another task than `wrap_run`.
            result = await handler(args)
        await self._run.anote_call(call.tool_name, args, result)
        return result
