"""How much a server takes from one token."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, SkillError


class TooLargeError(InvalidInputError):
    """The request's body is past the limit."""


class TooManyRequestsError(SkillError):
    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rate(NamedTuple):
    per_second: float
    burst: int


class RequestLimits(NamedTuple):
    body_bytes: int = 32 * 2**20
    commands: int = 1_000
    reads: Rate = Rate(500, 1_000)
    writes: Rate = Rate(100, 500)
    # Event streams, waits for news and MCP requests.
    open_requests: int = 256

    def too_large(self) -> TooLargeError:
        return TooLargeError(
            f"The request is larger than the {self.body_bytes:,} bytes that a server takes; send less at "
            "once, or import directly into the server's store."
        )


LIMITS = RequestLimits()


class Throttle:
    """A token bucket for each key."""

    def __init__(self, rate: Rate, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate = rate
        self._what = what
        self._clock = clock
        self._lock = threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, key: str) -> None:
        per_second, burst = self._rate
        with self._lock:
            now = self._clock()
            left, then = self._buckets.get(key, (burst, now))
            left = min(burst, left + (now - then) * per_second)
            if left < 1:
                message = f"A token may make {per_second:g} {self._what} a second; slow down."
                raise TooManyRequestsError(message, (1 - left) / per_second)
            self._buckets[key] = left - 1, now

    def owe(self, key: str, cost: int) -> None:
        """Adds to the cost of the request just let in. Later ones wait out the debt."""
        with self._lock:
            left, then = self._buckets[key]
            self._buckets[key] = left - cost, then
