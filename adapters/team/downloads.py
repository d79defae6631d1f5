"""The routes that a new machine starts from: a snapshot of the store, and the search index."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import IO
from weakref import WeakValueDictionary, finalize

from anyio.to_thread import run_sync
from starlette.responses import Response, StreamingResponse

from skilltrail.adapters.team.access import SAFE_HEADERS, ApiCall
from skilltrail.adapters.team.spool import PIECE_BYTES
from skilltrail.adapters.wire import framed
from skilltrail.domain.errors import ConflictError, SkillError
from skilltrail.types import Hosting

# Each is a file about as large as the store, for as long as anyone downloads it.
MAX_SNAPSHOTS = 8
_BINARY = "application/octet-stream"


class _Snapshot:
    """An open file that any number of downloads read. It is closed when the last of them lets go."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        finalize(self, file.close)

    async def pieces(self) -> AsyncIterator[bytes]:
        for start in range(0, self.size, PIECE_BYTES):
            self._file.seek(start)
            yield self._file.read(PIECE_BYTES)
            await asyncio.sleep(0)  # A quick client never makes the sender wait, and others need their turn.


class DownloadRoutes:
    """Machines that start together, and may see the same, share one snapshot."""

    def __init__(self, hosting: Hosting) -> None:
        self._disclosures = hosting.disclosure_index()
        self._snapshots: WeakValueDictionary[object, _Snapshot] = WeakValueDictionary()
        self._making_snapshot, self._indexing = asyncio.Lock(), asyncio.Lock()

    def warm_up(self) -> None:
        """Does ahead of time what would make the first snapshot for an agent slow."""
        with suppress(SkillError):  # That request will meet the error itself.
            self._disclosures.catch_up()

    async def snapshot(self, call: ApiCall) -> object:
        """The history, its views and the blobs that the token may see, as a SQLite file."""
        hosting = call.repository.hosting
        key = await run_sync(hosting.snapshot_key)
        async with self._making_snapshot:
            if (snapshot := self._snapshots.get(key)) is None:
                if len(self._snapshots) >= MAX_SNAPSHOTS:
                    raise ConflictError("Too many snapshots are being downloaded; use GET /v1/history.")
                file = await run_sync(hosting.snapshot, self._disclosures)
                snapshot = self._snapshots[key] = _Snapshot(file)
        headers = {**SAFE_HEADERS, "Content-Length": str(snapshot.size)}
        return StreamingResponse(snapshot.pieces(), 200, headers, _BINARY)

    async def search_index(self, call: ApiCall) -> object:
        """The index's segments for the approved skills, if they have the format that is asked for."""
        hosting, wanted = call.repository.hosting, call.text("format") or ""
        async with self._indexing:
            body = await run_sync(lambda: framed(hosting.search_segments(wanted)))
        return Response(body, 200, SAFE_HEADERS, _BINARY)
