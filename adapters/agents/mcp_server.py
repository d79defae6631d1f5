"""The MCP server: the four tools, the Skills extension, and word of every change."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial, wraps
from importlib.metadata import version
from inspect import cleandoc, signature
from typing import TYPE_CHECKING, Any

import anyio
import orjson
from anyio.to_thread import run_sync
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import MCPServer
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ResourcesListChanged, ResourceUpdated
from mcp_types import CallToolResult, TextContent, ToolAnnotations

from skilltrail.adapters.agents.mcp_skills import ApprovedSkills, uri_of
from skilltrail.adapters.agents.tool_backend import ToolBackend
from skilltrail.adapters.agents.tools import Tool, tools_of
from skilltrail.domain.errors import NO_ACCESS
from skilltrail.logs import log
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import Listing

POLL_SECONDS = 0.5
INSTRUCTIONS = (
    "A library of skills: instructions for particular tasks, each approved by a person. Before you "
    "start a task, call skill_search, and read a skill that fits with skill_view. When you learn something "
    "worth keeping, or find a skill wrong, propose the change with skill_manage; a person will decide."
)


def build_server(repository: SkillRepository, agent: str) -> MCPServer[None]:
    """A server of the approved skills, whatever the repository has discovered. It acts as the agent."""
    backend = ToolBackend(repository.with_own_sources(enabled=False), agent, None)
    backend.current_catalog().note_locations()  # A harness reads its synced folder without telling us.
    tools = tools_of(backend)
    skills, notifier = ApprovedSkills(backend), _ResourceNotifier(backend)
    server = MCPServer(
        "skilltrail",
        instructions=INSTRUCTIONS,
        version=version("skilltrail"),
        extensions=[skills],
        subscriptions=notifier.bus,
        lifespan=notifier.running,
        middleware=[notifier.track_session, skills.list_in_pages, partial(_refuse_unknown_arguments, tools)],
        log_level=None,
    )
    for tool in tools:
        hints = ToolAnnotations(read_only_hint=tool is not tools.skill_manage, open_world_hint=False)
        description = cleandoc(tool.__doc__ or "")
        server.add_tool(
            _with_error_flag(tool), description=description, annotations=hints, structured_output=False
        )
    return server


async def _refuse_unknown_arguments(
    tools: list[Tool], ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """Middleware, since the SDK drops an argument that a tool does not have."""
    params = ctx.params if ctx.method == "tools/call" and ctx.params else {}
    for tool in tools:
        known, given = signature(tool).parameters, params.get("arguments")
        if (
            params.get("name") == tool.__name__
            and isinstance(given, dict)
            and (unknown := given.keys() - known)
        ):
            error = f"There is no argument {min(unknown)[:40]!r}; {tool.__name__} takes {', '.join(known)}."
            text = orjson.dumps({"success": False, "error": error}).decode()
            return CallToolResult(content=[TextContent(text=text)], is_error=True)
    return await call_next(ctx)


def _with_error_flag(tool: Tool) -> Callable[..., CallToolResult]:
    @wraps(tool)
    def call(**arguments: object) -> CallToolResult:
        text = tool(**arguments)
        return CallToolResult(content=[TextContent(text=text)], is_error=text.startswith('{"success":false'))

    return call


class _ResourceNotifier:
    """Watches the history. Clients from before subscriptions are told over their sessions instead."""

    def __init__(self, backend: ToolBackend) -> None:
        self.bus = InMemorySubscriptionBus()
        self._backend = backend
        self._sessions: list[ServerSession] = []

    @asynccontextmanager
    async def running(self, _: MCPServer[None]) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch, await run_sync(self._offered))
            yield
            tasks.cancel_scope.cancel()

    async def track_session(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method == "initialize" and isinstance(result, dict):
            result["capabilities"]["resources"]["listChanged"] = True
        elif ctx.method == "notifications/initialized" and ctx.request is None:
            # Over HTTP a session may last for one request, so only a standing connection is remembered.
            self._sessions.append(ctx.session)
        return result

    def _offered(self) -> dict[str, Listing]:
        return self._backend.current_catalog().offer.skills

    async def _watch(self, before: dict[str, Listing]) -> None:
        while True:
            await anyio.sleep(POLL_SECONDS)
            try:
                now = await run_sync(self._offered)
            except NO_ACCESS as error:
                log.debug("The history cannot be watched for now. %s", error)
                continue
            if now is not before and now != before:
                await self._notify([name for name in before if now.get(name) != before[name]])
            before = now

    async def _notify(self, changed: list[str]) -> None:
        await self.bus.publish(ResourcesListChanged())
        for name in changed:
            await self.bus.publish(ResourceUpdated(uri=uri_of(name)))
        for session in list(self._sessions):
            try:
                await session.send_resource_list_changed()
            except (anyio.BrokenResourceError, anyio.ClosedResourceError):
                self._sessions.remove(session)
