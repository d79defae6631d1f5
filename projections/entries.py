"""The history's events as people read them, and the table that they are selected from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from skilltrail.domain.actors import DISK, byline
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import StoreError
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.scopes import LIBRARY, SkillKey
from skilltrail.lazy import orjson
from skilltrail.projections.database import Database, Row

if TYPE_CHECKING:
    from skilltrail.domain.records import Record

# An event's other fields are an entry's details. These are columns, or of no use to a reader.
_NO_DETAILS = frozenset(
    ["type", "change", "id", "action", "revision", "tree", "upstream", "candidate", "erased", "replacements"]
)
# These texts can be long, so an entry has their digests.
_UNREAD = ("report",)
WITHHELD = "[withheld]"
NO_END = 2**63 - 1
_PAGE = 1_000
_COUNTED = 20_000


class _AlteredText(str):
    """The mark for a damaged text. Its own type tells it from a reason that was typed as "[altered]"."""


ALTERED = _AlteredText("[altered]")


class Commit(NamedTuple):
    """What git says of a commit. Nothing vouches for its author or its time."""

    id: str
    author: str
    time: str


class HistoryEntry(NamedTuple):
    """One event of the history, with its texts read."""

    position: int
    event: str
    timestamp: str
    id: str | None
    action: str | None
    name: str
    actor: str
    revision: int | None
    reason: str | None
    scope: str
    # The tree that was proposed or that landed.
    digest: str | None
    authenticated: bool
    # Empty on a change that nobody approved.
    approved_by: tuple[str, ...] = ()
    edited_by: tuple[str, ...] = ()
    # What only some events have, such as an import's `source` or a rollback's `to`.
    details: dict[str, Any] | None = None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    def detail(self, name: str, default: Any = None) -> Any:
        """One of its `details`. A field that its event left empty is not among them."""
        return self.details.get(name, default) if self.details else default

    @property
    def own_revision(self) -> int | None:
        """The revision to show beside `name`. That of a move's approval is one of the new name."""
        return None if (self.event, self.action) == ("approved", "move") else self.revision

    @property
    def imported(self) -> bool:
        """Whether this is a line of another tool's audit log."""
        return bool(self.details and "occurred_at" in self.details)

    @property
    def own_event(self) -> str:
        """What happened here. For such a line, `event` is what happened in the other tool."""
        return "entry_imported" if self.imported else self.event

    @property
    def seen_by(self) -> str | None:
        """For an edit on disk, the actor whose process found it."""
        return cast("str | None", self.detail("seen_by"))

    @property
    def token(self) -> str | None:
        """The id of the token that a server checked."""
        return cast("str | None", self.detail("token"))

    @property
    def is_altered(self) -> bool:
        """Whether one of its texts does not match its digest: see `EntryLog.as_found`."""
        return any(text is ALTERED for text in (self.reason, *(self.details or {}).values()))

    @property
    def author(self) -> str:
        return byline(self.actor, self.seen_by)

    @property
    def commit(self) -> Commit | None:
        """For a revision that was imported from git's past."""
        if not (self.details and self.event == "commit_imported"):
            return None
        return Commit(self.details["commit"], self.details["commit_author"], self.details["committed_at"])

    def as_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        fields.update(fields.pop("details") or {})
        fields.update(approved_by=list(self.approved_by), edited_by=list(self.edited_by))
        return fields | {"imported": True} if self.imported else fields

    def as_message(self) -> dict[str, Any]:
        """As published on the bus."""
        return {"type": f"skill:{self.own_event}", "skill": self.name, **self.as_dict()}


class EarlierName(NamedTuple):
    """A key that a skill had before it was moved, and the positions between which that was so."""

    key: SkillKey
    after: int
    before: int


class Selection(NamedTuple):
    """Which entries to read. Times are as the history writes them, and both ends count."""

    name: str | None = None
    scope: str | None = None
    actor: str | None = None
    event: str | None = None
    id: str | None = None
    since: str | None = None
    until: str | None = None
    after: int | None = None
    before: int | None = None
    # The skill's earlier names, whose entries count too: see `RevisionLog.lineage`.
    lineage: tuple[EarlierName, ...] = ()
    # The positions of the purges that touched the skill. They count too, though they name none.
    purges: tuple[int, ...] = ()


# Each with the index that serves it, the one that narrows most first.
_INDEXED = {
    "id": "audit_by_id",
    "name": "audit_by_name",
    "actor": "audit_by_actor",
    "event": "audit_by_event",
}


