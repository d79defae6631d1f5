"""Skills for a pydantic-ai agent: `Agent(model, capabilities=[Skills(manager)])`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.agents.tool_backend import ToolBackend
from skilltrail.adapters.agents.tools import tools_of
from skilltrail.adapters.extras import needs_extra

with needs_extra("llm"):
    from anyio.to_thread import run_sync
    from pydantic_ai import AgentRunResult, FunctionToolset, RunContext
    from pydantic_ai.capabilities import AbstractCapability, Capability, CombinedCapability, WrapRunHandler

GUIDANCE = "When one of these skills fits the task, read it with skill_view first, and follow it."


class Skills(AbstractCapability[Any]):
    """Reloads before each run, lists the skills in the instructions, and adds the four tools.

    The instructions also tell the agent, once, what people have said and decided of its proposals.

    `agent` is the name in the history: by default the manager's own if it is an agent's, else the pydantic-ai
    agent's. `skills` limits the list in the instructions to some names and `@bundle`s.
    """

    def __init__(
        self,
        manager: SkillManager | None = None,
        agent: str | None = None,
        *,
        skills: Sequence[str] | None = None,
    ) -> None:
        self.manager = SkillManager() if manager is None else manager
        self._agent = agent
        self._skills = skills
        # Each agent has its own, which take in the skills that it alone has learned.
        self._tools: dict[str | None, tuple[ToolBackend, FunctionToolset[Any]]] = {}

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        manager = self.manager
        name = self._agent
        if name is None and ctx.agent and not manager.repository.actor.is_agent:
            name = ctx.agent.name
        prompt = await run_sync(self._prepare, name)
        backend, toolset = self._tools[name]
        skills = Capability[Any](instructions=prompt and f"{GUIDANCE}\n\n{prompt}", toolsets=[toolset])
        parts: list[AbstractCapability[Any]] = [skills, _FeedbackForRun(backend.manager)]
        if manager.learning:
            parts.append(await manager.learning_capability(backend.repository.actor.name).for_run(ctx))
        return CombinedCapability(parts)

    def _prepare(self, name: str | None) -> str:
        self.manager.reload()
        if name not in self._tools:
            backend = ToolBackend(self.manager.repository, name, self.manager.catalog)
            self._tools[name] = backend, FunctionToolset[Any](tools_of(backend))
        backend = self._tools[name][0]
        backend.current_catalog()
        backend.manager.prompt_budget = self.manager.prompt_budget
        return backend.manager.to_prompt(self._skills)


class _FeedbackForRun(AbstractCapability[Any]):
    """Adds unread feedback to one run's instructions, after the skills so that their cached prefix holds."""

    def __init__(self, manager: SkillManager) -> None:
        self._manager = manager
        self._text = ""

    def get_instructions(self) -> Callable[[], str]:
        return lambda: self._text

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        with ExitStack() as stack:
            self._text = await run_sync(stack.enter_context, self._manager.feedback())
            return await handler()
