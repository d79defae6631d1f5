"""Work that is too slow for a request."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from skilltrail.domain.clock import now
from skilltrail.domain.errors import SkillError

_T = TypeVar("_T")


class Finished(NamedTuple, Generic[_T]):
    at: str
    result: _T | None
    error: str | None = None


class Chore(Generic[_T]):
    """Runs in a thread, one run at a time, and keeps how the last one ended."""

    def __init__(self, work: Callable[[], _T]) -> None:
        self.last: Finished[_T] | None = None
        self._work = work
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._ended = float("-inf")

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, *, unless_within: float = 0) -> None:
        """Does nothing during a run, or within so many seconds of one."""
        with self._lock:
            if not self.running and time.monotonic() - self._ended >= unless_within:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        with self._lock:
            thread = self._thread
        if thread:
            thread.join(seconds)

    def _run(self) -> None:
        try:
            result = self._work()
            self.last = Finished(now(), result)
        except (SkillError, OSError) as error:
            self.last = Finished(now(), None, str(error))
        finally:
            self._ended = time.monotonic()
