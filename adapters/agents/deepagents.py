"""Skills for LangChain's deepagents: `middleware=[skills.middleware]`, run inside `with skills.run():`."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any
from uuid import UUID

from skilltrail.adapters.agents.integration import Integration, SkillRun
from skilltrail.adapters.agents.run_uses import bound
from skilltrail.adapters.extras import needs_extra

with needs_extra("deepagents"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import SystemMessage
    from langchain_core.tools import StructuredTool
    from langchain_core.tracers.context import register_configure_hook


class DeepAgentSkills(Integration):
    """Gives each run the current skills, the tools and unread feedback, and records its uses and its outcome.

    Middleware has no hook for a run that raises, which is why a run is a block of your own.
    """

    @cached_property
    def middleware(self) -> AgentMiddleware[Any, Any]:
        """Adds the run's instructions and the tools to an agent, or to a subagent."""
        return _SkilltrailMiddleware(self)

    @contextmanager
    def activated(self, run: SkillRun) -> Iterator[None]:
        with super().activated(run), bound(_TOOL_CALLS, _ToolCalls(run)):
            yield


class _SkilltrailMiddleware(AgentMiddleware[Any, Any]):
    def __init__(self, skills: DeepAgentSkills) -> None:
        self._skills = skills
        self.tools = [StructuredTool.from_function(function) for function in skills.functions]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return handler(self._with_instructions(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        return await handler(self._with_instructions(request))

    def _with_instructions(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        if not (text := self._skills.current_run.instructions):
            return request
        blocks = list(request.system_message.content_blocks) if request.system_message else []
        blocks.append({"type": "text", "text": f"\n\n{text}" if blocks else text})
        return request.override(system_message=SystemMessage(content_blocks=blocks))


class _ToolCalls(BaseCallbackHandler):
    """Hears the calls of subagents too, which do not get their parent's middleware.

    In an async run, LangChain calls it in a thread.
    """

    def __init__(self, run: SkillRun) -> None:
        self._run = run
        self._started: dict[UUID, tuple[str, object]] = {}

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        inputs: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        self._started[run_id] = serialized["name"], inputs or input_str

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._run.note_call(*self._started.pop(run_id), getattr(output, "content", output))


_TOOL_CALLS: ContextVar[_ToolCalls | None] = ContextVar("skilltrail_tool_calls", default=None)
register_configure_hook(_TOOL_CALLS, inheritable=True)