class EntryLog:
    """A row for each event."""

    TABLES = {
        "audit": """(position INTEGER PRIMARY KEY, time TEXT, event TEXT, scope TEXT, name TEXT, actor TEXT,
            authenticated INTEGER, id TEXT, action TEXT, revision INTEGER, tree TEXT, reason TEXT,
            details BLOB, texts TEXT)"""
    }
    INDEXES = {
        "audit_by_name": "audit (name)",
        "audit_by_actor": "audit (actor)",
        "audit_by_event": "audit (event)",
        "audit_by_id": "audit (id) WHERE id IS NOT NULL",
    }

    def __init__(self, database: Database, fetch: Callable[[str], bytes | None]) -> None:
        self._database = database
        self._fetch = fetch
        self._through = NO_END
        self._marks_altered = False
        self._is_open: Callable[[HistoryEntry], bool] = lambda _: True

    def apply(self, records: Sequence[Record]) -> None:
        """Adds a row for each record."""
        self._database.run_many(
            "INSERT INTO audit VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)", map(audit_row, records)
        )

    def position(self) -> int:
        """That of the last entry, or 0."""
        return min(self._database.value("SELECT max(position) FROM audit") or 0, self._through)

    def entries(
        self, selection: Selection, *, limit: int = -1, newest_first: bool = False
    ) -> list[HistoryEntry]:
        """Those that match, oldest first unless asked otherwise."""
        if selection.lineage or selection.purges:
            own = selection._replace(lineage=(), purges=())
            parts = [own, *(_under(own, it) for it in selection.lineage)]
            parts += (_under(own, EarlierName(LIBRARY, it - 1, it + 1)) for it in selection.purges)
            found = (self.entries(part, limit=limit, newest_first=newest_first) for part in parts)
            merged = {entry.position: entry for entry in chain.from_iterable(found)}
            positions = sorted(merged, reverse=newest_first)
            return [merged[position] for position in positions[: limit if limit >= 0 else None]]
        equal = {
            column: value
            for column in (*_INDEXED, "scope")
            if (value := getattr(selection, column)) is not None
        }
        # A line of another tool's log is listed under its own event, so it is known by its details.
        foreign = equal.get("event") == "entry_imported" and equal.pop("event")
        index = self._index_for(equal)
        conditions = "".join(f" AND {column} = ?" for column in equal)
        conditions += " AND json_extract(CAST(details AS TEXT), '$.occurred_at') NOT NULL" if foreign else ""
        query = f"""SELECT * FROM audit {index} WHERE position > ? AND position <= ? {conditions}
            ORDER BY position {"DESC" if newest_first else "ASC"} LIMIT ?"""
        return self._entries(self._database.rows(query, (*self._span(selection), *equal.values(), limit)))

    def last(self, selection: Selection) -> HistoryEntry | None:
        """The latest entry that matches."""
        return next(iter(self.entries(selection, limit=1, newest_first=True)), None)

    def knows_actor(self, name: str) -> bool:
        """Whether any event is this actor's."""
        query = "SELECT 1 FROM audit INDEXED BY audit_by_actor WHERE actor = ? AND position <= ? LIMIT 1"
        return bool(self._database.value(query, (name, self._through)))

    def stream(self, selection: Selection) -> Iterator[HistoryEntry]:
        """Oldest first, in bounded memory."""
        while page := self.entries(selection, limit=_PAGE):
            yield from page
            selection = selection._replace(after=page[-1].position)

    def as_of(self, position: int) -> Self:
        """The trail as it stood at a position."""
        earlier = copy(self)
        earlier._through = min(position, self._through)
        return earlier

    def open_only(self, is_open: Callable[[HistoryEntry], bool]) -> Self:
        """The trail with the texts of every other entry replaced by WITHHELD."""
        other = copy(self)
        other._is_open = is_open
        return other

    def as_found(self) -> Self:
        """The trail in which a text that does not match its digest reads as ALTERED, rather than raising."""
        other = copy(self)
        other._marks_altered = True
        return other

    def position_at(self, time: str) -> int:
        """The position of the last event at or before a time, or 0."""
        return self._bisect(bisect_right, time)

    def keys_with(self, event: str) -> set[SkillKey]:
        """The skills that have had this event."""
        return {entry.key for entry in self.stream(Selection(event=event))}

    def keys_naming(self, digests: Collection[str]) -> set[SkillKey]:
        """The skills with an event whose tree or reason is one of these blobs. It reads every row."""
        query = """SELECT DISTINCT scope, name FROM audit WHERE name != '' AND position <= ?2 AND (
            tree IN (SELECT value FROM json_each(?1)) OR reason IN (SELECT value FROM json_each(?1)))"""
        arguments = orjson.dumps(list(digests)).decode(), self._through
        return set(map(SkillKey._make, self._database.rows(query, arguments)))

    def proposer(self, proposal_id: str) -> str | None:
        """For an edit on disk, the actor whose process found it."""
        query = """SELECT coalesce(json_extract(CAST(details AS TEXT), '$.seen_by'), actor) FROM audit
            WHERE id = ? ORDER BY position LIMIT 1"""
        name: str | None = self._database.value(query, (proposal_id,))
        return name

    def _index_for(self, equal: dict[str, str]) -> str:
        """SQLite cannot know that one actor made half of the events, or that an event hardly ever occurs."""

        def matches(column: str) -> int:
            query = f"SELECT count(*) FROM (SELECT 1 FROM audit WHERE {column} = ? LIMIT {_COUNTED})"
            return int(self._database.value(query, (equal[column],)))

        columns = [column for column in _INDEXED if column in equal]
        if len(columns) > 1:
            columns.sort(key=matches)
        return f"INDEXED BY {_INDEXED[columns[0]]}" if columns else ""

    def _span(self, selection: Selection) -> tuple[int, int]:
        """The position before the first that can match, and the last."""
        after, last = selection.after or 0, self._through
        if selection.before is not None:
            last = min(last, selection.before - 1)
        if selection.since is not None:
            after = max(after, self._bisect(bisect_left, selection.since))
        if selection.until is not None:
            last = min(last, self.position_at(selection.until))
        return min(after, NO_END), max(last, 0)

    def _bisect(self, search: Callable[..., int], time: str) -> int:
        # Time never goes back along the history, so it needs no index.
        last = self.position()
        query = "SELECT time FROM audit WHERE position >= ? ORDER BY position LIMIT 1"
        return search(range(1, last + 1), time, key=lambda position: self._database.value(query, (position,)))

    def _entries(self, rows: list[Row]) -> list[HistoryEntry]:
        text_of = cache(partial(self._text, Contents(self._fetch)))
        entries = ((row, self._credited(_entry(row, text_of))) for row in rows)
        return [
            it if self._is_open(it) else _entry(row, lambda text: text and WITHHELD) for row, it in entries
        ]

    def _credited(self, entry: HistoryEntry) -> HistoryEntry:
        """Only its proposal says who found an edit on disk, and an author must not vanish behind `disk`."""
        if entry.actor == DISK and entry.id and entry.event in LANDING:
            return entry._replace(details={**(entry.details or {}), "seen_by": self.proposer(entry.id)})
        return entry

    def _text(self, contents: Contents, digest: str | None) -> str | None:
        try:
            return contents.text(digest)
        except StoreError:
            if self._marks_altered:
                return ALTERED
            raise


