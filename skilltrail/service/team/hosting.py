"""What a server does for its clients, and what each of them may see."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import IO

from skilltrail.domain import events
from skilltrail.domain.chain import GENESIS, split_hash
from skilltrail.domain.commands import AnyCommand
from skilltrail.domain.errors import NotFoundError, StoreError
from skilltrail.domain.records import Record, read_record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.search.cache import SUFFIX
from skilltrail.projections.served import ServedSkills
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.follower import Cursor, Follower
from skilltrail.service.audit.inquiring import selection_of
from skilltrail.service.bus import Message
from skilltrail.service.disclosure import disclosed_blobs, may_see_record, readers_of
from skilltrail.service.library import Library
from skilltrail.service.ports import PAGE_BYTES, PAGE_RECORDS, Page, Receipt, Request, StoredRow
from skilltrail.service.preconditions import submit_from_client
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.search import Searcher
from skilltrail.service.team.disclosure_index import DisclosureIndex
from skilltrail.service.team.hosted_usage import HostedUsage
from skilltrail.service.tracing import record_use


class Hosting:
    """A store as the library's actor gets it through a server. It withholds what that actor may not see."""

    def __init__(self, library: Library) -> None:
        self._library, self._store, self._actor = library, library.store, library.actor
        self.usage = HostedUsage(library.store.usage, library.actor)

    def submit(self, batch: Sequence[AnyCommand], request_id: str | None, fingerprint: str) -> Receipt:
        """Runs a client's commands in one commit, and only once for each `request_id`."""
        request = Request(request_id, fingerprint) if request_id else None
        return submit_from_client(self._library, batch, request)

    def has_changed(self, name: str, after: int) -> bool:
        """Whether any event after a position is about a skill of this name."""
        return bool(self._library.views.audit.entries(Selection(name=name, after=after), limit=1))

    def skills(self, scope: str, channel: str | None = None) -> list[SkillView]:
        """The skills that a scope serves the actor, by name."""
        return self._served(channel).all([scope])

    def read(self, key: SkillKey, channel: str | None = None) -> tuple[SkillView, Files]:
        """A served skill and its files: the base of the actor's next edit, and an agent's use."""
        served = self._served(channel)
        if (view := served.get(key)) is None:
            why = served.why_not(key.name, [key.scope]) or "not found"
            raise NotFoundError(f"Skill {key.name[:80]!r} {why}; GET /v1/skills lists those that are served.")
        files = self._library.contents().files(view.tree)
        self._library.seen.note_files(self._actor, key, files, view.tree)
        if self._actor.is_agent:
            record_use(self._library, key, view.revision, view.tree, channel=served.channel)
        return view, files

    def log(
        self, after: int, limit: int, *, scope: str | None, id: str | None, **filters: str | None
    ) -> list[HistoryEntry]:
        """A page of the history's entries. `filters` are those of `SkillRepository.history`."""
        wanted = selection_of(self._library, **filters)
        wanted = wanted._replace(scope=scope or wanted.scope, id=id, after=after)
        return self._library.trail.entries(wanted, limit=limit)

    def sync_or_raise(self) -> None:
        """Takes in what other servers of this store wrote. It raises if the store does not answer."""
        self._store.sync_or_raise()

    def wait(self, seen: Cursor, seconds: float, *, with_usage: bool) -> tuple[Cursor, bool]:
        """Waits for the history to pass a cursor. Returns the logs' ends, and whether it was replaced."""
        generation = self._store.generation
        self._store.wait(seen.history, seconds)
        reached = self._store.views.position()
        is_replaced = reached < seen.history or generation != self._store.generation
        # News of the history goes out first.
        is_quiet = reached == seen.history
        return Cursor(reached, self.usage.position() if with_usage and is_quiet else seen.usage), is_replaced

    def anchor(self, after: int) -> Page:
        """A page of no records, which says whether the store has more."""
        self._store.sync_or_raise()
        return self._page(after, 0)

    def page(self, after: int) -> Page:
        """The next records for a replica, with their blobs, as far as this server has seen the store."""
        return self._page(after, PAGE_RECORDS)

    def common_page(self, after: int) -> Page | None:
        """The same, if all reviewers get it alike, or all others do, and no token was revoked in it."""
        page, views = self.page(after), self._store.views
        records = list(map(read_record, page.states))
        if any(record.event.type == "token_revoked" for record in records):
            return None
        with_blobs = (record for record in records if record.trees() or record.texts())
        is_alike = self._actor.may("review") or not any(readers_of(views, it) for it in with_blobs)
        return page if is_alike else None

    def disclosure_index(self) -> DisclosureIndex:
        """What `snapshot` needs. A server keeps one for all its clients."""
        return DisclosureIndex(self._store)

    def snapshot_key(self) -> object:
        """Equal for two actors whose snapshots would be the same now."""
        self._store.sync_or_raise()
        audience = None if self._actor.may("review") else self._actor.name
        return audience, self._store.generation, self._store.views.position()

    def snapshot(self, disclosures: DisclosureIndex) -> IO[bytes]:
        """An open file with no name, from which a replica can start."""
        disclosed = None if self._actor.may("review") else partial(disclosures.blobs_for, self._actor)
        # What a killed server leaves in the cache goes with the next erasure.
        cache = self._library.workspace.cache_folder
        try:
            os.makedirs(cache, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as folder:
                self._store.write_snapshot(path := os.path.join(folder, "snapshot.db"), disclosed)
                return open(path, "rb", buffering=0)
        except OSError as error:
            raise StoreError(f"The snapshot failed ({error.strerror}); use GET /v1/history.") from error

    def search_segments(self, suffix: str) -> Iterator[bytes]:
        """The search index of the approved skills, if `suffix` names its format."""
        if suffix != SUFFIX:
            return iter(())
        return Searcher(Catalog(self._library), self._library, include_withheld=True).approved_segments()

    def events(self, follower: Follower, after: Cursor) -> tuple[list[Message], Cursor]:
        """A page of the events that the actor's follower has after a cursor, and the cursor after it."""
        messages, cursor = follower.read(after)
        return list(map(self.usage.disclosed, messages)), cursor

    def rows(self, after: int) -> Iterator[StoredRow]:
        """The records as stored, for a client to verify. They hold digests, and no text."""
        return self._store.event_store.rows(after)

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        """Every digest and its content, for reviewers."""
        self._actor.require("review", "read every blob")
        return self._store.event_store.blobs()

    def blob(self, digest: str) -> bytes:
        """One blob, for reviewers."""
        self._actor.require("review", "read every blob")
        if (content := self._store.event_store.blob(digest)) is None:
            raise NotFoundError("The history holds no such content; it may have been erased.")
        return content

    def _served(self, channel: str | None) -> ServedSkills:
        library = self._library
        return (
            ServedSkills(library.views.skills, library.choose_channel(channel)) if channel else library.served
        )

    def _page(self, after: int, most: int) -> Page:
        views = self._store.views
        # To a client that is ahead of them, views that lag would look like a history that was replaced.
        if after > views.position():
            self._store.sync_or_raise()
        with views.database.read():
            if after > (head := views.position()):
                return Page(None)
            states = (state for _, state in views.stored_events(after - 1, most + 1))
            anchor = split_hash(next(states))[0] if after else GENESIS
            taken: list[bytes] = []
            blobs: dict[str, bytes] = {}
            size = 0
            for state in islice(states, most):
                taken.append(state)
                blobs |= (new := self._new_blobs(read_record(state)))
                if (size := size + sum(map(len, new.values()))) > PAGE_BYTES:
                    break
            return Page(anchor, taken, blobs, after + len(taken) < head)

    def _new_blobs(self, record: Record) -> dict[str, bytes]:
        """A record's, less those of the revision that was live just before it: every replica has these."""
        actor, views = self._actor, self._store.views
        if not may_see_record(actor, views, record):
            return {}
        contents = views.contents()
        digests = record.blobs(contents) if actor.may("review") else disclosed_blobs(record, contents)
        if digests and (live := views.audit.recorded_revision(record.key, _live_revision(record.event) or 0)):
            digests -= contents.reachable([str(live.digest)])
        return {digest: content for digest in digests if (content := views.blob(digest)) is not None}


def _live_revision(event: events.Event) -> int | None:
    if isinstance(event, events.Offered | events.Archived):
        return event.revision
    if isinstance(event, events.Moved):
        return None  # It has no revision before it under this name.
    if isinstance(event, events.RolledBack) or (isinstance(event, events.Revised) and event.previous):
        return event.revision - 1
    return None
