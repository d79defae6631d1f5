"""What a server does for its clients, and what each of them may see."""

from collections.abc import Iterator, Sequence
from itertools import islice

from skilltrail.domain import events
from skilltrail.domain.chain import GENESIS, split_hash
from skilltrail.domain.commands import AnyCommand
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.records import Record, read_record
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files
from skilltrail.projections.audit import HistoryEntry
from skilltrail.projections.skills import SkillView
from skilltrail.service.audit.follower import Follower
from skilltrail.service.audit.inquiring import selection_of
from skilltrail.service.bus import Message
from skilltrail.service.disclosure import disclosed_blobs, may_see_record
from skilltrail.service.library import Library
from skilltrail.service.ports import PAGE_BYTES, PAGE_RECORDS, Page, Receipt, Request, StoredRow
from skilltrail.service.preconditions import submit_from_client
from skilltrail.service.team.usage import HostedUsage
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

    def skills(self, scope: str) -> list[SkillView]:
        """The approved skills of a scope, by name."""
        return sorted(self._library.views.skills.active(scope))

    def read(self, key: SkillKey) -> tuple[SkillView, Files]:
        """An approved skill and its files: the base of the actor's next edit, and an agent's use."""
        view = self._library.views.skills.get(key)
        if view is None or view.status != "active":
            raise NotFoundError(f"Skill {key.name[:80]!r} not found; GET /v1/skills lists them.")
        files = self._library.contents().files(view.tree)
        self._library.seen.note_files(self._actor, key, files, view.tree)
        if self._actor.is_agent:
            record_use(self._library, key, view.revision, view.tree)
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

    def wait(self, position: int, seconds: float) -> tuple[int, bool]:
        """Waits for the history to pass a position. Returns its end, and whether it was replaced."""
        generation = self._store.generation
        self._store.wait(position, seconds)
        reached = self._store.views.position()
        return reached, reached < position or generation != self._store.generation

    def page(self, after: int, *, sync: bool) -> Page:
        """The next records for a replica, with their blobs. Without `sync`, the caller has just waited."""
        views = self._store.views
        # To a client that is ahead of them, views that lag would look like a history that was replaced.
        if sync or after > views.position():
            self._store.sync_or_raise()
        with views.database.read():
            if after > (head := views.position()):
                return Page(None)
            query = "SELECT CAST(state AS BLOB) FROM events WHERE rowid >= ? ORDER BY rowid LIMIT ?"
            states = (state for (state,) in views.database.rows(query, (after, PAGE_RECORDS + 1)))
            anchor = split_hash(next(states))[0] if after else GENESIS
            taken: list[bytes] = []
            blobs: dict[str, bytes] = {}
            size = 0
            for state in islice(states, PAGE_RECORDS):
                taken.append(state)
                blobs |= (new := self._new_blobs(read_record(state)))
                if (size := size + sum(map(len, new.values()))) > PAGE_BYTES:
                    break
            return Page(anchor, taken, blobs, after + len(taken) < head)

    def poll(self, follower: Follower) -> Iterator[Message]:
        """The events of both logs that the actor's follower has now."""
        return map(self.usage.disclosed, follower.poll())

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

    def _new_blobs(self, record: Record) -> dict[str, bytes]:
        """A record's, less those of the revision that was live just before it: every replica has these."""
        actor, views = self._actor, self._store.views
        if not may_see_record(actor, views, record):
            return {}
        contents = views.contents()
        digests = record.blobs(contents) if actor.may("review") else disclosed_blobs(record, contents)
        if digests and (live := _live_revision(record.event)):
            digests -= contents.reachable([views.audit.revision(record.key, live).tree])
        return {digest: content for digest in digests if (content := views.blob(digest)) is not None}


def _live_revision(event: events.Event) -> int | None:
    if isinstance(event, events.Offered | events.Archived):
        return event.revision
    if isinstance(event, events.RolledBack) or (isinstance(event, events.Revised) and event.previous):
        return event.revision - 1
    return None
