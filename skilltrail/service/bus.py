"""The in-process bus, which sends committed and redacted events as the signals of `skilltrail.signals`."""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Self

from skilltrail.domain.errors import InvalidInputError

if TYPE_CHECKING:
    from skilltrail.signals import EventSignal

Message = dict[str, Any]


class Subscription:
    """A function's connection to the signals that match a pattern. Calling it unsubscribes."""

    def __init__(self, bus: Bus, pattern: str, receive: Callable[[Message], object]) -> None:
        from skilltrail.signals import SIGNALS, bridge_of

        self._bus, self._receive, self._bridge_of = bus, receive, bridge_of
        self._signals = [signal for name, signal in SIGNALS.items() if fnmatchcase(name, pattern)]
        # Signals outlive every bus, so they hold a subscription weakly, and its bus keeps it alive.
        bus._subscriptions.add(self)
        for signal in self._signals:
            signal.connect(self._receiver, sender=bus)

    def _receiver(self, _: Bus, event: Message) -> object:
        return self._receive(event)

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until an async subscriber has handled all that was published. False on a timeout."""
        return self._bridge_of(self._receiver).wait(timeout)

    async def drain(self) -> None:
        """`wait`, for use inside an event loop."""
        await self._bridge_of(self._receiver).drain()

    def unsubscribe(self, *_: object) -> None:
        """Ends the subscription."""
        for signal in self._signals:
            signal.disconnect(self._receiver)
        self._bus._subscriptions.discard(self)

    __call__ = __exit__ = unsubscribe

    def __enter__(self) -> Self:
        return self


class Bus:
    """The sender of one repository's events. It sends them in the order of their commits."""

    def __init__(self) -> None:
        self._subscriptions: set[Subscription] = set()
        self._outbox: deque[Message] = deque()
        self._sending = threading.Lock()

    @property
    def has_subscribers(self) -> bool:
        return any(any(signal.receivers_for(self)) for signal in _signals().values())

    def subscribe(self, pattern: str, receive: Callable[[Message], object]) -> Subscription:
        """Calls `receive` with each event whose type matches, as in `skill:approved` or `skill:*`."""
        if not isinstance(pattern, str) or not callable(receive):
            raise InvalidInputError("Subscribe with a pattern, such as 'skill:*', and then a function.")
        return Subscription(self, pattern, receive)

    def publish(self, message: Message) -> None:
        """Sends a message, after those that are queued."""
        self.queue([message])
        self.flush()

    def queue(self, messages: Iterable[Message]) -> None:
        """Keeps messages, in order, until the next `flush`."""
        self._outbox.extend(messages)

    def flush(self) -> None:
        """Sends what is queued."""
        # Whoever is already sending, be it this thread from inside a receiver, also takes ours.
        while self._outbox and self._sending.acquire(blocking=False):
            try:
                while self._outbox:
                    message = self._outbox.popleft()
                    if signals := _signals():
                        signals[message["type"]].send(self, event=message)
            finally:
                self._sending.release()


def _signals() -> dict[str, EventSignal]:
    """Empty until something imports blinker: nobody can have connected, and an agent starts sooner."""
    if "blinker" not in sys.modules:
        return {}
    from skilltrail.signals import SIGNALS

    return SIGNALS


_signals()  # So that `blinker.signal(name)` finds ours.
