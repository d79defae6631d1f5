"""A server's log, as JSON Lines: one for each request, warning and fault.

A log goes where no purge reaches, so a line is made only of values that cannot hold a secret or anyone's
text: a route's pattern and not its path, an error's class and not its message.
"""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPMethod

import orjson
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skilltrail.adapters.api_version import VERSION_HEADER, stated_version
from skilltrail.adapters.team.access import CALLER
from skilltrail.adapters.team.log_writer import BackgroundHandler
from skilltrail.adapters.team.metrics import Metrics
from skilltrail.adapters.team.throttle import client_address
from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import StoreError
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

_WITHHELD = "[withheld]"
# As nginx logs a request whose client left before the answer.
_NO_ANSWER = 499
_ID = re.compile("[a-z]{3}-[0-9a-f]{8,12}")
_requests = log.getChild("requests")
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class RequestLogMiddleware:
    """Middleware that gives each request an id, a line in the log and a place in the metrics."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Not reset: a task serves one request, and uvicorn logs a fault after this has returned.
        _request_id.set(request_id := os.urandom(8).hex())
        status, started, answered = _NO_ANSWER, time.perf_counter(), None

        async def send_noted(message: Message) -> None:
            nonlocal status, answered
            if message["type"] == "http.response.start":
                status, answered = message["status"], time.perf_counter()
                MutableHeaders(scope=message)["X-Request-Id"] = request_id
            await send(message)

        try:
            with self._metrics.open_requests.track_inprogress():
                return await self._app(scope, receive, send_noted)
        finally:
            self._note(scope, status, (answered or time.perf_counter()) - started)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.requests.labels(method, route, status).observe(seconds)
        if _requests.isEnabledFor(logging.INFO):
            request, caller = HTTPConnection(scope), scope.get(CALLER)
            address, version = client_address(request), request.headers.get(VERSION_HEADER)
            fields = {
                "method": method,
                "route": route,
                "status": status,
                "ms": round(seconds * 1_000, 1),
                "actor": caller and caller.name,
                "token": caller and caller.token,
                "client": address and str(address),
                "api_version": version and stated_version(version),
            }
            _requests.info("request", extra={"request": fields})


class JsonFormatter(logging.Formatter):
    """Writes a record of any logger as one line."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": timestamp(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "request_id": _request_id.get(),
        }
        if record.name == _requests.name:
            line |= {"event": "request", **vars(record)["request"]}
        else:
            source = f"{record.name} {record.filename}:{record.lineno}"
            line |= {"event": "message", "message": _message(record), "source": source}
        if error := record.exc_info and record.exc_info[1]:
            line |= {"event": "fault", "errors": list(_errors(error, set()))}
        return orjson.dumps(line).decode()


def _message(record: logging.LogRecord) -> str:
    """Other libraries build a message from what they were sent. Ours and uvicorn's keep that in arguments."""
    if record.name.partition(".")[0] not in (log.name, "uvicorn"):
        return _WITHHELD
    arguments = iter(record.args or ())
    template = str(record.msg).strip().partition("\n")[0]
    message = re.sub(r"%[\d.]*[sdrf]", lambda _: _argument(next(arguments, None)), template)
    return redact_text(message.encode(errors="replace").decode())


def _argument(value: object) -> str:
    is_plain = isinstance(value, int | float | StoreError) or _ID.fullmatch(str(value))
    return str(value) if is_plain else _WITHHELD


def _errors(error: BaseException, seen: set[int]) -> Iterator[dict[str, object]]:
    """An exception and those that led to it, each with where it was raised."""
    seen.add(id(error))
    stack = traceback.walk_tb(error.__traceback__)
    frames = [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in stack]
    yield {"type": type(error).__qualname__, "stack": frames}
    for earlier in (error.__cause__ or error.__context__, *getattr(error, "exceptions", ())):
        if earlier and id(earlier) not in seen:
            yield from _errors(earlier, seen)


@contextmanager
def json_log() -> Iterator[None]:
    """Sends the requests, and every logger's warnings, to standard error and nowhere else."""
    handler = BackgroundHandler(sys.stderr.fileno())
    handler.setFormatter(JsonFormatter())
    root = logging.getLogger()
    earlier = root.handlers, log.handlers, _requests.level
    root.handlers, log.handlers = [handler], []
    _requests.setLevel(logging.INFO)
    try:
        yield
    finally:
        root.handlers, log.handlers, level = earlier
        _requests.setLevel(level)
        handler.close()
