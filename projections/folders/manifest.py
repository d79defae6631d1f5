"""This machine's record of the folders that it keeps: where they are, and which tree each holds."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Literal, NamedTuple

from skilltrail.lazy import orjson
from skilltrail.projections.database import Database, Row, not_as_defined
from skilltrail.projections.folders.scan import Fingerprint

TABLES = {
    "roots": """(id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE NOT NULL, kind TEXT NOT NULL,
        scopes TEXT NOT NULL, names BLOB)""",
    "folders": """(root INTEGER, name TEXT, scope TEXT, tree TEXT, paths BLOB, stamp INTEGER,
        PRIMARY KEY (root, name)) WITHOUT ROWID""",
    "targets": "(root INTEGER PRIMARY KEY, terms BLOB NOT NULL)",
    # The folders in targets that were not there before Skilltrail wrote them.
    "made": "(root INTEGER, name TEXT, PRIMARY KEY (root, name)) WITHOUT ROWID",
    # Roots that are new or changed, until all their folders have been brought into line.
    "unchecked": "(root INTEGER PRIMARY KEY)",
    "folders_position": "(position INTEGER NOT NULL)",
    # The last erasure that has been cleaned up after.
    "scrubbed_position": "(position INTEGER NOT NULL)",
}
SCHEMA = tuple(f"CREATE TABLE {table} {columns}" for table, columns in TABLES.items())
_BY_ROOT = ("folders", "targets", "made", "unchecked")
_IS_LIST = "(json_valid(CAST({0} AS TEXT)) AND CAST({0} AS TEXT) LIKE '[%')"
_UNREADABLE = {
    "roots": f"""typeof(path) != 'blob' OR kind NOT IN ('library', 'channel', 'target', 'source')
        OR typeof(scopes) != 'text' OR scopes NOT LIKE char(10) || '_%' || char(10)
        OR names IS NOT NULL AND NOT {_IS_LIST.format("names")}""",
    "targets": f"NOT {_IS_LIST.format('terms')}",
}
# A fingerprint that is not trusted costs one more look, so any value will do for its paths.
_WATCH = "CAST(coalesce(paths, '') AS BLOB), stamp"

# In the column `scopes`, a last line that starts with this names the root's channel.
_CHANNEL = "@"

# "library": a scope's write path. "channel": the same skills, at the revisions that a channel serves.
# "target": copies for a harness. "source": one skill's own folder.
RootKind = Literal["library", "channel", "target", "source"]


class RootFolder(NamedTuple):
    """A folder that Skilltrail keeps skills in, or one source skill's own folder."""

    id: int
    path: str
    kind: RootKind
    # On a clash of names, the first scope wins.
    scopes: tuple[str, ...]
    # None: every skill of those scopes.
    names: frozenset[str] | None
    # None: the latest approved revisions.
    channel: str | None = None

    @property
    def is_served(self) -> bool:
        """Whether prompts give its paths for approved skills, so that nothing else may stand there."""
        return self.kind in ("library", "channel")

    def folder(self, name: str) -> str:
        return self.path if self.kind == "source" else f"{self.path}{os.sep}{name}"

    def takes(self, scope: str, name: str) -> bool:
        """Whether the skill of this scope and name is selected for the root."""
        return scope in self.scopes and (self.names is None or name in self.names)


class Placement(NamedTuple):
    """What a folder held when it was last written or looked at."""

    scope: str
    tree: str
    fingerprint: Fingerprint


