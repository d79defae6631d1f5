"""Rate limits: for each token, and for each address that sends requests with no valid one."""

import asyncio
import ipaddress
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple, TypeVar

from starlette.requests import HTTPConnection

from skilltrail.adapters.wire import TooManyRequestsError
from skilltrail.domain.tokens import token_digest

# Strangers choose their own keys, so only the latest are remembered.
MOST_KEYS = 50_000
_Value = TypeVar("_Value")


class Rate(NamedTuple):
    """How many requests a second are let in, once `burst` of them have been."""

    per_second: float
    burst: int


ANONYMOUS = Rate(2, 200)


class Throttle:
    """A token bucket for each key. `refusal` is the message for a key that is past its rate."""

    def __init__(self, rate: Rate, refusal: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._refusal, self._clock = rate, refusal, clock
        self._lock = threading.Lock()
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def is_spent(self, key: str) -> bool:
        """Whether `spend` would raise."""
        return self._left(key) < 1

    def spend(self, key: str) -> None:
        """Counts one request, or raises TooManyRequestsError."""
        with self._lock:
            if (left := self._left(key)) < 1:
                raise TooManyRequestsError(self._refusal, (1 - left) / self._rate.per_second)
            _remember(self._buckets, key, (left - 1, self._clock()))

    def owe(self, key: str, cost: int) -> None:
        """Adds to the cost of the request just let in. Later ones wait out the debt."""
        with self._lock:
            _remember(self._buckets, key, (self._left(key) - cost, self._clock()))

    def _left(self, key: str) -> float:
        (per_second, burst), now = self._rate, self._clock()
        left, then = self._buckets.get(key, (burst, now))
        return min(burst, left + (now - then) * per_second)


class AnonymousLimit:
    """Limits the requests that have no valid credentials, by address. Use it on the event loop.

    A whole office, or every client of a proxy, can share an address, so valid credentials are never refused.
    Once an address is past its rate, those that have not passed before are only checked one at a time. A
    flood then holds one thread and one connection to the database.
    """

    def __init__(self, rate: Rate, advice: str) -> None:
        self._throttle = Throttle(rate, f"Too many requests from this address had no valid token. {advice}")
        self._one_at_a_time = asyncio.Lock()
        self._passed: OrderedDict[str, None] = OrderedDict()

    def turn(self, request: HTTPConnection) -> AbstractAsyncContextManager[None]:
        """The block in which to check the request's credentials."""
        is_suspect = self._throttle.is_spent(_network(request)) and _credentials(request) not in self._passed
        return self._one_at_a_time if is_suspect else nullcontext()

    def passed(self, request: HTTPConnection) -> None:
        """Notes that the credentials were valid."""
        _remember(self._passed, _credentials(request), None)

    def failed(self, request: HTTPConnection) -> None:
        """Counts the request against its address, or raises TooManyRequestsError."""
        self._passed.pop(_credentials(request), None)
        self._throttle.spend(_network(request))


def client_address(request: HTTPConnection) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """The client's, which a trusted proxy states in a header. None if that is no address."""
    try:
        address = ipaddress.ip_address(request.client.host.partition("%")[0] if request.client else "")
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _network(request: HTTPConnection) -> str:
    """An IPv6 client can choose any address that begins with the same 64 bits."""
    address = client_address(request)
    return address.packed[:8].hex() if address else ""


def _credentials(request: HTTPConnection) -> str:
    return token_digest(f"{request.headers.get('authorization')} {request.headers.get('cookie')}")


def _remember(latest: OrderedDict[str, _Value], key: str, value: _Value) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > MOST_KEYS:
        latest.popitem(last=False)
