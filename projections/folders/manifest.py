"""This machine's record of the folders that it keeps: where they are, and which tree each holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

import orjson

from skilltrail.projections.database import Database, Row
from skilltrail.projections.folders.survey import Watch

MANIFEST_SCHEMA = (
    """CREATE TABLE roots (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB UNIQUE NOT NULL,
        kind TEXT NOT NULL, scopes BLOB NOT NULL, names BLOB)""",
    """CREATE TABLE folders (root INTEGER, name TEXT, scope TEXT, tree TEXT, paths BLOB, stamp INTEGER,
        PRIMARY KEY (root, name)) WITHOUT ROWID""",
    "CREATE TABLE targets (root INTEGER PRIMARY KEY, terms BLOB NOT NULL)",
    "CREATE TABLE taken_over (root INTEGER, name TEXT, PRIMARY KEY (root, name)) WITHOUT ROWID",
    "CREATE TABLE folders_position (position INTEGER NOT NULL)",
    "INSERT INTO folders_position VALUES (0)",
)

# "library": a scope's write path. "target": copies for a harness. "source": one skill's own folder.
RootKind = Literal["library", "target", "source"]


class Root(NamedTuple):
    id: int
    path: str
    kind: RootKind
    # On a clash of names, the first scope wins.
    scopes: tuple[str, ...]
    # None: every skill of those scopes.
    names: frozenset[str] | None

    def folder(self, name: str) -> str:
        return self.path if self.kind == "source" else f"{self.path}{os.sep}{name}"

    def takes(self, scope: str, name: str) -> bool:
        return scope in self.scopes and (self.names is None or name in self.names)


class Placed(NamedTuple):
    """What a folder held when it was last written or looked at."""

    scope: str
    tree: str
    watch: Watch


class Manifest:
    """Paths under `home` are kept relative to it, so a moved or copied home keeps to itself."""

    def __init__(self, database: Database, home: str) -> None:
        self._database = database
        self._home = os.path.join(home, "")

    def roots(self) -> list[Root]:
        return [self._root(row) for row in self._database.rows("SELECT * FROM roots ORDER BY id")]

    def root(self, number: int) -> Root | None:
        rows = self._database.rows("SELECT * FROM roots WHERE id = ?", (number,))
        return self._root(rows[0]) if rows else None

    def roots_of(self, scope: str) -> list[Root]:
        rows = self._database.rows("SELECT * FROM roots WHERE instr(scopes, ?)", (orjson.dumps(scope),))
        return [self._root(row) for row in rows]

    def root_at(self, path: str) -> Root | None:
        """`path` has its links resolved, as every root's has."""
        rows = self._database.rows("SELECT * FROM roots WHERE path = ?", (self._stored(path),))
        return self._root(rows[0]) if rows else None

    def save_root(
        self, path: str, kind: RootKind, scopes: Sequence[str], names: Sequence[str] | None = None
    ) -> Root:
        stored = self._stored(path), kind, orjson.dumps(scopes)
        statement = """INSERT INTO roots VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (path) DO UPDATE
            SET kind = excluded.kind, scopes = excluded.scopes, names = excluded.names RETURNING *"""
        chosen = None if names is None else orjson.dumps(names)
        return self._root(self._database.rows(statement, (*stored, chosen))[0])

    def move_root(self, root: Root, path: str) -> None:
        statement = "UPDATE OR IGNORE roots SET path = ? WHERE id = ?"
        self._database.run(statement, (self._stored(path), root.id))

    def forget_root(self, root: Root) -> None:
        with self._database.write(durable=False):
            for table in ("folders", "targets", "taken_over"):
                self._database.run(f"DELETE FROM {table} WHERE root = ?", (root.id,))
            self._database.run("DELETE FROM roots WHERE id = ?", (root.id,))

    def placed(self, root: Root, name: str) -> Placed | None:
        query = "SELECT scope, tree, paths, stamp FROM folders WHERE root = ? AND name = ?"
        rows = self._database.rows(query, (root.id, name))
        return _placed(*rows[0]) if rows else None

    def compare(self, root: Root) -> tuple[list[str], list[tuple[str, Watch]]]:
        """The names whose recorded tree is not the one wanted, and a watch for each of the others."""
        wanted: dict[str, str] = {}
        with self._database.read():
            for scope in reversed(root.scopes):
                query = "SELECT name, tree FROM skills WHERE scope = ? AND status = 'active'"
                wanted.update(self._database.rows(query, (scope,)))
            placed = self._database.rows(
                "SELECT name, tree, paths, stamp FROM folders WHERE root = ?", (root.id,)
            )
        if root.names is not None:
            wanted = {name: tree for name, tree in wanted.items() if name in root.names}
        differing, watches = [], []
        for name, tree, paths, stamp in placed:
            if wanted.pop(name, None) == tree:
                watches.append((name, Watch(os.fsdecode(paths), stamp)))
            else:
                differing.append(name)
        return [*differing, *wanted], watches

    def names(self, root: Root) -> set[str]:
        return {
            name for (name,) in self._database.rows("SELECT name FROM folders WHERE root = ?", (root.id,))
        }

    def place(self, root: Root, name: str, placed: Placed | None) -> None:
        if placed is None:
            self._database.run("DELETE FROM folders WHERE root = ? AND name = ?", (root.id, name))
        else:
            scope, tree, (paths, stamp) = placed
            row = root.id, name, scope, tree, os.fsencode(paths), stamp
            self._database.run("INSERT OR REPLACE INTO folders VALUES (?,?,?,?,?,?)", row)

    def position(self) -> int:
        """The folders reflect the history at least up to here."""
        return int(self._database.value("SELECT position FROM folders_position"))

    def advance(self, position: int) -> None:
        self._database.run("UPDATE folders_position SET position = ?", (position,))

    def _stored(self, path: str) -> bytes:
        return os.fsencode(path.removeprefix(self._home))

    def _root(self, row: Row) -> Root:
        number, path, kind, scopes, names = row
        chosen = None if names is None else frozenset(orjson.loads(names))
        return Root(
            number, os.path.join(self._home, os.fsdecode(path)), kind, tuple(orjson.loads(scopes)), chosen
        )


def _placed(scope: str, tree: str, paths: bytes, stamp: int | None) -> Placed:
    return Placed(scope, tree, Watch(os.fsdecode(paths), stamp))
