"""What every request passes first: its token, its permission, its rate and its size."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple, TypeVar

from anyio.to_thread import run_sync
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request

from skilltrail.adapters.api_version import API_VERSION, VERSION_HEADER
from skilltrail.adapters.team.throttle import ANONYMOUS, AnonymousLimit, Rate, Throttle
from skilltrail.adapters.wire import MAX_BODY_BYTES, NoTokenError, TooLargeError, TooManyRequestsError
from skilltrail.domain.actors import Permission
from skilltrail.domain.commands import invalid_input
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.tokens import token_digest
from skilltrail.repository import SkillRepository

Model = TypeVar("Model", bound=BaseModel)
BatchName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{8,64}$")]
# Where a request's scope has its actor, once that is known.
CALLER = "skilltrail.caller"
SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    VERSION_HEADER: str(API_VERSION),
}


class RequestLimits(NamedTuple):
    """How much a server takes from one token."""

    body_bytes: int = MAX_BODY_BYTES
    reads: Rate = Rate(500, 1_000)
    writes: Rate = Rate(100, 500)
    # Event streams, waits for changes and MCP requests.
    open_requests: int = 256
    # Requests with no valid token, from one address.
    anonymous: Rate = ANONYMOUS


LIMITS = RequestLimits()


class ApiCall(NamedTuple):
    """A request that has been let in."""

    # Acting as the token's bearer.
    repository: SkillRepository
    request: Request
    # The token's digest.
    key: str
    body: bytes = b""

    def text(self, name: str) -> str | None:
        """A parameter of the query."""
        return self.request.query_params.get(name) or None

    def number(self, name: str, default: int, most: int = 2**62) -> int:
        """A parameter of the query that is a whole number, cut to `most`."""
        if (text := self.text(name)) is None:
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 19):
            raise InvalidInputError(f"{name} must be a whole number that is not negative.")
        return min(int(text), most)

    def parsed(self, model: type[Model]) -> Model:
        """The body, checked against a model."""
        try:
            return model.model_validate_json(self.body)
        except ValidationError as error:
            raise invalid_input(error) from None


class AccessControl:
    """Lets requests in, and keeps each token to its limits."""

    def __init__(self, repository: SkillRepository, limits: RequestLimits) -> None:
        self.limits = limits
        self.writes = _throttle(limits.writes, "writes")
        self._reads = _throttle(limits.reads, "reads")
        self._anonymous = AnonymousLimit(limits.anonymous, str(NoTokenError()))
        self._repository = repository
        self._open: Counter[str] = Counter()

    async def admit(self, request: Request, permission: Permission, or_else: Permission | None) -> ApiCall:
        """Checks the token, its rate and its permission."""
        try:
            async with self._anonymous.turn(request):
                call = await run_sync(self.identify, request)
        except NoTokenError:
            self._anonymous.failed(request)
            raise
        self._anonymous.passed(request)
        request.scope[CALLER] = call.repository.actor
        (self._reads if request.method == "GET" else self.writes).spend(call.key)
        if not (or_else and call.repository.actor.may(or_else)):
            call.repository.actor.require(permission, "do this")
        return call

    def identify(self, request: Request) -> ApiCall:
        """Checks the token alone. Nothing is cached, so a revocation holds at once, on every server."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        bearer = self._repository.tokens.identify(secret.strip()) if scheme.lower() == "bearer" else None
        if bearer is None:
            raise NoTokenError
        return ApiCall(self._repository.acting_as(bearer), request, token_digest(secret.strip()))

    async def body_of(self, request: Request) -> bytes:
        """Reads a body, unless it is too large."""
        declared, limit = request.headers.get("content-length", ""), self.limits.body_bytes
        if declared.isdecimal() and int(declared) > limit:
            raise TooLargeError(limit)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise TooLargeError(limit)
        return bytes(body)

    def check_room(self, call: ApiCall) -> None:
        """Raises unless the token may keep one more request open."""
        if self._open[call.key] >= self.limits.open_requests:
            message = f"A token may keep {self.limits.open_requests} requests open; give each agent its own."
            raise TooManyRequestsError(message, 1)

    @contextmanager
    def kept_open(self, call: ApiCall) -> Iterator[None]:
        """Counts a request as open."""
        self.check_room(call)
        self._open[call.key] += 1
        try:
            yield
        finally:
            self._open[call.key] -= 1


def _throttle(rate: Rate, what: str) -> Throttle:
    return Throttle(rate, f"A token may make {rate.per_second:g} {what} a second; slow down.")
