"""The MCP server: the four tools, the Skills extension, and word of every change.

The extension serves the approved skills. Each skill is judged alone, and lists come in pages.
"""

from __future__ import annotations

import json
import mimetypes
from base64 import b64encode
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial, wraps
from importlib.metadata import version
from inspect import cleandoc, signature
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import anyio
import orjson
from anyio.lowlevel import checkpoint
from anyio.to_thread import run_sync
from mcp.extensions.skills._frontmatter import parse_frontmatter
from mcp.extensions.skills.server import Skills
from mcp.extensions.skills.types import (
    MAX_RESOURCES_PER_SKILL,
    MAX_TOTAL_SIZE,
    GetSkillRequestParams,
    GetSkillResult,
    ListSkillsRequestParams,
    ListSkillsResult,
    Skill,
    SkillResource,
)
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import MCPServer
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ResourcesListChanged, ResourceUpdated
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INVALID_PARAMS,
    BlobResourceContents,
    CallToolResult,
    ReadResourceRequestParams,
    ReadResourceResult,
    TextContent,
    TextResourceContents,
    ToolAnnotations,
)
from pydantic import ValidationError

from skilltrail.adapters.agents.tool_backend import RUN_ID, ToolBackend, offered, readable_paths
from skilltrail.adapters.agents.tools import Tool, tools_of
from skilltrail.domain.errors import NO_ACCESS, InvalidInputError, NotFoundError, SkillError
from skilltrail.domain.tree import DOCUMENT, digest_of, is_document
from skilltrail.logs import log
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import Catalog, Listing

POLL_SECONDS = 0.5
INSTRUCTIONS = (
    "A library of skills: instructions for particular tasks, each approved by a person. Before you "
    "start a task, call skill_search, and read a skill that fits with skill_view. When you learn something "
    "worth keeping, or find a skill wrong, propose the change with skill_manage; a person will decide. "
    "An answer's `feedback` tells you, once, what people have said of your proposals."
)
Context = ServerRequestContext[Any, Any]
# From a client's name and a request's `_meta`: the agent that is calling, and its run.
CallerOf = Callable[[str, Mapping[str, Any]], tuple[str, str | None]]
# Returns once the history may have changed since it last returned.
UntilChanged = Callable[[], Awaitable[None]]

SCHEME = "skill://"
PAGE = 200
# The official client gives up after 100 pages, so the pages of a very large library grow.
MOST_PAGES = 80


def build_server(
    repository: SkillRepository,
    agent: str,
    caller_of: CallerOf | None = None,
    until_changed: UntilChanged = checkpoint,
) -> MCPServer[None]:
    """A server of the approved skills, whatever the repository has discovered. It acts as the agent.

    It looks for changes every POLL_SECONDS, or less often if it is given `until_changed` to wait with.
    """
    backend = ToolBackend(repository.with_own_sources(enabled=False), agent, None)
    backend.current_catalog().note_locations()  # A harness reads its synced folder without telling us.
    tools = tools_of(backend)
    skills, notifier = ApprovedSkills(backend), _ResourceNotifier(backend, until_changed)
    server = MCPServer(
        "skilltrail",
        instructions=INSTRUCTIONS,
        version=version("skilltrail"),
        extensions=[skills],
        subscriptions=notifier.bus,
        lifespan=notifier.running,
        middleware=[
            *([_CallerTracker(backend, agent, caller_of).track] if caller_of else []),
            notifier.track_session,
            skills.list_in_pages,
            partial(_refuse_unknown_arguments, tools),
        ],
        log_level=None,
    )
    for tool in tools:
        hints = ToolAnnotations(read_only_hint=tool is not tools.skill_manage, open_world_hint=False)
        description = cleandoc(tool.__doc__ or "")
        served = _with_error_flag(tool if tool is tools.skill_manage else _with_feedback(tool, backend))
        server.add_tool(served, description=description, annotations=hints, structured_output=False)
    return server


