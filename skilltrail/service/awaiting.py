"""Awaiting what async subscribers return, from a publisher that is not async."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable


class Awaiter:
    """Awaits one thing at a time, in the order given: on a running loop, or else on a thread of its own."""

    def __init__(self, report: Callable[[str, Exception], None]) -> None:
        self._report = report
        self._queue: deque[tuple[Awaitable[object], str]] = deque()
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()
        # A loop holds its tasks only weakly.
        self._work: object = None

    def add(self, awaitable: Awaitable[object], kind: str, loop: asyncio.AbstractEventLoop | None) -> None:
        with self._lock:
            self._queue.append((awaitable, kind))
            if self._idle.is_set():
                self._idle.clear()
                self._start(loop)

    def wait(self, timeout: float | None) -> bool:
        return self._idle.wait(timeout)

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if loop and loop.is_running():
            loop.call_soon_threadsafe(self._start_task, loop)
        else:
            # Not a daemon, so a script that ends at once still delivers its events.
            threading.Thread(target=self._run_alone, name="skilltrail-subscriber", daemon=False).start()

    def _start_task(self, loop: asyncio.AbstractEventLoop) -> None:
        self._work = task = loop.create_task(self._await_all())
        task.add_done_callback(self._hand_over)

    def _hand_over(self, task: asyncio.Task[None]) -> None:
        """A loop that shuts down cancels its tasks. The events that still wait must not be lost with it."""
        if task.cancelled():
            self._start(None)

    def _run_alone(self) -> None:
        try:
            asyncio.run(self._await_all())
        except asyncio.CancelledError:
            self._start(None)

    async def _await_all(self) -> None:
        while waiting := self._next():
            awaitable, kind = waiting
            try:
                await awaitable
            except Exception as error:
                self._report(kind, error)

    def _next(self) -> tuple[Awaitable[object], str] | None:
        with self._lock:
            if self._queue:
                return self._queue.popleft()
            self._idle.set()
            return None
