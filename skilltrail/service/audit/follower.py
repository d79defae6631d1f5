"""Following both logs as they grow, whichever process writes them."""

from __future__ import annotations

import heapq
import re
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from skilltrail.domain.errors import ConflictError, InvalidInputError, UnreachableError
from skilltrail.domain.event_types import TOPICS, USAGE_EVENTS
from skilltrail.logs import log
from skilltrail.projections.entries import Selection
from skilltrail.service.bus import Message
from skilltrail.service.disclosure import trail_for
from skilltrail.service.library import Library

# How soon a use is noticed. A change to the history ends the wait early.
POLL_SECONDS = 0.1
# How soon `stop` is noticed by a follower of the history alone.
QUIET_SECONDS = 0.5
_USAGE_TYPES = [f"skill:{event}" for event in USAGE_EVENTS]
_PAGE = 500


class Cursor(NamedTuple):
    """The last position that was seen in each log. As text, `12:340`."""

    history: int = 0
    usage: int = 0

    def __str__(self) -> str:
        return f"{self.history}:{self.usage}"

    @classmethod
    def end_of(cls, library: Library) -> Cursor:
        """The cursor after every event that is there now."""
        return cls(library.views.position(), library.store.usage.position())

    @classmethod
    def parse(cls, text: str) -> Cursor:
        """A position alone is one of the history, with all of the usage log still to come."""
        if found := re.fullmatch(r"([0-9]{1,18})(?::([0-9]{1,18}))?", text.strip()):
            return cls(int(found[1]), int(found[2] or 0))
        raise InvalidInputError(f"{text[:40]!r} is not a cursor; give an event's `cursor`, such as 12:340.")


class Follower:
    """Yields each event after a cursor once, as the bus carries it, with the `cursor` to resume from.

    Each log keeps its order, and the two are interleaved by time. `after` None starts from now.
    """

    def __init__(
        self, library: Library, after: Cursor | str | int | None = None, pattern: str = "skill:*"
    ) -> None:
        if not any(fnmatchcase(kind, pattern) for kind in TOPICS):
            raise InvalidInputError(f"No event is like {pattern[:40]!r}; try skill:approved, or skill:*.")
        self._library = library
        self._pattern = pattern
        self._generation = library.store.generation
        self._fetched: deque[tuple[Message, Cursor]] = deque()
        self._stopped = threading.Event()
        self.wants_usage = any(fnmatchcase(kind, pattern) for kind in _USAGE_TYPES)
        self._is_level = False
        end = Cursor.end_of(library)
        self.cursor = end if after is None else Cursor.parse(str(after))
        if self.cursor.history > end.history or self.cursor.usage > end.usage:
            raise ConflictError(
                f"The cursor {self.cursor} is past the end, {end}: it is another store's, or events were "
                "removed; run `skilltrail verify`."
            )

    def poll(self) -> Iterator[Message]:
        """The events that are there now. It never waits."""
        self._is_level = False
        yield from self._drain()

    def read(self, after: Cursor) -> tuple[list[Message], Cursor]:
        """A page of the events after any cursor, and the cursor after it. The follower does not move."""
        page = self._read(after)
        wanted = (it for it in page if fnmatchcase(it[0]["type"], self._pattern))
        messages = [{**message, "cursor": str(cursor)} for message, cursor in wanted]
        return messages, page[-1][1] if page else after

    def __iter__(self) -> Iterator[Message]:
        """Waits for more, until `stop` is called."""
        while not self._stopped.is_set():
            yield from self._drain()
            self._wait()

    async def __aiter__(self) -> AsyncIterator[Message]:
        import asyncio

        while not self._stopped.is_set():
            if not self._fetched:
                # Only the loop's own thread changes the queue, so a cancelled read loses nothing.
                self._fetched.extend(await asyncio.to_thread(self._read, self.cursor))
            if not self._fetched:
                await asyncio.to_thread(self._wait)
            for message in self._take():
                yield message

    def stop(self) -> None:
        """Ends the iteration. Any thread may call it."""
        self._stopped.set()

    def _drain(self) -> Iterator[Message]:
        while not self._stopped.is_set() and (self._fetched or self._fetch()):
            yield from self._take()

    def _wait(self) -> None:
        if not self._stopped.is_set():
            store = self._library.store
            store.wait(self.cursor.history, POLL_SECONDS if self.wants_usage else QUIET_SECONDS)
            self._is_level = store.views.position() > self.cursor.history or not self.wants_usage

    def _take(self) -> Iterator[Message]:
        while self._fetched and not self._stopped.is_set():
            message, self.cursor = self._fetched.popleft()
            if fnmatchcase(message["type"], self._pattern):
                yield {**message, "cursor": str(self.cursor)}

    def _fetch(self) -> bool:
        self._fetched.extend(self._read(self.cursor))
        return bool(self._fetched)

    def _read(self, cursor: Cursor) -> list[tuple[Message, Cursor]]:
        library = self._library
        # On a shared store each look is a round trip, so what a wait has just brought in goes out first.
        is_level, self._is_level = self._is_level, self._is_level and not self.wants_usage
        # Usage first: the revision that a use names is then sure to be in the history that is read next.
        usage = self._usage_after(cursor.usage) if self.wants_usage and not is_level else []
        trail = trail_for(library.actor, library.store.views) if is_level else library.trail
        entries = trail.entries(Selection(after=cursor.history), limit=_PAGE)
        if self._library.store.generation != self._generation:
            raise ConflictError(
                "The shared history was replaced, so the cursor means nothing; follow it anew."
            )
        pages = {"history": [entry.as_message() for entry in entries], "usage": usage}
        tagged = ([(name, message) for message in page] for name, page in pages.items())
        merged = []
        for name, message in heapq.merge(*tagged, key=lambda item: item[1]["timestamp"]):
            cursor = cursor._replace(**{name: message["position"]})
            merged.append((message, cursor))
            if len(pages[name]) == _PAGE and message is pages[name][-1]:
                break  # That log's next page may be older than what is left of the other.
        return merged

    def _usage_after(self, position: int) -> list[Message]:
        usage = self._library.store.usage
        try:
            page = usage.read(position, _PAGE)
            skips = position and page and page[0]["position"] > position + 1
            was_pruned = skips and usage.read(0, 1) == page[:1]
        except UnreachableError:
            return []  # They will still be there when the store is back.
        if was_pruned:
            log.warning(
                "Usage events %d to %d were pruned before they were followed.",
                position + 1,
                page[0]["position"] - 1,
            )
        return page
