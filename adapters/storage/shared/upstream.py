"""What a replica needs of the shared store behind it, be that PostgreSQL or a server, and its outages."""

import os
import selectors
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from socket import socket
from typing import Any, Protocol, TypeVar

from skilltrail.domain.errors import SkillError, UnreachableError
from skilltrail.domain.scopes import SkillKey
from skilltrail.logs import log
from skilltrail.projections.gaps import Gaps
from skilltrail.projections.usage import Totals, UsageFilter, UsageState
from skilltrail.projections.use_index import UseCount, UseQuery
from skilltrail.service.ports import Page, StoredRow

T = TypeVar("T")

# How long a store may stay silent, in seconds: for a read that the replica can answer, and for anything else.
SHORT_TIMEOUT = 2.0
TIMEOUT = 30.0
# How long a write that may have been applied keeps asking whether it was.
RETRY_SECONDS = 15.0

# The audience of a replica that is given every blob.
ALL_BLOBS = "*"

# A store that is back answers a probe within this time, and the read that sent it is then up to date.
PROBE_WAIT_SECONDS = 0.1
PAUSE_BETWEEN_PROBES = 0.1
# A short process may end before its probe is answered. So a new one does not go by a silence this old.
SILENCE_HOLDS_SECONDS = 10.0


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

    def count(self, query: UseQuery) -> list[UseCount]: ...

    def reports(self) -> list[dict[str, Any]]: ...

    def gaps(self) -> Gaps: ...

    def has_sound_index(self) -> bool: ...

    def reindex(self) -> None:
        """Makes the index of uses anew from the log."""

    def position(self) -> int: ...

    def totals(self, key: SkillKey | None) -> list[Totals]: ...

    def hash_key(self) -> bytes: ...

    def state(self) -> UsageState: ...

    def prune(self, before: str) -> int: ...

    def rewrite(self, events: Mapping[int, Mapping[str, Any]]) -> None: ...

    def restore(self, state: UsageState, events: Iterable[Mapping[str, Any]]) -> None: ...


def retry_while_uncertain(attempt: Callable[[], T]) -> T:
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


class CircuitBreaker:
    """Fails calls at once while the store is silent, and tries `probe` in the background until it answers.

    A store that fails within `patience` seconds, as by refusing connections, is asked by every call. One
    that takes longer counts as silent while the `marker` file exists, which a home's processes share.
    """

    def __init__(self, name: str, marker: str, probe: Callable[[], object], patience: float) -> None:
        self._name = name
        self._marker = marker
        self._probe = probe
        self._patience = patience
        self._prober: threading.Thread | None = None
        self._next_probe = 0.0
        self._is_failing = False
        with suppress(OSError):
            if abs(time.time() - os.path.getmtime(marker)) > SILENCE_HOLDS_SECONDS:
                os.unlink(marker)

    def call(self, work: Callable[[], T]) -> T:
        """Does the work, or fails at once while the store is silent."""
        try:
            if self._is_silent():
                raise UnreachableError(f"{self._name} cannot be reached; check that it is running.")
            return self._watched(work)
        except UnreachableError as error:
            if not self._is_failing:
                self._is_failing = True
                log.warning("%s Until then, skills are read from this machine's copy.", error)
            raise

    def confirm(self, ask: Callable[[], object]) -> None:
        """Before a write to a store that was failing: better a quick refusal than a doubtful outcome."""
        if self._is_failing or os.path.exists(self._marker):
            try:
                self._watched(ask)
            except UnreachableError as error:
                raise UnreachableError(f"{error} Nothing was changed.") from error
            self._mark(is_silent=False)

    def _watched(self, work: Callable[[], T]) -> T:
        started = time.monotonic()
        try:
            result = work()
        except UnreachableError:
            self._mark(is_silent=time.monotonic() - started > self._patience)
            raise
        self._is_failing = False
        return result

    def _mark(self, *, is_silent: bool) -> None:
        with suppress(OSError):
            if is_silent:
                Path(self._marker).touch()
            else:
                os.unlink(self._marker)

    def _is_silent(self) -> bool:
        if not os.path.exists(self._marker):
            return False
        if time.monotonic() >= self._next_probe and not (self._prober and self._prober.is_alive()):
            prober = threading.Thread(target=self._run_probe, name="skilltrail-probe", daemon=True)
            prober.start()
            self._prober = prober
            prober.join(PROBE_WAIT_SECONDS)
        return os.path.exists(self._marker)

    def _run_probe(self) -> None:
        try:
            self._watched(self._probe)
        except UnreachableError:
            self._next_probe = time.monotonic() + PAUSE_BETWEEN_PROBES
            return
        except SkillError:
            pass  # A refusal is an answer, and the next call will meet it too.
        self._mark(is_silent=False)
