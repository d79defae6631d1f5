"""The team server: the JSON API, the event stream, MCP and the health check, in front of the review page."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from skilltrail.adapters.storage.local import LocalStore
from skilltrail.adapters.team import api_tokens, api_usage, routes
from skilltrail.adapters.team.access import AccessControl, ApiCall, answer, refusal
from skilltrail.adapters.team.limits import LIMITS, RequestLimits
from skilltrail.adapters.team.mcp_over_http import McpServers
from skilltrail.adapters.team.streams import ChangeNotifier, Live
from skilltrail.domain.actors import Permission
from skilltrail.domain.errors import NotFoundError, SkillError, StoreError
from skilltrail.logs import log
from skilltrail.repository import SkillRepository


class Endpoint(NamedTuple):
    method: str
    path: str
    permission: Permission
    # Returns a value for JSON, or an ASGI application. Unless it is async, it runs in a thread.
    handle: Callable[[ApiCall], object]


class TeamApp:
    def __init__(self, repository: SkillRepository, page: ASGIApp, limits: RequestLimits) -> None:
        self._guard = AccessControl(repository, limits)
        assert isinstance(repository.store, LocalStore)
        self._store = repository.store
        self._changes = ChangeNotifier(repository.store)
        self._mcp = McpServers(self._guard)
        self._page = page
        live = Live(self._store, self._guard, self._changes)
        self.endpoints = (
            Endpoint("GET", "/v1/history", "read", live.history),
            Endpoint("POST", "/v1/commands", "propose", live.commands),
            Endpoint("GET", "/v1/events", "read", live.events),
            Endpoint("GET", "/v1/me", "read", routes.me),
            Endpoint("GET", "/v1/skills", "read", routes.skills),
            Endpoint("GET", "/v1/skills/{name}", "read", routes.skill),
            Endpoint("GET", "/v1/proposals", "read", routes.proposals),
            Endpoint("GET", "/v1/proposals/{id}", "read", routes.proposal),
            Endpoint("GET", "/v1/log", "read", routes.log),
            Endpoint("GET", "/v1/policy", "read", routes.policy),
            Endpoint("GET", "/v1/records", "read", routes.records),
            Endpoint("GET", "/v1/blobs", "review", routes.blobs),
            Endpoint("GET", "/v1/blobs/{digest}", "review", routes.blob),
            Endpoint("POST", "/v1/usage", "read", api_usage.deliver),
            Endpoint("GET", "/v1/usage", "read", api_usage.find),
            Endpoint("GET", "/v1/usage/position", "read", api_usage.position),
            Endpoint("GET", "/v1/usage/totals", "read", api_usage.totals),
            Endpoint("GET", "/v1/usage/key", "propose", api_usage.key),
            Endpoint("GET", "/v1/usage/state", "review", api_usage.state),
            Endpoint("POST", "/v1/usage/prune", "administer", api_usage.prune),
            Endpoint("POST", "/v1/usage/rewrite", "administer", api_usage.rewrite),
            Endpoint("GET", "/v1/tokens", "administer", api_tokens.listing),
            Endpoint("POST", "/v1/tokens", "administer", api_tokens.issue),
            Endpoint("DELETE", "/v1/tokens/{id}", "administer", api_tokens.revoke),
            Endpoint("POST", "/mcp", "read", self._mcp.serve),
        )
        guarded = [Route(it.path, _Guarded(it, self._guard), methods=[it.method]) for it in self.endpoints]
        self._api = Starlette(
            routes=[*guarded, Route("/health", self._health)],
            exception_handlers={404: _no_such_route, 405: _no_such_route, 500: _fault},
            lifespan=self._lifespan,
        )
        self._api.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        is_ours = scope["type"] == "lifespan" or path in ("/health", "/mcp") or path.startswith("/v1/")
        await (self._api if is_ours else self._page)(scope, receive, send)

    async def _health(self, _: Request) -> Response:
        try:
            await run_sync(self._store.sync_or_raise)
        except SkillError as error:
            log.warning("The health check failed. %s", error)
            return answer({"status": "unavailable"}, 503)
        return answer({"status": "ok"})

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        yield
        await self._mcp.close()
        await self._changes.close()


def team_app(repository: SkillRepository, page: ASGIApp, limits: RequestLimits = LIMITS) -> TeamApp:
    return TeamApp(repository, page, limits)


class _Guarded:
    def __init__(self, endpoint: Endpoint, guard: AccessControl) -> None:
        self._endpoint = endpoint
        self._guard = guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            result = await self._handle(Request(scope, receive))
        except ClientDisconnect:
            return
        except SkillError as error:
            if isinstance(error, StoreError):
                log.warning("%s", error)
            result = refusal(error)
        await (result if callable(result) else answer(result))(scope, receive, send)

    async def _handle(self, request: Request) -> object:
        method, _, permission, handle = self._endpoint
        call = await run_sync(self._guard.admit, request, permission)
        if method == "POST":
            call = call._replace(body=await self._guard.body_of(request))
        return await (handle(call) if inspect.iscoroutinefunction(handle) else run_sync(handle, call))


async def _no_such_route(_: Request, error: Exception) -> Response:
    response = refusal(
        NotFoundError("The API has no such route, or not with that method; see docs/server-api.md.")
    )
    response.status_code = getattr(error, "status_code", 404)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


async def _fault(_: Request, __: Exception) -> Response:
    return refusal(StoreError("The server met a fault of its own; its log has the details."))