class _CallerTracker:
    """For a server with one client: acts as the agent that the client turns out to be, in its run."""

    def __init__(self, backend: ToolBackend, agent: str, caller_of: CallerOf) -> None:
        self._backend = backend
        self._agent = agent
        self._caller_of = caller_of
        self._lock = anyio.Lock()

    async def track(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if client := ctx.session.client_params:
            agent, run_id = self._caller_of(client.client_info.name, (ctx.params or {}).get("_meta") or {})
            async with self._lock:
                if agent != self._agent:
                    await run_sync(self._act_as, agent)
            RUN_ID.set(run_id)
        return await call_next(ctx)

    def _act_as(self, agent: str) -> None:
        self._backend.act_as(agent)
        self._backend.current_catalog().note_locations()
        self._agent = agent


async def _refuse_unknown_arguments(tools: list[Tool], ctx: Context, call_next: CallNext) -> HandlerResult:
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


def _with_feedback(tool: Tool, backend: ToolBackend) -> Tool:
    """A server cannot add to a host's prompt, so unread feedback rides on the next answer that is read."""

    @wraps(tool)
    def call(**arguments: object) -> str:
        text = tool(**arguments)
        with backend.manager.feedback() as feedback:
            return (
                json.dumps(json.loads(text) | {"feedback": feedback}, separators=(",", ":"))
                if feedback
                else text
            )

    return call


def _with_error_flag(tool: Tool) -> Callable[..., CallToolResult]:
    @wraps(tool)
    def call(**arguments: object) -> CallToolResult:
        text = tool(**arguments)
        return CallToolResult(content=[TextContent(text=text)], is_error=text.startswith('{"success":false'))

    return call


class _ResourceNotifier:
    """Watches the history. Clients from before subscriptions are told over their sessions instead."""

    def __init__(self, backend: ToolBackend, until_changed: UntilChanged) -> None:
        self.bus = InMemorySubscriptionBus()
        self._backend = backend
        self._until_changed = until_changed
        self._sessions: list[ServerSession] = []

    @asynccontextmanager
    async def running(self, _: MCPServer[None]) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._watch, await run_sync(self._offered))
            yield
            tasks.cancel_scope.cancel()

    async def track_session(self, ctx: Context, call_next: CallNext) -> HandlerResult:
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
            await self._until_changed()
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


def uri_of(name: str, path: str = DOCUMENT) -> str:
    """A file's URI. Hosts also build these from links in SKILL.md, so only what must be escaped is."""
    return SCHEME + quote(f"{name}/{path}", safe="/!$&'()*+,;=:@")


