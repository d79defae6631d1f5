"""The pages that a client's copy is made from: every record, and the blobs that its token may see."""

from __future__ import annotations

from skilltrail.adapters.storage.upstream import PAGE_BYTES, PAGE_RECORDS, Page
from skilltrail.domain import events
from skilltrail.domain.actors import Actor
from skilltrail.domain.chain import GENESIS, unseal
from skilltrail.domain.contents import Contents
from skilltrail.domain.records import Record, read_record
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import may_see_record


def page_after(after: int, views: Views, actor: Actor) -> Page:
    query = "SELECT CAST(state AS BLOB) FROM events WHERE rowid >= ? ORDER BY rowid LIMIT ?"
    with views.database.read():
        states = [state for (state,) in views.database.rows(query, (after, PAGE_RECORDS + 1))]
        if after and not states:
            return Page(None)
        anchor = unseal(states.pop(0))[0] if after else GENESIS
        blobs: dict[str, bytes] = {}
        size = count = 0
        for state in states:
            record = read_record(state)
            if may_see_record(actor, views, record):
                for digest in _news_in(record, views) - blobs.keys():
                    if (content := views.blob(digest)) is not None:
                        blobs[digest] = content
                        size += len(content)
            count += 1
            if size > PAGE_BYTES:
                break
        return Page(anchor, states[:count], blobs, after + count < views.position())


def _news_in(record: Record, views: Views) -> set[str]:
    """Its blobs, less those of the revision that was live just before it: every copy has these."""
    contents = Contents(views.blob)
    digests = record.blobs(contents)
    if digests and (live := _live_revision(record.event)):
        digests -= contents.reachable(
            [AuditTrail(views.database, views.blob).revision(record.key, live).tree]
        )
    return digests


def _live_revision(event: events.Event) -> int | None:
    if isinstance(event, events.Offered | events.Archived):
        return event.revision
    if isinstance(event, events.RolledBack) or (isinstance(event, events.Revised) and event.previous):
        return event.revision - 1
    return None
