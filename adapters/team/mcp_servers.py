"""MCP on the team server: each token gets the server that `skilltrail mcp` runs, acting as its bearer."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

import anyio
from anyio.to_thread import run_sync
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.team.access import AccessControl, ApiCall
from skilltrail.adapters.team.change_notifier import ChangeNotifier
from skilltrail.domain.errors import SkillError

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    from skilltrail.adapters.agents.mcp_server import UntilChanged

# How soon a subscription ends after its token is revoked.
RECHECK_SECONDS = 1.0
IDLE_SECONDS = 120.0
# How soon a quiet one ends after its token has expired, which is no event. Each check keeps its server.
_QUIET_SECONDS = IDLE_SECONDS / 2


class McpServers:
    """An MCP server for each token. No session outlives its request, so any instance can take the next."""

    def __init__(self, access: AccessControl, changes: ChangeNotifier) -> None:
        self._access, self._changes = access, changes
        self._servers: dict[str, _Server] = {}

    async def serve(self, call: ApiCall) -> ASGIApp:
        """The application that answers one MCP request."""
        self._access.check_room(call)
        self._servers = {key: server for key, server in self._servers.items() if not server.is_over}
        if call.key not in self._servers:
            self._servers[call.key] = _Server(call, self._access, self._changes)
        server = self._servers[call.key]
        manager = await server.ready()

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            with self._access.kept_open(call):
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._end_if_revoked, call, server, tasks.cancel_scope)
                    await manager.handle_request(scope, _replaying(call.body, receive), send)
                    tasks.cancel_scope.cancel()

        return respond

    async def close(self) -> None:
        """Stops every server."""
        for server in self._servers.values():
            server.task.cancel()
        await asyncio.gather(*(server.task for server in self._servers.values()), return_exceptions=True)

    async def _end_if_revoked(self, call: ApiCall, server: _Server, request: anyio.CancelScope) -> None:
        """Revoking is an event, so the token is checked again when the history has grown."""
        try:
            while True:
                await anyio.sleep(RECHECK_SECONDS)
                checked_up_to = self._changes.end.history
                await run_sync(self._access.identify, call.request)
                server.was_used = True
                await self._changes.after(checked_up_to, _QUIET_SECONDS)
        except SkillError:
            request.cancel()


class _Server:
    """One token's MCP server. It holds a catalog, so it is kept while it is in use, and no longer."""

    def __init__(self, call: ApiCall, access: AccessControl, changes: ChangeNotifier) -> None:
        self._changes, self._seen = changes, -1
        self.was_used = True
        self.is_over = False
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = (
            asyncio.get_running_loop().create_future()
        )
        self.task = asyncio.create_task(self._run(call, access.limits.body_bytes))

    async def ready(self) -> StreamableHTTPSessionManager:
        self.was_used = True
        return await asyncio.shield(self._manager)

    async def _until_changed(self) -> None:
        await self._changes.after(self._seen, IDLE_SECONDS)
        self._seen = self._changes.end.history

    async def _run(self, call: ApiCall, body_bytes: int) -> None:
        try:
            manager = await run_sync(_build, call, body_bytes, self._until_changed)
            async with manager.run():
                self._manager.set_result(manager)
                while self.was_used:
                    self.was_used = False
                    await asyncio.sleep(IDLE_SECONDS)
                self.is_over = True
        except Exception as error:
            if self._manager.done():
                raise
            self._manager.set_exception(error)
        finally:
            self.is_over = True


def _build(call: ApiCall, body_bytes: int, until_changed: UntilChanged) -> StreamableHTTPSessionManager:
    with needs_extra("mcp"):
        from mcp.server.transport_security import TransportSecuritySettings

        from skilltrail.adapters.agents.mcp_server import build_server

    server = build_server(call.repository, call.repository.actor.name, until_changed=until_changed)
    # A rebinding page has no token, and behind a proxy the host's name is not ours to know.
    security = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(
        stateless_http=True, transport_security=security, max_request_body_size=body_bytes
    )
    return server.session_manager


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Gives the body again, since it has been read already."""
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