class ApprovedSkills(Skills):
    """The extension's `skills/list` and `skills/get`, and each file as a resource."""

    def __init__(self, backend: ToolBackend) -> None:
        super().__init__(list_skills=self._list, get_skill=self._get)
        self._backend = backend
        # By name: the tree that was judged, and its entry if it can be listed.
        self._entries: dict[str, tuple[str, Skill | None]] = {}

    async def read_resource(
        self, ctx: Context, params: ReadResourceRequestParams
    ) -> ReadResourceResult | None:
        if not params.uri.startswith(SCHEME):
            return None
        try:
            return ReadResourceResult(contents=[await run_sync(self._read, params.uri)])
        except SkillError as error:
            raise MCPError(INVALID_PARAMS, str(error), {"uri": params.uri}) from error

    async def list_in_pages(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Middleware, since the SDK would put all of an extension's resources on one page."""
        result = await call_next(ctx)
        if ctx.method != "resources/list" or not isinstance(result, dict):
            return result
        skills, cursor = _page(
            await run_sync(self._backend.current_catalog), (ctx.params or {}).get("cursor")
        )
        resources = [
            {
                "uri": uri_of(it.name),
                "name": it.name,
                "description": it.description,
                "mimeType": "text/markdown",
            }
            for it in skills
        ]
        return result | {"resources": resources} | ({"nextCursor": cursor} if cursor else {})

    async def _list(self, _: Context, params: ListSkillsRequestParams) -> ListSkillsResult:
        def page() -> ListSkillsResult:
            catalog = self._backend.current_catalog()
            skills, cursor = _page(catalog, params.cursor)
            entries = [entry for skill in skills if (entry := self._listed(catalog, skill))]
            return ListSkillsResult(skills=entries, next_cursor=cursor)

        return await run_sync(page)

    async def _get(self, _: Context, params: GetSkillRequestParams) -> GetSkillResult:
        def entry() -> Skill:
            catalog, (name, path) = self._backend.current_catalog(), _parts_of(params.uri)
            if params.uri != uri_of(name):
                raise NotFoundError(f"There is no skill at {path[:120]!r}; a skill is skill://NAME/SKILL.md.")
            try:
                return _entry(name, _files(catalog, offered(catalog, name)))
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
                why = " ".join(cause.removeprefix("Value error, ").split())
                raise InvalidInputError(
                    f"The Skills extension refuses '{name}' ({why}); read it with skill_view."
                ) from None

        try:
            return GetSkillResult(skill=await run_sync(entry))
        except SkillError as error:
            raise MCPError(INVALID_PARAMS, str(error), {"uri": params.uri}) from error

    def _listed(self, catalog: Catalog, skill: Listing) -> Skill | None:
        """The skill's entry, unless a client would refuse it, and with it the whole page."""
        tree, entry = self._entries.get(skill.name, ("", None))
        if tree != skill.version:
            try:
                entry = _entry(skill.name, _files(catalog, skill))
            except (ValueError, SkillError) as error:
                entry = None
                log.info("Left out of skills/list: %r", str(error))
            self._entries[skill.name] = skill.version, entry
        return entry

    def _read(self, uri: str) -> TextResourceContents | BlobResourceContents:
        catalog, (name, path) = self._backend.current_catalog(), _parts_of(uri)
        skill = offered(catalog, name)
        if path != DOCUMENT and path not in readable_paths(catalog, skill):
            raise NotFoundError(f"'{name}' has no file {path[:120]!r}.")
        content = catalog.hand_out(skill, path)
        if is_document(path):
            catalog.record_use(skill, RUN_ID.get())
        kind = "text/markdown" if path.lower().endswith(".md") else mimetypes.guess_type(path)[0]
        # Clients check the digest, so what is not plain UTF-8 travels as its bytes.
        text = content.decode(errors="replace")
        if "\0" not in text and text.encode() == content:
            return TextResourceContents(uri=uri, mime_type=kind or "text/plain", text=text)
        blob = b64encode(content).decode()
        return BlobResourceContents(uri=uri, mime_type=kind or "application/octet-stream", blob=blob)


def _files(catalog: Catalog, skill: Listing) -> dict[str, bytes]:
    paths = [DOCUMENT, *(path for path in readable_paths(catalog, skill) if not is_document(path))]
    too_large = ValueError(f"{skill.name}: hosts take {MAX_RESOURCES_PER_SKILL} files and 16 MiB at most")
    if len(paths) > MAX_RESOURCES_PER_SKILL:
        raise too_large
    files = {path: catalog.read(skill, path).content for path in paths}
    if sum(map(len, files.values())) > MAX_TOTAL_SIZE:
        raise too_large
    return files


def _entry(name: str, files: dict[str, bytes]) -> Skill:
    """Held only to what the protocol itself checks. The frontmatter is read as the client will read it."""
    resources = [
        SkillResource(uri=uri_of(name, path), digest=f"sha256:{digest_of(content)}", size=len(content))
        for path, content in files.items()
    ]
    return Skill(uri=uri_of(name), frontmatter=parse_frontmatter(files[DOCUMENT]), resources=resources)


def _page(catalog: Catalog, cursor: str | None) -> tuple[list[Listing], str | None]:
    """A cursor is the last name given, so changes between pages neither repeat nor skip a skill."""
    skills = list(catalog.offer.skills.values())
    start = bisect_right(skills, cursor or "", key=lambda skill: skill.name)
    end = start + max(PAGE, len(skills) // MOST_PAGES + 1)
    return skills[start:end], skills[end - 1].name if end < len(skills) else None


def _parts_of(uri: str) -> tuple[str, str]:
    name, _, path = uri.removeprefix(SCHEME).partition("/")
    return unquote(name), unquote(path)
