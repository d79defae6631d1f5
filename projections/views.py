"""The stored views: active, archived and pending. Reading them needs neither pydantic nor a replay."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from skilltrail.domain.actors import DISK
from skilltrail.domain.errors import StoreError
from skilltrail.domain.landing import Action, Status
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.audit import REVISING
from skilltrail.projections.database import Database, not_as_defined

# Raise this when a view's columns or meaning change: stores then rebuild their views on opening.
VIEWS_VERSION = 5

TABLES = {
    "skills": """(scope TEXT, name TEXT, status TEXT, revision INTEGER, tree TEXT, document TEXT,
        description TEXT, traits TEXT, position INTEGER, source TEXT, upstream TEXT,
        PRIMARY KEY (name, scope))""",
    "pending": """(id TEXT PRIMARY KEY, scope TEXT, name TEXT, action TEXT, base TEXT, tree TEXT,
        permanent INTEGER, actor TEXT, created_at TEXT, reason TEXT, candidate TEXT, position INTEGER,
        source TEXT, upstream TEXT, proposer TEXT) WITHOUT ROWID""",
    "audit": """(position INTEGER PRIMARY KEY, time TEXT, event TEXT, scope TEXT, name TEXT, actor TEXT,
        authenticated INTEGER, id TEXT, action TEXT, revision INTEGER, tree TEXT, reason TEXT,
        details BLOB)""",
    "settings": "(event TEXT, scope TEXT, value TEXT, PRIMARY KEY (event, scope)) WITHOUT ROWID",
    "erased": "(digest TEXT PRIMARY KEY) WITHOUT ROWID",
    "snapshots": """(originator_id TEXT, originator_version INTEGER, topic TEXT, state BLOB,
        PRIMARY KEY (originator_id, originator_version))""",
    # Which skills name each blob. It is brought up to date only when something is to be erased.
    # Its key is in the columns' order, or SQLite 3.40 would report it as corrupt.
    "holders": """(skill TEXT, digest TEXT, is_text INTEGER,
        PRIMARY KEY (skill, digest, is_text)) WITHOUT ROWID""",
    "holders_position": "(position INTEGER)",
    # Has a row once anything but a projection has changed a view.
    "touched": "(one INTEGER PRIMARY KEY)",
}
INDEXES = {
    "skills_by_position": "skills (position)",
    "audit_by_name": "audit (name)",
    "audit_by_revision": f"audit (name, revision) WHERE event IN {REVISING!r}",
    "audit_by_actor": "audit (actor)",
    "audit_by_event": "audit (event)",
    "holders_by_digest": "holders (digest)",
    "audit_by_id": "audit (id) WHERE id IS NOT NULL",
}
# Filling the two large tables is not watched, as that would slow every commit and every erasure.
_WATCHED = {
    f"{table}_on_{change}": f"{change} ON {table}"
    for table in TABLES
    for change in ("insert", "update", "delete")
    if table != "touched" and (change != "insert" or table not in ("audit", "holders"))
}
# It is made last, so it also shows that the views are whole.
_MARK = f"views_version_{VIEWS_VERSION}"


# What an agent needs of an active skill: name, description, traits, document, tree, revision and position.
Brief = tuple[str, str, str, str, str, int, int]


class SkillView(NamedTuple):
    scope: str
    name: str
    status: Status
    revision: int
    tree: str
    # The digest of SKILL.md and what was read from it. Empty unless the skill is active.
    document: str
    description: str
    traits: str
    position: int
    source: str | None
    upstream: str | None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def brief(self) -> Brief:
        return (
            self.name,
            self.description,
            self.traits,
            self.document,
            self.tree,
            self.revision,
            self.position,
        )


class PendingView(NamedTuple):
    id: str
    scope: str
    name: str
    action: Action
    base: str | None
    tree: str
    permanent: bool
    actor: str
    created_at: str
    reason: str | None
    candidate: str | None
    position: int
    source: str | None
    upstream: str | None
    # The actor, or for an edit on disk the one whose process found it.
    proposer: str

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)


class Views:
    def __init__(self, database: Database) -> None:
        self.database = database

    def position(self) -> int:
        return self.database.value("SELECT max(position) FROM audit") or 0

    def blob(self, digest: str) -> bytes | None:
        query = "SELECT CAST(content AS BLOB) FROM blobs WHERE digest = ?"
        content: bytes | None = self.database.value(query, (digest,))
        return content

    def has_blob(self, digest: str) -> bool:
        return bool(self.database.value("SELECT 1 FROM blobs WHERE digest = ?", (digest,)))

    def accounts_for(self, digest: str) -> bool:
        """Whether the history holds this content, or has erased it on purpose."""
        query = "SELECT 1 FROM blobs WHERE digest = ?1 UNION ALL SELECT 1 FROM erased WHERE digest = ?1"
        return bool(self.database.value(query, (digest,)))

    def skill(self, key: SkillKey) -> SkillView | None:
        return next(iter(self._skills("scope = ? AND name = ?", key)), None)

    def named(self, name: str) -> list[SkillView]:
        """The skills of this name in every scope, the one changed last first."""
        return self._skills("name = ? ORDER BY position DESC", (name,))

    def active(self, scope: str) -> list[SkillView]:
        return self._skills("scope = ? AND status = 'active'", (scope,))

    def briefs(self, scope: str) -> list[Brief]:
        query = """SELECT name, description, traits, document, tree, revision, position FROM skills
            WHERE scope = ? AND status = 'active'"""
        return self.database.rows(query, (scope,))

    def count_active(self, scopes: Sequence[str]) -> int:
        """A name that several of the scopes have counts once."""
        marks = ",".join("?" * len(scopes))
        query = f"SELECT count(DISTINCT name) FROM skills WHERE status = 'active' AND scope IN ({marks})"
        return int(self.database.value(query, scopes))

    def scopes(self) -> list[str]:
        """Those that have ever had a skill."""
        return [scope for (scope,) in self.database.rows("SELECT DISTINCT scope FROM skills ORDER BY scope")]

    def archived(self) -> list[SkillView]:
        return self._skills("status = 'archived' ORDER BY name, position", ())

    def changed_since(self, position: int) -> list[SkillView]:
        return self._skills("position > ? ORDER BY position", (position,))

    def pending(self, name: str | None = None) -> list[PendingView]:
        query = "SELECT * FROM pending WHERE ?1 IS NULL OR name = ?1 ORDER BY position"
        return list(map(PendingView._make, self.database.rows(query, (name,))))

    def proposal(self, proposal_id: str) -> PendingView | None:
        rows = self.database.rows("SELECT * FROM pending WHERE id = ?", (proposal_id,))
        return PendingView._make(rows[0]) if rows else None

    def count_capped(self) -> int:
        """Edits on disk and candidates have bounds of their own."""
        query = "SELECT count(*) FROM pending WHERE actor != ? AND candidate IS NULL"
        return int(self.database.value(query, (DISK,)))

    def count_pending(self, proposer: str) -> int:
        return int(self.database.value("SELECT count(*) FROM pending WHERE proposer = ?", (proposer,)))

    def setting(self, event: str, scope: str = "") -> str | None:
        """The digest of a setting's latest value."""
        query = "SELECT value FROM settings WHERE event = ? AND scope = ?"
        digest: str | None = self.database.value(query, (event, scope))
        return digest

    def last_erasure(self) -> int:
        """The position of the last event that may have erased content, or 0."""
        query = "SELECT max(position) FROM audit WHERE event = ?"
        return max(self.database.value(query, (event,)) or 0 for event in ("purged", "deleted"))

    def missing(self) -> list[str]:
        """The tables, indexes and triggers that are not there as they should be."""
        present = {name for (name,) in self.database.rows("SELECT name FROM sqlite_master")}
        others = [name for name in (*INDEXES, *_WATCHED, _MARK) if name not in present]
        return [*not_as_defined(self.database, TABLES), *others]

    def are_touched(self) -> bool:
        return bool(self.database.value("SELECT 1 FROM touched"))

    @contextmanager
    def projecting(self) -> Iterator[None]:
        """Inside a write transaction. Changes made outside this block get the views rebuilt."""
        were_touched = self.are_touched()
        yield
        if not were_touched:
            self.database.run("DELETE FROM touched")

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

    def are_current(self) -> bool:
        if self.missing() or self.are_touched():
            return False
        behind = "SELECT coalesce((SELECT max(position) FROM audit), 0) < (SELECT max(rowid) FROM events)"
        return not self.database.value(behind)

    def reset(self) -> None:
        self.clear()
        self.index()

    def clear(self) -> None:
        """Leaves the indexes to `index`, since filling bare tables is much faster."""
        for table, columns in TABLES.items():
            self.database.run(f"DROP TABLE IF EXISTS {table}")
            self.database.run(f"CREATE TABLE {table} {columns}")

    def index(self) -> None:
        for trigger, change in _WATCHED.items():
            mark = "INSERT INTO touched SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM touched)"
            self.database.run(f"CREATE TRIGGER {trigger} AFTER {change} BEGIN {mark}; END")
        for index, columns in {**INDEXES, _MARK: "settings (value)"}.items():
            self.database.run(f"CREATE INDEX {index} ON {columns}")

    def _skills(self, condition: str, arguments: Sequence[object]) -> list[SkillView]:
        return list(
            map(SkillView._make, self.database.rows(f"SELECT * FROM skills WHERE {condition}", arguments))
        )