def _under(selection: Selection, earlier: EarlierName) -> Selection:
    after, before = max(selection.after or 0, earlier.after), min(selection.before or NO_END, earlier.before)
    return selection._replace(
        name=earlier.key.name, scope=earlier.key.scope or None, after=after, before=before
    )


def audit_row(record: Record) -> Row:
    """A record as the view keeps it. Any field of a new type of event is among its details."""
    event = record.event
    fields = event.fields()
    details = {name: value for name, value in fields.items() if value and name not in _NO_DETAILS}
    if record.token:
        details["token"] = record.token
    kind, proposal_id = event.type, fields.get("id")
    if event.type == "entry_imported":
        # Its id is another tool's, so it stays out of the column that proposals are looked up by.
        kind, details["id"], proposal_id = details.pop("event"), proposal_id, None
    texts = details and [name for name in event.text_fields if name in details and name not in _UNREAD]
    return (
        record.position,
        record.time,
        kind,
        record.scope,
        record.name,
        record.actor,
        int(record.authenticated),
        proposal_id,
        fields.get("action"),
        fields.get("revision"),
        fields.get("tree"),
        record.reason,
        orjson.dumps(details) if details else None,
        " ".join(texts) or None,
    )


def _entry(row: Row, text_of: Callable[[str | None], str | None]) -> HistoryEntry:
    position, time, event, scope, name, actor, authenticated, id_, action, revision, tree, reason = row[:-2]
    details = orjson.loads(row[-2]) if row[-2] else {}
    for text in (row[-1] or "").split():
        details[text] = text_of(details[text])
    return HistoryEntry(
        position,
        event,
        time,
        details.pop("id", id_),
        action,
        name,
        actor,
        revision,
        text_of(reason),
        scope,
        tree,
        bool(authenticated),
        tuple(details.pop("approved_by", ())),
        tuple(details.pop("edited_by", ())),
        details or None,
    )
