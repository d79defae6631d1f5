"""What every request passes first: its token, its role, its rate and its size."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from skilltrail.adapters.team.limits import RequestLimits, Throttle, TooLargeError, TooManyRequestsError
from skilltrail.adapters.wire import encode_error
from skilltrail.domain import errors
from skilltrail.domain.actors import Permission
from skilltrail.domain.commands import invalid_input
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.repository import SkillRepository
from skilltrail.service.ports import UnreachableError
from skilltrail.service.team.tokens import Tokens, token_digest

Model = TypeVar("Model", bound=BaseModel)


class NoTokenError(errors.NotAllowedError):
    def __init__(self) -> None:
        super().__init__(
            "The token is missing, unknown, expired or revoked; an admin can run `skilltrail token create`."
        )


_STATUSES: dict[type[errors.SkillError], int] = {
    NoTokenError: 401,
    TooLargeError: 413,
    TooManyRequestsError: 429,
    UnreachableError: 503,
    errors.InvalidInputError: 400,
    errors.NotAllowedError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.MissingExtraError: 501,
}


class ApiCall(NamedTuple):
    """A request that has been let in."""

    # Acting as the token's bearer.
    repository: SkillRepository
    request: Request
    # The token's digest.
    key: str
    body: bytes = b""

    def text(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def number(self, name: str, default: int, most: int = 2**62) -> int:
        text = self.text(name)
        if text is None:
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 19):
            raise errors.InvalidInputError(f"{name} must be a whole number that is not negative.")
        return min(int(text), most)

    def parsed(self, model: type[Model]) -> Model:
        try:
            return model.model_validate_json(self.body)
        except ValidationError as error:
            raise invalid_input(error) from None


class AccessControl:
    def __init__(self, repository: SkillRepository, limits: RequestLimits) -> None:
        self.limits = limits
        self.writes = Throttle(limits.writes, "writes")
        self._reads = Throttle(limits.reads, "reads")
        self._repository = repository
        self.tokens = Tokens(repository)
        self._open: Counter[str] = Counter()

    def admit(self, request: Request, permission: Permission) -> ApiCall:
        """It asks the store, so call it off the event loop."""
        call = self.identify(request)
        (self._reads if request.method == "GET" else self.writes).spend(call.key)
        call.repository.actor.require(permission, "do this")
        return call

    def identify(self, request: Request) -> ApiCall:
        """Nothing is cached, so a revocation holds from the next request on, on every server."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        identity = self.tokens.identify(secret.strip()) if scheme.lower() == "bearer" else None
        if identity is None:
            raise NoTokenError
        return ApiCall(self._repository.acting_as(identity), request, token_digest(secret.strip()))

    async def body_of(self, request: Request) -> bytes:
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > self.limits.body_bytes:
            raise self.limits.too_large()
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self.limits.body_bytes:
                raise self.limits.too_large()
        return bytes(body)

    def check_room(self, call: ApiCall) -> None:
        if self._open[call.key] >= self.limits.open_requests:
            message = f"A token may keep {self.limits.open_requests} requests open; give each agent its own."
            raise TooManyRequestsError(message, 1)

    @contextmanager
    def kept_open(self, call: ApiCall) -> Iterator[None]:
        self.check_room(call)
        self._open[call.key] += 1
        try:
            yield
        finally:
            self._open[call.key] -= 1


def answer(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(orjson.dumps(value), status, {**SAFE_HEADERS, **(headers or {})}, "application/json")


def refusal(error: errors.SkillError) -> Response:
    fields = encode_error(error) | {"message": redact_text(str(error))}
    headers = {}
    if isinstance(error, NoTokenError):
        headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, TooManyRequestsError):
        fields["retry_after"] = error.retry_after
        headers["Retry-After"] = str(math.ceil(error.retry_after))
    elif isinstance(error, UnreachableError):
        # The cause names the database, and no token may have been checked yet.
        fields |= {
            "message": "The server cannot reach its database; try again shortly.",
            "uncertain": error.uncertain,
        }
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
    return answer(fields, status, headers)


SAFE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
