"""Wakes the requests that wait for the history to grow. One task watches the store for all of them."""

from __future__ import annotations

import asyncio

from skilltrail.domain.errors import SkillError
from skilltrail.service.ports import Store

_WATCH_SECONDS = 0.25


class ChangeNotifier:
    """Lets any number of requests wait for the history's next change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._position = 0
        self.is_closed = False
        self._waiting: dict[asyncio.Future[None], int] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def after(self, position: int, seconds: float) -> None:
        """Returns when the history has passed the position or been replaced, or the time is up."""
        woken = asyncio.get_running_loop().create_future()
        self._waiting[woken] = position
        if self._watcher is None or self._watcher.done():
            self._position = -1
            self._watcher = asyncio.create_task(self._watch())
        try:
            self.announce(self._position)
            await asyncio.wait([woken], timeout=seconds)
        finally:
            del self._waiting[woken]

    def announce(self, position: int, *, replaced: bool = False) -> None:
        self._position = position if replaced else max(position, self._position)
        for woken, seen in self._waiting.items():
            if (replaced or seen < self._position) and not woken.done():
                woken.set_result(None)

    async def close(self) -> None:
        self.is_closed = True
        if self._watcher:
            self.announce(self._position, replaced=True)
            await self._watcher

    async def _watch(self) -> None:
        while self._waiting:
            try:
                position, replaced = await asyncio.to_thread(self._next, self._position)
            except SkillError:
                await asyncio.sleep(_WATCH_SECONDS)  # Those who wait meet the error themselves.
            else:
                self.announce(position, replaced=replaced)

    def _next(self, position: int) -> tuple[int, bool]:
        generation = self._store.generation
        self._store.wait(position, _WATCH_SECONDS)
        reached = self._store.views.position()
        return reached, reached < position or generation != self._store.generation
