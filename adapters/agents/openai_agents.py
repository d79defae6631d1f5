"""Skills for the OpenAI Agents SDK: `skills.add_to(agent)`, run inside `with skills.run():`."""

import json
from contextlib import suppress
from typing import Any, TypeVar

from skilltrail.adapters.agents.integration import Integration
from skilltrail.adapters.extras import needs_extra

with needs_extra("openai-agents"):
    from agents import Agent, AgentHooks, RunContextWrapper, Tool, function_tool
    from agents.tool_context import ToolContext

Context = TypeVar("Context")


class OpenAISkills(Integration):
    """Gives each run the current skills, the tools and unread feedback, and records its uses and its outcome.

    The SDK has no hook for a run that raises, which is why a run is a block of your own.
    """

    def add_to(self, agent: Agent[Context]) -> Agent[Context]:
        """A copy of the agent that has skills, beside its own instructions, tools and hooks."""

        async def instructions(context: RunContextWrapper[Context], current: Agent[Context]) -> str:
            own = await current.clone(instructions=agent.instructions).get_system_prompt(context)
            return "\n\n".join(filter(None, (own, self.current_run.instructions)))

        tools = [*agent.tools, *map(function_tool, self.functions)]
        return agent.clone(instructions=instructions, tools=tools, hooks=_Hooks(self, agent.hooks))


class _Hooks(AgentHooks[Any]):
    """An agent has one set of hooks, so these pass everything on to its own."""

    def __init__(self, skills: OpenAISkills, own: AgentHooks[Any] | None) -> None:
        self._skills = skills
        self._own = own or AgentHooks[Any]()
        for name in dir(self._own):
            if name.startswith("on_") and name != "on_tool_end":
                setattr(self, name, getattr(self._own, name))

    async def on_tool_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object
    ) -> None:
        # A shell tool's hook gets no arguments, but its result repeats each command.
        arguments: object = [line for line in str(result).splitlines() if line.startswith("$ ")]
        if isinstance(context, ToolContext):
            with suppress(ValueError):
                arguments = json.loads(context.tool_arguments)
        await self._skills.current_run.anote_call(tool.name, arguments, result)
        await self._own.on_tool_end(context, agent, tool, result)
