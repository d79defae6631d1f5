"""The queue for work that waits for a model, and that the agent's run should not wait for."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401 - exit hooks run last to first, so its own must come before ours
import threading
from collections.abc import Callable
from contextvars import copy_context


class WorkQueue:
    """A queue whose work runs in threads, in order and one at a time. No process ends before it is done."""

    def __init__(self) -> None:
        # By subject, the latest last.
        self._workers: dict[str, _Worker] = {}
        self._lock = threading.Lock()

    def start(self, subject: str, work: Callable[[], None]) -> None:
        """Does nothing while work on that subject still waits for its turn."""
        with self._lock:
            same = self._workers.get(subject)
            if same and same.is_alive() and same.earlier:
                return
            worker = _Worker(work, self._last())
            worker.start()
            self._workers.pop(subject, None)
            self._workers[subject] = worker

    def wait(self) -> None:
        """Except in a subscriber that the work itself has called, which would wait for ever."""
        with self._lock:
            last = self._last()
        if last and not isinstance(threading.current_thread(), _Worker):
            last.join()

    def _last(self) -> _Worker | None:
        return next(reversed(self._workers.values()), None)


class _Worker(threading.Thread):
    def __init__(self, work: Callable[[], None], earlier: _Worker | None) -> None:
        super().__init__(name="skilltrail-learning")
        self._work, self.earlier, self._caller = work, earlier, copy_context()

    def run(self) -> None:
        if self.earlier:
            self.earlier.join()
            self.earlier = None
        self._caller.run(self._work)


def _wait_for_all() -> None:
    for thread in threading.enumerate():
        if isinstance(thread, _Worker):
            thread.join()


# By the time that `atexit` is reached, thread pools refuse work, and a model's client needs them.
threading._register_atexit(_wait_for_all)  # type: ignore[attr-defined]
