"""Taking everything out of a store, and putting it into an empty one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import Any, NamedTuple, Protocol

from skilltrail.domain.errors import ConflictError, InvalidInputError
from skilltrail.domain.integrity import BlobCheck, ChainCheck, IntegrityError
from skilltrail.domain.records import StoredRecord, read_record
from skilltrail.projections.tallies import Tallies, TallyState, tally_state
from skilltrail.projections.usage import UsageFilter, UsageState
from skilltrail.projections.views import Views
from skilltrail.service.library import Library
from skilltrail.service.ports import EventStore

_BATCH = 10_000
_BATCH_BYTES = 8 * 2**20


class Backup(Protocol):
    """All that a store holds, other than tokens and a machine's own folder paths."""

    # What to call it in a message.
    label: str

    def states(self) -> Iterator[bytes]: ...

    def blobs(self) -> Iterator[tuple[str, bytes]]: ...

    def usage(self) -> Iterator[dict[str, Any]]: ...

    def usage_state(self) -> UsageState: ...

    def tally_state(self) -> TallyState | None: ...


class BackupSummary(NamedTuple):
    """How much a backup holds, and its last event's hash."""

    events: int
    blobs: int
    usage_events: int
    head: str


@contextmanager
def backup_of(library: Library) -> Iterator[Backup]:
    """The store at one moment, whatever others write meanwhile."""
    library.actor.require("decide", "back up the history")
    # In this order, so that no tally counts a run, and no use names a revision, that the backup lacks.
    tallies = tally_state(library.store.usage)
    usage = library.store.usage.state()
    views = library.views
    with views.database.read():
        seen, last = views.position(), library.store.event_store.head().position
        if seen > last:
            raise IntegrityError(
                "tail", f"The history ends at {last} but its views at {seen}; run `skilltrail verify`."
            )
        yield _StoreBackup(library, last, usage, tallies)


def check(backup: Backup) -> BackupSummary:
    """Verifies a backup."""
    return _checked(backup)[0]


def load_into(library: Library, backup: Backup) -> BackupSummary:
    """Verifies a backup, then fills an empty store with it."""
    library.actor.require("decide", "load a backup")
    store = library.store
    _check_empty(library)
    summary, erased = _checked(backup)
    usage, tallies = backup.usage_state(), backup.tally_state()
    with store.event_store.transaction():
        _check_empty(library)
        revived = _load_blobs(store.event_store, backup.blobs(), erased)
        _load_events(store.event_store, store.views, backup, revived)
        store.usage.restore(usage, backup.usage())
    if tallies and tallies.position <= usage.position:
        Tallies(store.usage).restore(tallies)
    library.check_folders()
    return summary


class _StoreBackup:
    label = "The store"

    def __init__(self, library: Library, last: int, usage: UsageState, tallies: TallyState | None) -> None:
        self._store = library.store
        self._last = last
        self._usage = usage
        self._tallies = tallies

    def states(self) -> Iterator[bytes]:
        return islice(self._store.event_store.states(), self._last)

    def blobs(self) -> Iterator[tuple[str, bytes]]:
        return self._store.event_store.blobs()

    def usage(self) -> Iterator[dict[str, Any]]:
        events = self._store.usage.stream(UsageFilter())
        return takewhile(lambda event: event["position"] <= self._usage.position, events)

    def usage_state(self) -> UsageState:
        return self._usage

    def tally_state(self) -> TallyState | None:
        return self._tallies


def _checked(backup: Backup) -> tuple[BackupSummary, set[str]]:
    """With the digests that its events erase."""
    chain, blobs = ChainCheck(), BlobCheck()
    erased: set[str] = set()
    try:
        for record in map(chain.follow, backup.states()):
            blobs.note(record)
            erased.update(record.event.erasures())
        blobs.check(backup.blobs())
        blobs.name_missing(map(read_record, backup.states()), lambda _: None)
    except IntegrityError as damage:
        raise IntegrityError(
            damage.part, f"{backup.label} does not verify, so nothing was written. {damage}"
        ) from None
    return BackupSummary(chain.head.position, blobs.count, _count_usage(backup), chain.head.hash), erased


def _count_usage(backup: Backup) -> int:
    count, last, end = 0, 0, backup.usage_state().position
    for event in backup.usage():
        match event:
            case {"position": int(position), "type": str(), "timestamp": str()} if last < position <= end:
                count, last = count + 1, position
            case _:
                raise InvalidInputError(f"{backup.label} has a damaged usage event after {last}.")
    return count


def _check_empty(library: Library) -> None:
    store = library.store
    if store.event_store.head().position or store.views.position() or store.usage.position():
        raise ConflictError(
            "This store has a history or a usage log already, and neither is ever overwritten; "
            "load into a new one, as with `skilltrail --home NEW load FILE`."
        )


def _load_blobs(event_store: EventStore, blobs: Iterable[tuple[str, bytes]], erased: set[str]) -> set[str]:
    """Returns those that an event erases, which a later one must have stored again."""
    batch: dict[str, bytes] = {}
    size, revived = 0, set()
    for digest, content in blobs:
        batch[digest] = content
        size += len(content)
        if digest in erased:
            revived.add(digest)
        if len(batch) >= _BATCH or size >= _BATCH_BYTES:
            event_store.append([], batch)
            batch, size = {}, 0
    event_store.append([], batch)
    return revived


def _load_events(event_store: EventStore, views: Views, backup: Backup, revived: set[str]) -> None:
    batch: list[StoredRecord] = []
    with views.updating():
        for state in backup.states():
            batch.append(StoredRecord(record := read_record(state), state))
            # Appending an erasure erases, so what was stored again later has to be put back.
            again = {
                digest: event_store.blob(digest) or b""
                for digest in revived.intersection(record.event.erasures())
            }
            if again or len(batch) >= _BATCH:
                event_store.append(batch, {})
                event_store.append([], again)
                batch = []
        event_store.append(batch, {})
        views.apply(map(read_record, backup.states()))
