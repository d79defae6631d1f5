"""The pages that a client's copy is made from: every record, and the blobs that its token may see."""

from __future__ import annotations

from functools import cache

from skilltrail.adapters.storage.shared.upstream import PAGE_BYTES, PAGE_RECORDS, Page
from skilltrail.domain import events
from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import GENESIS, unseal
from skilltrail.domain.records import read_record
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import disclosed_blobs, may_see_record


class Feed:
    """Makes pages for any number of actors from one reading. Use it inside one read of the views."""

    def __init__(self, views: Views) -> None:
        self._views = views
        self._head = views.position()
        self._states = cache(self._states_from)
        self._record = cache(read_record)
        self._blobs = cache(self._blobs_of)

    def page(self, after: int, actor: Actor) -> Page:
        if after > self._head:
            return Page(None)
        states = self._states(after)
        anchor, states = (unseal(states[0])[0], states[1:]) if after else (GENESIS, states)
        blobs: dict[str, bytes] = {}
        size = count = 0
        for state in states:
            if may_see_record(actor, self._views, self._record(state)):
                its_own = self._blobs(state, actor.may("review"))
                blobs |= its_own
                size += sum(map(len, its_own.values()))
            count += 1
            if size > PAGE_BYTES:
                break
        return Page(anchor, states[:count], blobs, after + count < self._head)

    def _states_from(self, position: int) -> list[bytes]:
        query = "SELECT CAST(state AS BLOB) FROM events WHERE rowid >= ? ORDER BY rowid LIMIT ?"
        return [state for (state,) in self._views.database.rows(query, (position, PAGE_RECORDS + 1))]

    def _blobs_of(self, state: bytes, is_reviewer: bool) -> dict[str, bytes]:
        """A record's, less those of the revision that was live just before it: every copy has these."""
        views, record = self._views, self._record(state)
        contents = views.contents()
        digests = record.blobs(contents) if is_reviewer else disclosed_blobs(record, contents)
        if digests and (live := _live_revision(record.event)):
            digests -= contents.reachable([views.audit.revision(record.key, live).tree])
        return {digest: content for digest in digests if (content := views.blob(digest)) is not None}


def _live_revision(event: events.Event) -> int | None:
    if isinstance(event, events.Offered | events.Archived):
        return event.revision
    if isinstance(event, events.RolledBack) or (isinstance(event, events.Revised) and event.previous):
        return event.revision - 1
    return None
