"""Waking the requests that wait for the history or the usage log to grow."""

import asyncio
import math
from itertools import count

from skilltrail.domain.errors import SkillError
from skilltrail.types import Cursor, Hosting

# How soon a usage event is noticed. The store itself ends a wait when the history grows.
POLL_SECONDS = 0.25
_UNKNOWN = Cursor(-1, -1)


class ChangeNotifier:
    """One task watches the store for all who wait, so a request costs nothing until there is news for it."""

    def __init__(self, hosting: Hosting) -> None:
        self._hosting = hosting
        # Where both logs were last seen to end.
        self.end = _UNKNOWN
        self._numbers = count()
        # Changes whenever `end` is set.
        self.version = next(self._numbers)
        self.is_closed = False
        self._waiting: dict[asyncio.Future[None], tuple[int, float]] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def after(self, history: int, seconds: float, *, usage: float = math.inf) -> bool:
        """Waits until either log has passed its position, or the history is replaced. False if time is up."""
        if self._watcher is None or self._watcher.done():
            self._move(_UNKNOWN)
            self._watcher = asyncio.create_task(self._watch())
        if history < self.end.history or usage < self.end.usage:
            return True
        woken = asyncio.get_running_loop().create_future()
        self._waiting[woken] = history, usage
        try:
            await asyncio.wait([woken], timeout=seconds)
            return woken.done()
        finally:
            del self._waiting[woken]

    def announce(self, history: int, usage: int = -1) -> None:
        """Wakes those that wait for the logs to reach these positions."""
        if (end := Cursor(*map(max, self.end, (history, usage)))) != self.end:
            self._move(end)

    async def close(self) -> None:
        """Wakes every request, and stops watching."""
        self.is_closed = True
        if self._watcher:
            self._move(self.end, wake_all=True)
            await self._watcher

    def _move(self, end: Cursor, *, wake_all: bool = False) -> None:
        self.end, self.version = end, next(self._numbers)
        for woken, (history, usage) in self._waiting.items():
            if (wake_all or history < end.history or usage < end.usage) and not woken.done():
                woken.set_result(None)

    async def _watch(self) -> None:
        while self._waiting:
            with_usage = any(usage < math.inf for _, usage in self._waiting.values())
            try:
                end, is_replaced = await asyncio.to_thread(
                    self._hosting.wait, self.end, POLL_SECONDS, with_usage=with_usage
                )
            except SkillError:
                await asyncio.sleep(POLL_SECONDS)
                continue
            if is_replaced:
                self._move(end._replace(usage=-1), wake_all=True)
            else:
                self.announce(*end)
