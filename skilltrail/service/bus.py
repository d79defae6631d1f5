"""The in-process bus. It carries only what is committed and redacted."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from copy import deepcopy
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self, cast

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from blinker import Signal

    from skilltrail.service.awaiting import Awaiter


Message = dict[str, Any]
_order = count()


class Subscription:
    """Call it, call `unsubscribe`, or leave its `with` block to stop receiving."""

    def __init__(self, signal: Signal, pattern: str, receive: Callable[[Message], object]) -> None:
        self._signal = signal
        self._pattern = pattern
        self._receive = receive
        self._home_loop = _running_loop()
        self.order = next(_order)
        signal.connect(self.deliver, weak=False)

    def deliver(self, message: Message) -> None:
        if not fnmatchcase(message["type"], self._pattern):
            return
        try:
            result = self._receive(deepcopy(message))
            if isinstance(result, Awaitable):
                self._awaiter.add(result, message["type"], self._home_loop or _running_loop())
        except Exception as error:
            _report(message["type"], error)

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until an async subscriber has handled all that was published. False on a timeout."""
        return "_awaiter" not in vars(self) or self._awaiter.wait(timeout)

    async def drain(self) -> None:
        """`wait`, for use inside an event loop."""
        import asyncio

        await asyncio.to_thread(self.wait)

    @cached_property
    def _awaiter(self) -> Awaiter:
        from skilltrail.service.awaiting import Awaiter

        return Awaiter(_report)

    def unsubscribe(self) -> None:
        self._signal.disconnect(self.deliver)

    __call__ = unsubscribe

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unsubscribe()


class Bus:
    """Subscribers are called in the order that they subscribed, with events in the order of their commits.

    One that raises is logged, and harms neither the write nor the other subscribers. An async one
    is awaited for one event at a time, and the publisher does not wait for it.
    """

    def __init__(self) -> None:
        self._outbox: deque[Message] = deque()
        self._delivering = threading.Lock()

    @cached_property
    def _signal(self) -> Signal:
        from blinker import Signal

        return Signal()

    @property
    def has_subscribers(self) -> bool:
        return "_signal" in vars(self) and bool(self._signal.receivers)

    def subscribe(self, pattern: str, receive: Callable[[Message], object]) -> Subscription:
        """`pattern` is an event's type, such as `skill:approved`, or a glob, such as `skill:*`."""
        if not isinstance(pattern, str) or not callable(receive):
            raise InvalidInputError("Subscribe with a pattern, such as 'skill:*', and then a function.")
        return Subscription(self._signal, pattern, receive)

    def publish(self, message: Message) -> None:
        if self.has_subscribers:
            self.queue([message])
            self.flush()

    def queue(self, messages: Iterable[Message]) -> None:
        self._outbox.extend(messages)

    def flush(self) -> None:
        # Whoever is already delivering, be it this thread from inside a subscriber, also takes ours.
        while self._outbox and self._delivering.acquire(blocking=False):
            try:
                while self._outbox:
                    self._deliver(self._outbox.popleft())
            finally:
                self._delivering.release()

    def _deliver(self, message: Message) -> None:
        # Signal.send would call them in no fixed order.
        subscriptions = [cast(Any, receiver).__self__ for receiver in self._signal.receivers_for(self)]
        for subscription in sorted(subscriptions, key=lambda subscription: subscription.order):
            subscription.deliver(message)


def _running_loop() -> AbstractEventLoop | None:
    # Importing asyncio is slow, and no loop can be running unless someone has done so.
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _report(kind: str, error: Exception) -> None:
    log.error("A subscriber failed on %s: %s", kind, redact_text(repr(error)))
