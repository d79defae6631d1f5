"""A blinker signal for each type of event. A receiver is called as `receiver(bus, event=message)`."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Generator
from copy import deepcopy
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar, cast

import blinker

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import TOPICS
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.service.async_bridge import AsyncBridge

Receiver = Callable[..., Any]
F = TypeVar("F", bound=Receiver)
_connections = count()


class _OrderedIds(dict[object, int]):
    """A `set_class` that keeps receivers in the order that they connected, also in a union."""

    def add(self, receiver_id: object) -> None:
        self.setdefault(receiver_id, next(_connections))

    def discard(self, receiver_id: object) -> None:
        self.pop(receiver_id, None)

    def __or__(self, other: Any) -> Any:
        both = {**self, **other}
        return sorted(both, key=both.__getitem__)


class EventSignal(blinker.NamedSignal):
    """A signal whose receivers are called in order, each with its own copy of the event, and cannot raise."""

    set_class = cast(Any, _OrderedIds)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # This signal, unless the program has already had `blinker.signal(name)` make a plain one.
        self._default = blinker.default_namespace.setdefault(name, self)

    def connect(self, receiver: F, sender: Any = blinker.ANY, weak: bool = True) -> F:
        if "asyncio" in sys.modules:  # Otherwise no loop is running.
            bridge_of(receiver).use_running_loop()
        return super().connect(receiver, sender, weak)

    def receivers_for(self, sender: Any) -> Generator[Receiver, None, None]:
        plain = [] if self._default is self or self._default.is_muted else self._default.receivers_for(sender)
        for receivers in (plain, super().receivers_for(sender)):
            yield from (partial(self._call, receiver) for receiver in receivers)

    def _call(self, receiver: Receiver, sender: object, **arguments: object) -> None:
        try:
            if isinstance(result := receiver(sender, **deepcopy(arguments)), Awaitable):
                bridge_of(receiver).add(result, self._log_failure)
        except Exception as error:
            self._log_failure(error)

    def _log_failure(self, error: Exception) -> None:
        log.error("A subscriber failed on %s: %s", self.name, redact_text(repr(error)))


SIGNALS = {topic: EventSignal(topic) for topic in TOPICS}


def signal(name: str) -> EventSignal:
    """The signal of one type of event, such as `skill:approved`."""
    if name not in SIGNALS:
        raise InvalidInputError(f"No event has the type {name!r}; try skill:approved.")
    return SIGNALS[name]


def bridge_of(receiver: Receiver) -> AsyncBridge:
    """What awaits a receiver's results."""
    from skilltrail.service.async_bridge import AsyncBridge  # asyncio is slow to import.

    return AsyncBridge.of(getattr(receiver, "__self__", receiver))
