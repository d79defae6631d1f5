"""What a replica needs of the shared store behind it, be that PostgreSQL or a server."""

from __future__ import annotations

import selectors
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from skilltrail.domain.errors import UnreachableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.usage import Totals, UsageFilter, UsageState
from skilltrail.service.ports import Page, Receipt, StoredRow

if TYPE_CHECKING:
    from socket import socket

T = TypeVar("T")

# How long a store may stay silent, in seconds: for a read that the replica can answer, and for anything else.
SHORT_TIMEOUT = 2.0
TIMEOUT = 30.0
# How long a write that may have been applied keeps asking whether it was.
RETRY_SECONDS = 15.0

# The audience of a replica that is given every blob.
ALL_BLOBS = "*"


class Upstream(Protocol):
    """The shared history that a replica follows."""

    # For messages. It holds no credential.
    name: str

    def pull(self, after: int, timeout: float, wait: float = 0) -> Page:
        """With nothing new, it waits up to `wait` seconds for something."""

    def rows(self, after: int = 0) -> Iterator[StoredRow]: ...

    def blob(self, digest: str) -> bytes | None: ...

    def blobs(self) -> Iterator[tuple[str, bytes]]: ...

    def close(self) -> None: ...


class UpstreamUsage(Protocol):
    """The shared usage log. What is not explained here is as in UsageLog."""

    def deliver(self, batch: str, events: Sequence[Mapping[str, Any]], timeout: float) -> None: ...

    def find(self, wanted: UsageFilter, after: int, limit: int) -> list[dict[str, Any]]: ...

    def position(self) -> int: ...

    def totals(self, key: SkillKey | None) -> list[Totals]: ...

    def hash_key(self) -> bytes: ...

    def state(self) -> UsageState: ...

    def prune(self, before: str) -> int: ...

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None: ...

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None: ...


def retry_while_uncertain(attempt: Callable[[], Receipt]) -> Receipt:
    """Repeats a named write for as long as nobody can say whether it was applied."""
    deadline, pause = None, 0.0
    while True:
        try:
            return attempt()
        except UnreachableError as error:
            if deadline is None and not error.uncertain:
                raise UnreachableError(f"{error} Nothing was changed.") from error
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if time.monotonic() > deadline:
                raise UnreachableError(
                    f"{error} The change may have been made; look at `skilltrail log` when it is back.",
                    uncertain=True,
                ) from error
        time.sleep(pause)
        pause = min(pause * 2 + 0.02, 0.5)


def is_readable(connection: socket | int, seconds: float = 0) -> bool:
    """Whether a socket has something to read, or has been closed, within `seconds`."""
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(seconds))


def pop_each(idle: deque[T]) -> Iterator[T]:
    """Takes connections from a pool until it is empty, also while other threads do."""
    with suppress(IndexError):
        while True:
            yield idle.pop()
