"""Checking the history, and all that is made from it. It mends nothing."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from skilltrail.domain.chain import GENESIS, split_hash
from skilltrail.domain.errors import DamagedError, InvalidInputError, StoreError, UnwritableError
from skilltrail.domain.integrity import BEFORE_ANY_ROW, BlobCheck, ChainCheck, IntegrityError, missing_blob
from skilltrail.domain.records import Record
from skilltrail.projections.folders.integrity import FolderState, count_folders
from skilltrail.projections.view_check import ViewCheck
from skilltrail.projections.views import Views
from skilltrail.service.library import Library, takes_repository

_RESTORE = "Load a backup into a new home or database."
# For the parts that nothing here can make anew. The others name their own.
_WAYS_OUT = {
    "chain": _RESTORE,
    "row": _RESTORE,
    "blob": _RESTORE,
    "tail": f"{_RESTORE[:-1]}, or go on without those events with `skilltrail rebuild --accept-loss`.",
    "anchor": "Load a backup that has it into a new home or database.",
}


class Verification(NamedTuple):
    """What verifying found."""

    # The first thing that is wrong.
    problem: str | None
    # Where it is: chain, row, tail, anchor, blob, copy, view, snapshot or folder.
    part: str | None
    position: int | None
    # What was found sound, and the hash of the last such event.
    events: int
    blobs: int
    folders: int
    head: str
    # The position of the event that has the anchor's hash.
    anchored_at: int | None
    # When views that had been altered were made anew in passing. `rebuild` clears it.
    repaired_at: str | None = None
    # Folders whose approved files are yet to be written, as on a new machine.
    unwritten: int = 0

    @property
    def ok(self) -> bool:
        return self.problem is None


@takes_repository
def verify(library: Library, anchor: str | None = None) -> Verification:
    """Checks the store while others go on writing. `anchor` is a head hash that was kept elsewhere.

    An ordinary open mends views and folders that are behind, so open the library with `as_found=True`.
    """
    library.actor.require("review", "verify the history")
    check = _Check(library, None if anchor is None else _hash_in(anchor))
    problem = part = position = None
    try:
        check.run()
    except IntegrityError as damage:
        part, position = damage.part, damage.position
        problem = f"{damage} {_WAYS_OUT.get(part, '')}".rstrip()
    head = check.chain.head
    sound = head.position, check.blobs.count, check.folders["sound"], head.hash
    repaired_at, unwritten = library.store.views.repaired_at(), check.folders["unwritten"]
    return Verification(problem, part, position, *sound, check.anchored_at, repaired_at, unwritten)


def _hash_in(anchor: str) -> str:
    if found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", anchor.strip("\ufeff \t\r\n").lower()):
        return found[1]
    raise InvalidInputError(
        "An anchor is the whole head hash that `skilltrail verify` printed: 64 hex digits."
    )


class _Check:
    def __init__(self, library: Library, anchor: str | None) -> None:
        self._library = library
        self._event_store = library.store.event_store
        self._views = library.store.views
        self._anchor = anchor
        self.anchored_at = 0 if anchor == GENESIS else None
        self.chain = ChainCheck()
        self.blobs = BlobCheck()
        self.folders = Counter[FolderState]()
        self._is_continued = True

    def run(self) -> None:
        committed = self._level_views()
        with self._views.database.read():
            self._check_store(committed)
        self._check_uses()
        for root in self._library.folders.manifest.roots():
            if root.kind != "source" and self._library.workspace.owns(root):
                self.folders += count_folders(self._library.folders.inspector, root)

    def _check_store(self, committed: int) -> None:
        missing = self._views.missing()
        seen = 0 if "audit" in missing else self._views.position()
        views = None if missing else ViewCheck(self._views, self._library.store.scratch_database())
        records = self._records(max(seen, committed))
        if views:
            views.run(records)
        for _ in records:
            pass
        witnessed = self._views.witnessed() if missing else self._library.folders.manifest.position()
        self._check_end(max(seen, witnessed))
        self._check_blobs()
        self._library.store.verify_replica()
        if views is None:
            raise IntegrityError(
                "view", f"The view {missing[0]} is missing; `skilltrail rebuild` makes it anew."
            )
        views.finish()
        self._check_whole(views.fresh)

    def _level_views(self) -> int:
        """Returns the number of a row that the views must have seen by now."""
        self._is_continued = self._continues_what_was_seen()
        self._refresh()
        seen = 0 if "audit" in self._views.missing() else self._views.position()
        committed = max((row[0] for row in self._event_store.rows(seen)), default=0)
        self._refresh()
        return committed

    def _refresh(self) -> None:
        # Where a shared history was cut or rewritten, this machine's copy is the witness, and must stay.
        if self._is_continued:
            with suppress(StoreError):
                self._library.store.refresh()

    def _continues_what_was_seen(self) -> bool:
        try:
            known = self._event_store.head()
        except StoreError:
            return False
        state = next(self._event_store.states(known.position - 1), None) if known.position else None
        return known.hash == (split_hash(state)[0] if state else GENESIS)

    def _records(self, through: int) -> Iterator[Record]:
        """A shared history goes on growing, so this stops after the row `through`."""
        follow, note, anchor = self.chain.follow, self.blobs.note, self._anchor
        for number, stream, version, topic, state in self._event_store.rows(BEFORE_ANY_ROW):
            if number > through:
                return
            record = follow(state or b"", (number, stream, version, topic))
            if anchor and record.hash == anchor:
                self.anchored_at = number
            note(record)
            yield record

    def _check_end(self, witnessed: int) -> None:
        last = self.chain.head.position
        if witnessed > last:
            message = (
                f"The history ends at event {last}, but this store has seen {witnessed}: its tail was cut."
            )
            raise IntegrityError("tail", message, last + 1)
        if not self._is_continued:
            self._library.store.verify_replica()  # A damaged copy is no witness.
            message = "The history was rewritten: it no longer has the last event that this machine has seen."
            raise IntegrityError("chain", message)
        if self._anchor and self.anchored_at is None:
            message = "No event has the anchor's hash: the history was cut short or rewritten, or is another."
            raise IntegrityError("anchor", message)

    def _check_blobs(self) -> None:
        last = self.chain.head.position
        self.blobs.check(self._event_store.blobs())
        self.blobs.excuse(self._event_store.records(last))
        self.blobs.name_missing(
            takewhile(lambda r: r.position <= last, self._event_store.records()), self._event_store.blob
        )

    def _check_uses(self) -> None:
        try:
            is_sound = self._library.store.usage.has_sound_index()
        except DamagedError as damage:
            raise IntegrityError("view", str(damage)) from None
        except UnwritableError:
            return  # A read-only copy that has no usage log.
        if not is_sound:
            message = "The index of uses differs from the usage log; `skilltrail rebuild` makes it anew."
            raise IntegrityError("view", message)

    def _check_whole(self, views: Views) -> None:
        """What was erased once and stored again is not excused while something live needs it."""
        if not (erased := views.erasures.all()):
            return
        live = [(f"the skill {it.name}", it.tree) for it in views.skills.all() if it.status == "active"]
        live += [
            (f"the skill {skill.name} in {channel}", pointer.tree)
            for skill in views.skills.all()
            for channel, pointer in (skill.pointers.items() if skill.status == "active" else ())
        ]
        live += [(f"the proposal {it.id}", it.tree) for it in views.proposals.all() if not it.permanent]
        for user, tree in live:
            for digest in self._views.contents().reachable([tree]) & erased:
                if self._views.blob(digest) is None:
                    raise missing_blob(digest, user)
