"""The routes that append to the history, or wait for it to grow."""

from __future__ import annotations

import asyncio
import time
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import nullcontext, suppress
from itertools import islice
from typing import Annotated

import orjson
from anyio.to_thread import run_sync
from pydantic import Field, StrictBool
from starlette.responses import StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, AccessControl, ApiCall, BatchName
from skilltrail.adapters.wire import (
    MAX_COMMANDS,
    encode_error,
    encode_receipt,
)
from skilltrail.domain.actors import agent_named
from skilltrail.domain.commands import AnyCommand, Command
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.events import Frozen
from skilltrail.domain.tree import digest_of
from skilltrail.types import Follower, Hosting, Page, Receipt

MAX_WAIT_SECONDS = 25.0
# How soon a stream shows a usage event, or ends after its token is revoked.
POLL_SECONDS = 0.25
HEARTBEAT_SECONDS = 15.0
_EVENTS_AT_ONCE = 500


class _CommandBatch(Frozen):
    model_config = Command.model_config

    commands: Annotated[
        list[Annotated[AnyCommand, Field(discriminator="type")]], Field(min_length=1, max_length=MAX_COMMANDS)
    ]
    request_id: BatchName | None = None
    # A person's token is being used by an agent, which gets no more than an agent's rights.
    for_agent: StrictBool = False


class ChangeNotifier:
    """Wakes the requests that wait for the history to grow. One task watches the store for all of them."""

    def __init__(self, hosting: Hosting) -> None:
        self._hosting = hosting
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

    def announce(self, position: int, replaced: bool = False) -> None:
        """Wakes those that wait for this position, or all if the history was replaced."""
        self._position = position if replaced else max(position, self._position)
        for woken, seen in self._waiting.items():
            if (replaced or seen < self._position) and not woken.done():
                woken.set_result(None)

    async def close(self) -> None:
        """Wakes every request, and stops watching."""
        self.is_closed = True
        if self._watcher:
            self.announce(self._position, replaced=True)
            await self._watcher

    async def _watch(self) -> None:
        while self._waiting:
            try:
                self.announce(*await asyncio.to_thread(self._hosting.wait, self._position, POLL_SECONDS))
            except SkillError:
                await asyncio.sleep(POLL_SECONDS)  # Those who wait meet the error themselves.


class StreamRoutes:
    """The handlers of commands, of a replica's long poll, and of the event stream."""

    def __init__(self, access: AccessControl, changes: ChangeNotifier) -> None:
        self._access, self._changes = access, changes
        # One commit wakes every replica. In a thread each, they would only fight for the interpreter.
        self._woken_in_turn = asyncio.Lock()

    async def commands(self, call: ApiCall) -> object:
        """Runs a batch of any commands, and wakes those that wait."""
        receipt = await run_sync(self._execute, call)
        if receipt.positions:
            self._changes.announce(receipt.positions[-1])
        return encode_receipt(receipt)

    async def history(self, call: ApiCall) -> object:
        """A page for a replica, which may wait for there to be one."""
        after, wait = call.number("after", 0), _seconds(call.text("wait"))
        if wait:
            with self._access.kept_open(call):
                await self._changes.after(after, wait)
        async with self._woken_in_turn if wait else nullcontext():
            page = await run_sync(self._page, call, after, bool(wait))
        return {
            "anchor": page.anchor,
            "records": [state.decode() for state in page.states],
            "blobs": {digest: b64encode(content).decode() for digest, content in page.blobs.items()},
            "more": page.more,
        }

    async def events(self, call: ApiCall) -> object:
        """Both logs as server-sent events."""
        self._access.check_room(call)
        after = call.request.headers.get("last-event-id") or call.text("after")
        follower = await run_sync(call.repository.follow, after, call.text("type") or "skill:*")
        headers = {**SAFE_HEADERS, "X-Accel-Buffering": "no"}
        return StreamingResponse(self._stream(call, follower), 200, headers, "text/event-stream")

    def _execute(self, call: ApiCall) -> Receipt:
        batch, repository = call.parsed(_CommandBatch), call.repository
        if not repository.actor.may("decide"):
            self._access.writes.owe(call.key, len(batch.commands) - 1)
        if batch.for_agent:
            repository = repository.acting_as(agent_named("any"))
        return repository.hosting.submit(batch.commands, batch.request_id, digest_of(call.body))

    def _page(self, call: ApiCall, after: int, has_waited: bool) -> Page:
        if has_waited:
            self._access.identify(call.request)  # The token may have been revoked meanwhile.
        return call.repository.hosting.page(after, sync=not has_waited)

    async def _stream(self, call: ApiCall, follower: Follower) -> AsyncIterator[bytes]:
        try:
            with self._access.kept_open(call):
                spoke_at = -HEARTBEAT_SECONDS
                while not self._changes.is_closed:
                    if time.monotonic() - spoke_at >= HEARTBEAT_SECONDS:
                        # With the id, a client that drops before its first event still resumes from here.
                        yield b"id: %s\n\n" % str(follower.cursor).encode()
                        spoke_at = time.monotonic()
                    if chunk := await run_sync(self._next_events, call, follower):
                        yield chunk
                    else:
                        await self._changes.after(follower.cursor.history, POLL_SECONDS)
        except SkillError as error:
            yield b"event: error\ndata: %s\n\n" % orjson.dumps(encode_error(error))

    def _next_events(self, call: ApiCall, follower: Follower) -> bytes:
        hosting = self._access.identify(call.request).repository.hosting
        return b"".join(
            b"id: %s\nevent: %s\ndata: %s\n\n"
            % (event["cursor"].encode(), event["type"].encode(), orjson.dumps(event))
            for event in islice(hosting.poll(follower), _EVENTS_AT_ONCE)
        )


def _seconds(text: str | None) -> float:
    with suppress(ValueError):
        if (seconds := float(text or 0)) >= 0:
            return min(seconds, MAX_WAIT_SECONDS)
    raise InvalidInputError("wait must be a number of seconds.")
