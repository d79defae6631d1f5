"""The bridge from a sender that is not async to receivers that are."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

OnFailure = Callable[[Exception], None]
_by_owner: dict[int, AsyncBridge] = {}


class AsyncBridge:
    """A queue of one receiver's results, awaited in order: on its loop, else the sender's, else a thread."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._queue: deque[tuple[Awaitable[object], OnFailure]] = deque()
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    @classmethod
    def of(cls, owner: object) -> AsyncBridge:
        """The same one for as long as `owner` lives."""
        if id(owner) not in _by_owner:
            with suppress(TypeError):  # blinker holds strongly what has no weak reference.
                weakref.finalize(owner, _by_owner.pop, id(owner), None)
        return _by_owner.setdefault(id(owner), cls())

    def use_running_loop(self) -> None:
        """Awaits on the caller's loop from now on."""
        self._loop = _running_loop()

    def add(self, awaitable: Awaitable[object], on_failure: OnFailure) -> None:
        """Queues a result."""
        with self._lock:
            self._queue.append((awaitable, on_failure))
            if self._idle.is_set():
                self._idle.clear()
                self._start(self._loop or _running_loop())

    def wait(self, timeout: float | None) -> bool:
        """Blocks until the queue is empty. False on a timeout."""
        return self._idle.wait(timeout)

    async def drain(self) -> None:
        """`wait`, for use inside an event loop."""
        await asyncio.to_thread(self._idle.wait)

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if loop and loop.is_running():
            loop.call_soon_threadsafe(self._start_task, loop)
        else:
            # Not a daemon, so a script that ends at once still delivers its events.
            threading.Thread(target=self._run_alone, name="skilltrail-subscriber", daemon=False).start()

    def _start_task(self, loop: asyncio.AbstractEventLoop) -> None:
        self._task = loop.create_task(self._await_all())  # A loop holds its tasks only weakly.
        # A loop that shuts down cancels its tasks. The events that still wait must not be lost with it.
        self._task.add_done_callback(lambda task: self._start(None) if task.cancelled() else None)

    def _run_alone(self) -> None:
        try:
            asyncio.run(self._await_all())
        except asyncio.CancelledError:
            self._start(None)

    async def _await_all(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    return self._idle.set()
                awaitable, on_failure = self._queue.popleft()
            try:
                await awaitable
            except Exception as error:
                on_failure(error)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
