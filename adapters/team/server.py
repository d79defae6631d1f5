"""The team server: the JSON API, the event stream, MCP, metrics and health, before the review page."""

from __future__ import annotations

import asyncio
import inspect
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property

import orjson
from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from skilltrail.adapters.api_version import NO_SUCH_ROUTE
from skilltrail.adapters.team.access import LIMITS, SAFE_HEADERS, AccessControl, RequestLimits
from skilltrail.adapters.team.change_notifier import ChangeNotifier
from skilltrail.adapters.team.downloads import DownloadRoutes
from skilltrail.adapters.team.mcp_servers import McpServers
from skilltrail.adapters.team.metrics import Metrics
from skilltrail.adapters.team.openapi import describe
from skilltrail.adapters.team.request_log import RequestLogMiddleware
from skilltrail.adapters.team.routes import ENDPOINTS, Endpoint
from skilltrail.adapters.team.spool import Spooling
from skilltrail.adapters.team.streams import StreamRoutes
from skilltrail.adapters.wire import encode_refusal
from skilltrail.domain.errors import NotAllowedError, NotFoundError, SkillError, StoreError
from skilltrail.logs import log
from skilltrail.repository import SkillRepository

_UNVERSIONED = ("/health", "/metrics", "/mcp")


class TeamApp:
    """The ASGI application of a team server. Paths that are not its own go to `page`."""

    def __init__(self, repository: SkillRepository, page: ASGIApp, limits: RequestLimits = LIMITS) -> None:
        if repository.actor.authenticated:
            raise NotAllowedError(
                "This store is a server already; run this on its own store, SQLite or PostgreSQL."
            )
        metrics = Metrics(repository)
        self._logged = RequestLogMiddleware(self._dispatch, metrics)
        self._health_check: asyncio.Task[bool] | None = None

        access = AccessControl(repository, limits)
        self._hosting, self._page, self._home = repository.hosting, page, repository.home
        self._changes = ChangeNotifier(self._hosting)
        self._mcp = McpServers(access, self._changes)
        streams = StreamRoutes(access, self._changes, metrics)
        self._downloads = DownloadRoutes(self._hosting)
        self.endpoints = (
            Endpoint("GET", "/v1/history", "read", streams.history),
            Endpoint("POST", "/v1/commands", "propose", streams.commands, or_else="check"),
            Endpoint("GET", "/v1/events", "read", streams.events),
            Endpoint("GET", "/v1/snapshot", "read", self._downloads.snapshot),
            Endpoint("GET", "/v1/search-index", "read", self._downloads.search_index),
            Endpoint("POST", "/mcp", "read", self._mcp.serve),
            *ENDPOINTS,
            Endpoint("GET", "/metrics", "read", metrics.scrape),
            Endpoint("GET", "/v1/openapi.json", "read", lambda _: self._description),
        )
        guarded = [Route(it.path, _Guarded(it, access), methods=[it.method]) for it in self.endpoints]
        self._api = Starlette(
            routes=[*guarded, Route("/health", self._health)],
            exception_handlers={404: _no_such_route, 405: _no_such_route, 500: _fault},
            lifespan=self._lifespan,
        )
        self._api.router.redirect_slashes = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._logged(scope, receive, send)

    @cached_property
    def _description(self) -> object:
        return describe(self.endpoints)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        is_ours = scope["type"] == "lifespan" or path in _UNVERSIONED or path.startswith("/v1/")
        await Spooling(self._api if is_ours else self._page, self._home)(scope, receive, send)

    async def _health(self, _: Request) -> Response:
        """A load balancer's probe must never be refused. Instead, those that come together share a check."""
        if self._health_check is None or self._health_check.done():
            self._health_check = asyncio.create_task(self._is_healthy())
        if await asyncio.shield(self._health_check):
            return _answer({"status": "ok"})
        return _answer({"status": "unavailable"}, 503)

    async def _is_healthy(self) -> bool:
        try:
            await run_sync(self._hosting.sync_or_raise)
        except SkillError as error:
            log.warning("The health check failed. %s", error)
            return False
        return True

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        warm_up = asyncio.create_task(run_sync(self._downloads.warm_up))
        yield
        await warm_up
        await self._mcp.close()
        await self._changes.close()


class _Guarded:
    def __init__(self, endpoint: Endpoint, access: AccessControl) -> None:
        self._endpoint = endpoint
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            result = await self._handle(Request(scope, receive))
        except ClientDisconnect:
            return
        except SkillError as error:
            if isinstance(error, StoreError):
                log.warning("%s", error)
            result = _refusal(error)
        await (result if callable(result) else _answer(result))(scope, receive, send)

    async def _handle(self, request: Request) -> object:
        method, _, permission, handle, or_else = self._endpoint
        call = await self._access.admit(request, permission, or_else)
        if method == "POST":
            call = call._replace(body=await self._access.body_of(request))
        return await (handle(call) if inspect.iscoroutinefunction(handle) else run_sync(handle, call))


def _answer(value: object, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, SAFE_HEADERS, "application/json")


def _refusal(error: SkillError) -> Response:
    status, fields = encode_refusal(error)
    response = _answer(fields, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif status == 429:
        response.headers["Retry-After"] = str(math.ceil(fields["retry_after"]))
    return response


async def _no_such_route(_: Request, error: Exception) -> Response:
    response = _refusal(
        NotFoundError(f"{NO_SUCH_ROUTE}, or not with that method; see docs/reference/server-api.md.")
    )
    response.status_code = getattr(error, "status_code", 404)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


async def _fault(_: Request, __: Exception) -> Response:
    return _refusal(StoreError("The server met a fault of its own; its log has the details."))
