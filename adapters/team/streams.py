"""The routes that wait for the history to grow, and the one that appends to it."""

from __future__ import annotations

import asyncio
import time
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from itertools import islice

import orjson
from anyio.to_thread import run_sync
from starlette.responses import StreamingResponse

from skilltrail.adapters.storage.local import LocalStore
from skilltrail.adapters.storage.shared.upstream import Page
from skilltrail.adapters.team.access import SAFE_HEADERS, AccessControl, ApiCall, NoTokenError
from skilltrail.adapters.team.routes import CommandBatch, execute
from skilltrail.adapters.wire import encode_error, encode_receipt
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.service.audit.following import Follower
from skilltrail.service.ports import Receipt, Store
from skilltrail.service.team.hosting import Feed
from skilltrail.service.team.usage import as_seen_by

MAX_WAIT_SECONDS = 25.0
# How soon a stream shows a usage event, or ends after its token is revoked.
STREAM_POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15.0
_EVENTS_AT_ONCE = 500
_WATCH_SECONDS = 0.25


class ChangeNotifier:
    """Wakes the requests that wait for the history to grow. One task watches the store for all of them."""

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


class Live:
    """The handlers of commands, of a replica's long poll, and of the event stream."""

    _answering: asyncio.Task[tuple[set[str], list[Page]]]

    def __init__(self, store: LocalStore, guard: AccessControl, changes: ChangeNotifier) -> None:
        self._store = store
        self._woken: list[tuple[ApiCall, int]] = []
        self._guard = guard
        self._changes = changes

    async def commands(self, call: ApiCall) -> object:
        receipt = await run_sync(self._execute, call)
        if receipt.positions:
            self._changes.announce(receipt.positions[-1])
        return encode_receipt(receipt)

    async def history(self, call: ApiCall) -> object:
        after, wait = call.number("after", 0), _seconds(call.text("wait"))
        if wait:
            with self._guard.kept_open(call):
                await self._changes.after(after, wait)
            page = await self._page_for_woken(call, after)
        else:
            [page] = await run_sync(self._pages, [(call, after)], True)
        return {
            "anchor": page.anchor,
            "records": [state.decode() for state in page.states],
            "blobs": {digest: b64encode(content).decode() for digest, content in page.blobs.items()},
            "more": page.more,
        }

    async def events(self, call: ApiCall) -> object:
        self._guard.check_room(call)
        after = call.request.headers.get("last-event-id") or call.text("after")
        follower = await run_sync(Follower, call.repository, after, call.text("type") or "skill:*")
        headers = {**SAFE_HEADERS, "X-Accel-Buffering": "no"}
        return StreamingResponse(
            self._stream(call, follower), headers=headers, media_type="text/event-stream"
        )

    def _execute(self, call: ApiCall) -> Receipt:
        batch = call.parsed(CommandBatch)
        if len(batch.commands) > 1 and not call.repository.actor.may("review"):
            self._guard.writes.owe(call.key, len(batch.commands) - 1)
        return execute(call, batch)

    async def _page_for_woken(self, call: ApiCall, after: int) -> Page:
        """Those whom the same change woke share one look at the tokens and at the history."""
        if not self._woken:
            self._answering = asyncio.create_task(self._answer_woken())
        index = len(self._woken)
        self._woken.append((call, after))
        withdrawn, pages = await asyncio.shield(self._answering)
        if call.key in withdrawn:
            raise NoTokenError
        return pages[index]

    async def _answer_woken(self) -> tuple[set[str], list[Page]]:
        woken, self._woken = self._woken, []
        return await run_sync(lambda: (self._guard.tokens.withdrawn(), self._pages(woken, False)))

    def _pages(self, asked: Sequence[tuple[ApiCall, int]], must_level: bool) -> list[Page]:
        views = self._store.views
        # To a client that is ahead of them, views that lag would look like a history that was replaced.
        if must_level or max(after for _, after in asked) > views.position():
            self._store.sync_or_raise()
        with views.database.read():
            feed = Feed(views)
            return [feed.page(after, call.repository.actor) for call, after in asked]

    async def _stream(self, call: ApiCall, follower: Follower) -> AsyncIterator[bytes]:
        try:
            with self._guard.kept_open(call):
                spoke_at = -HEARTBEAT_SECONDS
                while not self._changes.is_closed:
                    if time.monotonic() - spoke_at >= HEARTBEAT_SECONDS:
                        # With the id, a client that drops before its first event still resumes from here.
                        yield b"id: %s\n\n" % str(follower.cursor).encode()
                        spoke_at = time.monotonic()
                    if chunk := await run_sync(self._next_events, call, follower):
                        yield chunk
                    else:
                        await self._changes.after(follower.cursor.history, STREAM_POLL_SECONDS)
        except SkillError as error:
            yield b"event: error\ndata: %s\n\n" % orjson.dumps(encode_error(error))

    def _next_events(self, call: ApiCall, follower: Follower) -> bytes:
        reader = self._guard.identify(call.request).repository.actor
        return b"".join(
            b"id: %s\nevent: %s\ndata: %s\n\n"
            % (event["cursor"].encode(), event["type"].encode(), orjson.dumps(as_seen_by(reader, event)))
            for event in islice(follower.poll(), _EVENTS_AT_ONCE)
        )


def _seconds(text: str | None) -> float:
    try:
        if (seconds := float(text or 0)) >= 0:
            return min(seconds, MAX_WAIT_SECONDS)
    except ValueError:
        pass
    raise InvalidInputError("wait must be a number of seconds.")
