"""All the stored views together: updating them, rebuilding them, and noticing when they were altered."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from skilltrail.domain.clock import now
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.database import Database, has_table, not_as_defined
from skilltrail.projections.erasures import Erasures
from skilltrail.projections.proposals import Proposals
from skilltrail.projections.settings import LatestSettings
from skilltrail.projections.skills import Changed, SkillsView

if TYPE_CHECKING:
    from skilltrail.domain.records import Record

# Raise this when a view's columns or meaning change: stores then rebuild their views on opening.
VIEWS_VERSION = 12
_VIEWS = (AuditTrail, SkillsView, Proposals, LatestSettings, Erasures)
# So few records are freed before they set off the garbage collector, which would add a fifth to a replay.
PAGE_SIZE = 40

TABLES = {
    **{table: columns for view in _VIEWS for table, columns in view.TABLES.items()},
    # The event store's snapshots, and the tables of `blob_references`, are made anew with the views.
    "snapshots": """(originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB,
        PRIMARY KEY (originator_id, originator_version))""",
    # Its key is in the columns' order, or SQLite 3.40 would report it as corrupt.
    "holders": """(skill TEXT, digest TEXT, is_text INTEGER,
        PRIMARY KEY (skill, digest, is_text)) WITHOUT ROWID""",
    "holders_position": "(position INTEGER)",
    # Has a row once anything but a projection has changed a view.
    "touched": "(one INTEGER PRIMARY KEY)",
}
INDEXES = {
    **{index: columns for view in _VIEWS for index, columns in view.INDEXES.items()},
    "holders_by_digest": "holders (digest)",
    # It is made last, so it also shows that the views are whole.
    f"views_version_{VIEWS_VERSION}": "settings (value)",
}
# Filling the two large tables is not watched, as that would slow every commit and every erasure.
_TRIGGERS = {
    f"{table}_on_{change}": f"{change} ON {table}"
    for table in TABLES
    for change in ("insert", "update", "delete")
    if table != "touched" and (change != "insert" or table not in ("audit", "holders"))
}


class Views:
    """The views in one SQLite database. Reading them needs neither pydantic nor a replay.

    `fetch` reads a blob, where the blobs are not in that database.
    """

    def __init__(self, database: Database, fetch: Callable[[str], bytes | None] | None = None) -> None:
        self.database = database
        self.blob = fetch or self._stored_blob
        self.audit = AuditTrail(database, self.blob)
        self.skills = SkillsView(database, self.blob)
        self.proposals = Proposals(database, self.audit)
        self.settings = LatestSettings(database)
        self.erasures = Erasures(database)

    def position(self) -> int:
        """That of the last event that the views have seen."""
        return self.audit.position()

    def contents(self) -> Contents:
        """A reader of blobs, for one piece of work."""
        return Contents(self.blob)

    def has_blob(self, digest: str) -> bool:
        """Whether the content is stored."""
        return bool(self.database.value("SELECT 1 FROM blobs WHERE digest = ?", (digest,)))

    def stored_events(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """The position and the bytes of the next events, from the database that the views are in."""
        query = "SELECT rowid, CAST(state AS BLOB) FROM events WHERE rowid > ? ORDER BY rowid LIMIT ?"
        return self.database.rows(query, (after, limit))

    def apply(self, records: Iterable[Record]) -> None:
        """Takes the next records into every view. Call it inside `updating`."""
        changed: Changed = {}
        records = iter(records)
        while page := list(islice(records, PAGE_SIZE)):
            self.skills.fold(changed, page)
            for view in (self.audit, self.proposals, self.settings, self.erasures):
                view.apply(page)
        self.skills.save(changed)

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Inside a write transaction. A change made outside this block gets the views rebuilt."""
        were_altered = self.are_altered()
        yield
        if not were_altered:
            self.database.run("DELETE FROM touched")

    def rebuild(self, records: Iterable[Record] = (), *, accept_loss: bool = False) -> int:
        """Makes the views anew, and returns how many records that took.

        The old views may be the only witness of events that were removed, so then it refuses and keeps them.
        """
        database = self.database
        with database.write():
            seen = 0 if accept_loss else self.witnessed()
            self._note_repair()
            for table, columns in TABLES.items():
                database.run(f"DROP TABLE IF EXISTS {table}")
                database.run(f"CREATE TABLE {table} {columns}")
            self.apply(records)
            if (count := int(database.value("SELECT count(*) FROM audit"))) < seen:
                raise StoreError(
                    f"The history has {count:,} events and its views have seen {seen:,}, so rebuilding would "
                    "hide that some were removed. Run `skilltrail verify`, then load a backup into a new "
                    "home, or go on without them with `skilltrail rebuild --accept-loss`."
                )
            # Only now, since filling bare tables is much faster.
            mark = "INSERT INTO touched SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM touched)"
            for trigger, change in _TRIGGERS.items():
                database.run(f"CREATE TRIGGER {trigger} AFTER {change} BEGIN {mark}; END")
            for index, columns in INDEXES.items():
                database.run(f"CREATE INDEX {index} ON {columns}")
            return count

    def missing(self) -> list[str]:
        """The tables, indexes and triggers that are not there as they should be."""
        present = {name for (name,) in self.database.rows("SELECT name FROM sqlite_master")}
        return [
            *not_as_defined(self.database, TABLES),
            *(it for it in (*INDEXES, *_TRIGGERS) if it not in present),
        ]

    def are_of_another_release(self) -> bool:
        """Whether they have another version's mark, as after an upgrade. That is no damage."""
        query = "SELECT name FROM sqlite_master WHERE name GLOB 'views_version_*'"
        return self.database.value(query) not in (None, f"views_version_{VIEWS_VERSION}")

    def are_altered(self) -> bool:
        """Whether something other than a projection has changed them."""
        return bool(self.database.value("SELECT 1 FROM touched"))

    def are_current(self) -> bool:
        """Whether they are whole, unaltered, and not behind the events in their database."""
        if self.missing() or self.are_altered():
            return False
        return self.position() >= (self.database.value("SELECT max(rowid) FROM events") or 0)

    def repaired_at(self) -> str | None:
        """When they were last made anew because they had been altered."""
        return (
            self.database.value("SELECT time FROM repaired") if has_table(self.database, "repaired") else None
        )

    def forget_repair(self) -> None:
        """For a rebuild that a person asked for."""
        self.database.run("DROP TABLE IF EXISTS repaired")

    def witnessed(self) -> int:
        """How many events there have been, as far as the folders and damaged views can still tell."""
        delivered = self.database.value("SELECT CAST(position AS INTEGER) FROM folders_position") or 0
        try:
            return int(max(delivered, self.database.value("SELECT count(*) FROM audit WHERE position > 0")))
        except StoreError:
            return int(delivered)

    def forget_witness(self) -> None:
        """Lets the next rebuild go ahead although events are missing from the history."""
        with self.database.write():
            self.database.run("DROP TABLE IF EXISTS audit")
            self.database.run("UPDATE folders_position SET position = 0")

    def _note_repair(self) -> None:
        """Any command repairs the views in passing, and that must not hide that someone changed them."""
        missing = self.missing()
        # Without this version's mark they are an earlier release's, or new.
        if f"views_version_{VIEWS_VERSION}" not in missing and (missing or self.are_altered()):
            self.forget_repair()
            self.database.run("CREATE TABLE repaired AS SELECT ? AS time", (now(),))

    def _stored_blob(self, digest: str) -> bytes | None:
        query = "SELECT CAST(content AS BLOB) FROM blobs WHERE digest = ?"
        content: bytes | None = self.database.value(query, (digest,))
        return content
