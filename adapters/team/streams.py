"""The routes that append to the history, or wait for it to grow."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

import orjson
from anyio.to_thread import run_sync
from pydantic import Field, StrictBool
from starlette.responses import StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, AccessControl, ApiCall, BatchName
from skilltrail.adapters.team.change_notifier import ChangeNotifier
from skilltrail.adapters.team.metrics import Metrics
from skilltrail.adapters.team.spool import in_turn
from skilltrail.adapters.wire import (
    MAX_COMMANDS,
    encode_error,
    encode_page,
    encode_receipt,
)
from skilltrail.domain.actors import agent_named
from skilltrail.domain.commands import AnyCommand, Command
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.events import Frozen
from skilltrail.domain.tree import digest_of
from skilltrail.types import Cursor, Follower, Page, Receipt

MAX_WAIT_SECONDS = 25.0
HEARTBEAT_SECONDS = 15.0
# How soon an idle stream ends after its token has expired, which is no event.
RECHECK_SECONDS = 300.0
# A stream that gets so many events at once is behind, and reads on without waiting.
_CATCHING_UP = 100
_MOST_SHARED, _MOST_SHARED_BYTES = 256, 16 * 2**10


class CommandBatch(Frozen):
    """Commands that run in order, in one commit."""

    model_config = Command.model_config

    commands: Annotated[
        list[Annotated[AnyCommand, Field(discriminator="type")]], Field(min_length=1, max_length=MAX_COMMANDS)
    ]
    request_id: BatchName | None = None
    # A person's token is being used by an agent, which gets no more than an agent's rights.
    for_agent: StrictBool = False


class StreamRoutes:
    """The handlers of commands, of a replica's long poll, and of the event stream."""

    def __init__(self, access: AccessControl, changes: ChangeNotifier, metrics: Metrics) -> None:
        self._access, self._changes, self._metrics = access, changes, metrics
        # One commit wakes every replica and stream. In a thread each, they would only fight for the
        # interpreter, and other requests would queue behind them all.
        self._replicas_in_turn, self._streams_in_turn = asyncio.Lock(), asyncio.Lock()
        # What the streams that were woken together have read, by token, pattern and cursor.
        self._shared: dict[object, tuple[bytes, Cursor]] = {}
        self._shared_version = -1
        self._last_common: tuple[object, dict[str, Any] | None] = None, None

    async def commands(self, call: ApiCall) -> object:
        """Runs a batch of any commands, and wakes those that wait."""
        receipt, answer = await run_sync(self._execute, call)
        if receipt.positions:
            self._changes.announce(receipt.positions[-1])
        return answer

    async def history(self, call: ApiCall) -> object:
        """A page for a replica, which may wait for there to be one."""
        after, wait = call.number("after", 0), _seconds(call.text("wait"))
        hosting = call.repository.hosting
        if wait:
            # Only then would the page hold any event that revokes this token during the wait.
            is_past = after <= self._changes.end.history
            with self._access.kept_open(call):
                is_woken = await self._changes.after(after, wait)
            async with self._replicas_in_turn:
                common = await self._common_page(call, after) if is_woken and is_past else None
                answer = common or encode_page(await run_sync(self._page_after_wait, call, after))
            if records := answer["records"]:
                self._metrics.handed_to_follower(orjson.loads(records[0])["time"])
            return answer
        # Most replicas are level, and need not queue behind those that have much to fetch.
        if (page := await run_sync(hosting.anchor, after)).more:
            page = await in_turn(hosting.page, after)
        return encode_page(page)

    async def events(self, call: ApiCall) -> object:
        """Both logs as server-sent events."""
        self._access.check_room(call)
        after = call.request.headers.get("last-event-id") or call.text("after")
        follower = await run_sync(call.repository.follow, after, call.text("type") or "skill:*")
        headers = {**SAFE_HEADERS, "X-Accel-Buffering": "no"}
        return StreamingResponse(self._stream(call, follower), 200, headers, "text/event-stream")

    def _execute(self, call: ApiCall) -> tuple[Receipt, dict[str, Any]]:
        batch, hosting = call.parsed(CommandBatch), call.repository.hosting
        after, watched = call.number("after", -1), call.text("unless_changed")
        since = call.number("since", after)
        if not call.repository.actor.may("decide"):
            self._access.writes.owe(call.key, len(batch.commands) - 1)
        if watched and hosting.has_changed(watched, since):
            receipt = Receipt([], range(0))
        else:
            sender = call.repository.acting_as(agent_named("any")).hosting if batch.for_agent else hosting
            receipt = sender.submit(batch.commands, batch.request_id, digest_of(call.body))
        answer = encode_receipt(receipt)
        if after >= 0:
            with suppress(SkillError):  # The commands stand, and the client can ask for the page again.
                answer["page"] = encode_page(hosting.page(after))
        return receipt, answer

    async def _common_page(self, call: ApiCall, after: int) -> dict[str, Any] | None:
        """Made once for all the replicas that were woken together, if they get the same."""
        key = self._changes.version, after, call.repository.actor.may("review")
        if key != self._last_common[0]:
            page = await run_sync(call.repository.hosting.common_page, after)
            self._last_common = key, page and encode_page(page)
        return self._last_common[1]

    def _page_after_wait(self, call: ApiCall, after: int) -> Page:
        self._access.identify(call.request)  # The token may have been revoked meanwhile.
        return call.repository.hosting.page(after)

    async def _stream(self, call: ApiCall, follower: Follower) -> AsyncIterator[bytes]:
        changes, cursor = self._changes, follower.cursor
        seen, is_woken, heartbeat_due, read_due = cursor, False, 0.0, 0.0
        try:
            with self._access.kept_open(call):
                while not changes.is_closed:
                    if time.monotonic() >= heartbeat_due:
                        # With the id, a client that drops before its first event still resumes from here.
                        yield b"id: %s\n\n" % str(cursor).encode()
                        heartbeat_due = time.monotonic() + HEARTBEAT_SECONDS
                    if is_woken or time.monotonic() >= read_due:
                        before, end = cursor, changes.end
                        chunk, cursor = await self._read(call, follower, cursor, is_woken)
                        if chunk:
                            yield chunk
                        del chunk
                        if sum(cursor) - sum(before) >= _CATCHING_UP:
                            is_woken, read_due = False, 0.0
                            continue
                        # If the logs gave nothing, what they had up to `end` was pruned.
                        seen = Cursor(*map(max, cursor, end)) if cursor == before else cursor
                        read_due = time.monotonic() + RECHECK_SECONDS
                    usage = seen.usage if follower.wants_usage else math.inf
                    is_woken = await changes.after(
                        seen.history, heartbeat_due - time.monotonic(), usage=usage
                    )
        except SkillError as error:
            yield b"event: error\ndata: %s\n\n" % orjson.dumps(encode_error(error))

    async def _read(
        self, call: ApiCall, follower: Follower, cursor: Cursor, is_woken: bool
    ) -> tuple[bytes, Cursor]:
        async with self._streams_in_turn:
            if self._shared_version != self._changes.version or len(self._shared) > _MOST_SHARED:
                self._shared, self._shared_version = {}, self._changes.version
            key = call.key, call.text("type"), cursor
            if is_woken and key in self._shared:
                return self._shared[key]
            chunk, cursor = await run_sync(self._next_events, call, follower, cursor)
            if is_woken and len(chunk) <= _MOST_SHARED_BYTES:
                self._shared[key] = chunk, cursor
            return chunk, cursor

    def _next_events(self, call: ApiCall, follower: Follower, after: Cursor) -> tuple[bytes, Cursor]:
        events, cursor = call.repository.hosting.events(follower, after)
        # Revoking is an event too, so it wakes the stream. Asked last, nothing later than it gets out.
        self._access.identify(call.request)
        # A usage event's time is its client's word, and says nothing of this stream.
        if oldest := next((it["timestamp"] for it in events if "event" in it), None):
            self._metrics.handed_to_follower(oldest)
        lines = b"id: %s\nevent: %s\ndata: %s\n\n"
        chunk = b"".join(
            lines % (it["cursor"].encode(), it["type"].encode(), orjson.dumps(it)) for it in events
        )
        return chunk, cursor


def _seconds(text: str | None) -> float:
    with suppress(ValueError):
        if (seconds := float(text or 0)) >= 0:
            return min(seconds, MAX_WAIT_SECONDS)
    raise InvalidInputError("wait must be a number of seconds.")
