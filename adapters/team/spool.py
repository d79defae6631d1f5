"""Keeping what a slow client has yet to send or to take on disk, and not in the server's memory."""

import asyncio
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import IO, TypeVar, TypeVarTuple

from anyio import CapacityLimiter
from anyio.lowlevel import RunVar
from anyio.to_thread import run_sync
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skilltrail.adapters.wire import MAX_BODY_BYTES

# The most of a body that waits in memory.
PIECE_BYTES = 64 * 2**10
# A client that takes nothing of a download for this long is cut off.
STALL_SECONDS = 60.0
# An answer that is this far ahead of its client waits for it.
MAX_BACKLOG_BYTES = 128 * 2**20

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_turns: RunVar[CapacityLimiter] = RunVar("turns")


async def in_turn(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Makes what may be a large answer, in a thread and one at a time, so that few are in memory at once."""
    if (turns := _turns.get(None)) is None:
        _turns.set(turns := CapacityLimiter(1))
    return await run_sync(work, *arguments, limiter=turns)


class Spooling:
    """ASGI middleware that buffers large bodies in nameless files in `folder`, as a reverse proxy would.

    The application is then done with a request, and has let go of its data, however slow the client is.
    """

    def __init__(self, app: ASGIApp, folder: str) -> None:
        self._app, self._folder = app, folder

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        with ExitStack() as files, suppress(_StalledError):
            answer = _Answer(send, self._folder, files)
            await self._app(scope, _Upload(receive, self._folder).receive, answer.send)
            await answer.drained()


class _StalledError(Exception):
    """The client takes no more. Returning with its answer unfinished closes the connection."""


class _Upload:
    """Nothing is read until the application asks, which it does only for a request that it has let in."""

    def __init__(self, receive: Receive, folder: str) -> None:
        self._receive, self._folder = receive, folder

    async def receive(self) -> Message:
        message = await self._receive()
        if not message.get("more_body"):
            return message
        with tempfile.SpooledTemporaryFile(PIECE_BYTES, dir=self._folder) as file:
            file.write(message.pop("body", b""))
            # Past the limit, it is for the application to refuse.
            while message.get("more_body") and file.tell() <= MAX_BODY_BYTES:
                message = await self._receive()
                file.write(message.pop("body", b""))
            file.seek(0)
            return {**message, "body": file.read()} if message["type"] == "http.request" else message


class _Answer:
    """A small piece goes straight to the client. From a large one on, a task sends them from a file."""

    def __init__(self, send: Send, folder: str, files: ExitStack) -> None:
        self._send, self._folder, self._files = send, folder, files
        self._written = self._sent = 0
        self._is_whole = False
        self._sender: asyncio.Task[None] | None = None

    async def send(self, message: Message) -> None:
        if self._sender and (self._sender.done() or self._written > MAX_BACKLOG_BYTES):
            await self.drained()
        if not self._sender and len(message.get("body", b"")) <= PIECE_BYTES:
            await self._send_in_time(message)
            return
        self._file.seek(self._written)
        self._written += self._file.write(message.get("body", b""))
        self._is_whole = not message.get("more_body")
        if not self._sender:
            self._sender = asyncio.create_task(self._send_file())
            self._files.callback(self._sender.cancel)

    async def drained(self) -> None:
        """Returns once the client has taken all that is in the file."""
        if self._sender:
            await self._sender
            self._file.truncate(0)
            self._sender, self._written, self._sent = None, 0, 0

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile(dir=self._folder))

    async def _send_file(self) -> None:
        while self._sent < self._written:
            self._file.seek(self._sent)
            piece = self._file.read(PIECE_BYTES)
            self._sent += len(piece)
            await self._send_in_time({"type": "http.response.body", "body": piece, "more_body": True})
        if self._is_whole:
            await self._send_in_time({"type": "http.response.body"})

    async def _send_in_time(self, message: Message) -> None:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                await self._send(message)
        except TimeoutError:
            raise _StalledError from None