class Manifest:
    """The roots, and what their folders hold.

    Paths under `home` are kept relative to it, so a moved or copied home keeps to itself.
    """

    def __init__(self, database: Database, home: str) -> None:
        self.database = database
        self._home = os.path.join(home, "")

    def roots(self) -> list[RootFolder]:
        return [self._root(row) for row in self.database.rows("SELECT * FROM roots ORDER BY id")]

    def root(self, number: int) -> RootFolder | None:
        rows = self.database.rows("SELECT * FROM roots WHERE id = ?", (number,))
        return self._root(rows[0]) if rows else None

    def roots_of(self, scope: str) -> list[RootFolder]:
        rows = self.database.rows("SELECT * FROM roots WHERE instr(scopes, ?)", (_as_lines([scope]),))
        return [self._root(row) for row in rows]

    def root_at(self, path: str) -> RootFolder | None:
        """`path` has its links resolved, as every root's has."""
        rows = self.database.rows("SELECT * FROM roots WHERE path = ?", (self._stored(path),))
        return self._root(rows[0]) if rows else None

    def save_root(
        self,
        path: str,
        kind: RootKind,
        scopes: Sequence[str],
        names: Collection[str] | None = None,
        channel: str | None = None,
    ) -> RootFolder:
        """Adds or changes a root. It stays `unchecked` until all its folders have been compared."""
        stored = self._stored(path), kind, _as_lines([*scopes, _CHANNEL + channel] if channel else scopes)
        statement = """INSERT INTO roots VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (path) DO UPDATE
            SET kind = excluded.kind, scopes = excluded.scopes, names = excluded.names RETURNING *"""
        chosen = None if names is None else orjson.dumps(sorted(names))
        with self.database.write(durable=False):
            root = self._root(self.database.rows(statement, (*stored, chosen))[0])
            if kind != "source":
                self.database.run("INSERT OR IGNORE INTO unchecked VALUES (?)", (root.id,))
        return root

    def update_root(self, root: RootFolder) -> RootFolder:
        """Saves a root whose scopes, names or channel were replaced."""
        return self.save_root(*root[1:])

    def unchecked(self) -> list[RootFolder]:
        query = "SELECT * FROM roots WHERE id IN (SELECT root FROM unchecked)"
        return [self._root(row) for row in self.database.rows(query)]

    def note_checked(self, roots: Sequence[RootFolder]) -> None:
        """A root that has changed again since it was checked stays unchecked."""
        if checked := [(root.id,) for root in self.unchecked() if root in roots]:
            with self.database.write(durable=False):
                self.database.run_many("DELETE FROM unchecked WHERE root = ?", checked)

    def move_root(self, root: RootFolder, path: str) -> None:
        statement = "UPDATE OR IGNORE roots SET path = ? WHERE id = ?"
        with self.database.write(durable=False):
            self.database.run(statement, (self._stored(path), root.id))

    def forget_root(self, root: RootFolder) -> None:
        with self.database.write(durable=False):
            for table in _BY_ROOT:
                self.database.run(f"DELETE FROM {table} WHERE root = ?", (root.id,))
            self.database.run("DELETE FROM roots WHERE id = ?", (root.id,))

    def placed(self, root: RootFolder, name: str) -> Placement | None:
        """What a skill's folder last held, if it is on record."""
        query = f"SELECT scope, tree, {_WATCH} FROM folders WHERE root = ? AND name = ?"
        rows = self.database.rows(query, (root.id, name))
        return _placed(*rows[0]) if rows else None

    def compare(
        self, root: RootFolder, wanted: Mapping[str, str]
    ) -> tuple[list[str], list[tuple[str, str, int | None]]]:
        """The names whose recorded tree is not the one wanted, and each other with its fingerprint."""
        placed = self.database.rows(f"SELECT name, tree, {_WATCH} FROM folders WHERE root = ?", (root.id,))
        unplaced = dict(wanted)
        differing, fingerprints, decoded = [], [], cache(os.fsdecode)  # Most skills have the same paths.
        for name, tree, paths, stamp in placed:
            if unplaced.pop(name, None) == tree:
                fingerprints.append((name, decoded(paths), stamp))
            else:
                differing.append(name)
        return [*differing, *unplaced], fingerprints

    def names(self, root: RootFolder) -> set[str]:
        """The skills whose folders are on record in a root."""
        return {name for (name,) in self.database.rows("SELECT name FROM folders WHERE root = ?", (root.id,))}

    def place(self, root: RootFolder, name: str, placed: Placement | None) -> None:
        """Records what a folder holds, or with None forgets it."""
        if placed is None:
            self.database.run("DELETE FROM folders WHERE root = ? AND name = ?", (root.id, name))
        else:
            scope, tree, (paths, stamp) = placed
            row = root.id, name, scope, tree, os.fsencode(paths), stamp
            self.database.run("INSERT OR REPLACE INTO folders VALUES (?,?,?,?,?,?)", row)

    def position(self) -> int:
        """The folders reflect the history at least up to here."""
        return self._position_in("folders_position")

    def advance(self, position: int) -> None:
        self._set_position("folders_position", position)

    def scrubbed(self) -> int:
        """The last erasure that has been cleaned up after."""
        return self._position_in("scrubbed_position")

    def note_scrubbed(self, position: int) -> None:
        self._set_position("scrubbed_position", position)

    def _position_in(self, table: str) -> int:
        return self.database.value(f"SELECT CAST(position AS INTEGER) FROM {table}") or 0

    def _set_position(self, table: str, position: int) -> None:
        with self.database.write(durable=False):
            self.database.run(f"REPLACE INTO {table} (rowid, position) VALUES (1, ?)", (position,))

    def _stored(self, path: str) -> bytes:
        return os.fsencode(path.removeprefix(self._home))

    def _root(self, row: Row) -> RootFolder:
        number, path, kind, lines, names = row
        scopes, _, channel = lines[1:-1].partition(f"\n{_CHANNEL}")
        chosen = None if names is None else frozenset(orjson.loads(names))
        path = os.path.join(self._home, os.fsdecode(path))
        return RootFolder(number, path, kind, tuple(scopes.split("\n")), chosen, channel or None)


def is_sound(database: Database) -> bool:
    """Whether the manifest's tables are as defined, and every row can be read."""
    return not not_as_defined(database, TABLES) and not any(
        database.value(f"SELECT 1 FROM {table} WHERE {unreadable}")
        for table, unreadable in _UNREADABLE.items()
    )


def repair(database: Database) -> None:
    """Keeps what can be read. Folders that it forgets are taken over again, if they hold a revision."""
    with database.write():
        for table in not_as_defined(database, TABLES):
            database.run(f"DROP TABLE IF EXISTS {table}")
            database.run(f"CREATE TABLE {table} {TABLES[table]}")
        for table, unreadable in _UNREADABLE.items():
            database.run(f"DELETE FROM {table} WHERE {unreadable}")
        for table in _BY_ROOT:
            database.run(f"DELETE FROM {table} WHERE root NOT IN (SELECT id FROM roots)")
        database.run("INSERT OR IGNORE INTO unchecked SELECT id FROM roots WHERE kind != 'source'")


def _placed(scope: str, tree: str, paths: bytes, stamp: int | None) -> Placement:
    return Placement(scope, tree, Fingerprint(os.fsdecode(paths), stamp))


def _as_lines(scopes: Sequence[str]) -> str:
    """With a line break on each side of each scope, so that a search for one cannot match part of another."""
    return "\n".join(("", *scopes, ""))
