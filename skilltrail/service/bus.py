"""The in-process bus. It carries only what is committed and redacted."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from copy import deepcopy
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self, cast

from skilltrail.domain.secrets.redaction import redact_text

if TYPE_CHECKING:
    from blinker import Signal

log = logging.getLogger("skilltrail")

Message = dict[str, Any]
_order = count()


class Subscription:
    """Call it, call `unsubscribe`, or leave its `with` block to stop receiving."""

    def __init__(self, signal: Signal, pattern: str, receive: Callable[[Message], object]) -> None:
        self._signal = signal
        self._pattern = pattern
        self._receive = receive
        self.order = next(_order)
        signal.connect(self.deliver, weak=False)

    def deliver(self, message: Message) -> None:
        if not fnmatchcase(message["type"], self._pattern):
            return
        try:
            self._receive(deepcopy(message))
        except Exception as error:
            log.error("A subscriber failed on %s: %s", message["type"], redact_text(repr(error)))

    def unsubscribe(self) -> None:
        self._signal.disconnect(self.deliver)

    __call__ = unsubscribe

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unsubscribe()


class Bus:
    """Subscribers are called in the order that they subscribed, with events in the order of their commits.

    One that raises is logged, and harms neither the write nor the other subscribers.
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
