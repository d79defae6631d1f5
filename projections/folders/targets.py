"""What a synced folder has beyond other roots: an owner, who asked for it, and perhaps a selection."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from skilltrail.deferred import orjson
from skilltrail.domain.bundles import choose
from skilltrail.projections.database import Database
from skilltrail.projections.folders.bundles import find_bundles
from skilltrail.projections.folders.manifest import Manifest, Root
from skilltrail.projections.folders.swap import write_once

# Names the store that writes the folder. Two stores would each take the other's writes for edits.
OWNER_FILE = ".skilltrail-owner"


class Terms(NamedTuple):
    # `sync`, or the harnesses that were connected. The folder stays for as long as any of them wants it.
    wanted_by: tuple[str, ...] = ()
    # Skills' names, and bundles as `@name`. With none, the folder holds every approved skill.
    selectors: tuple[str, ...] = ()
    # Where those bundles are, so that they can be read again from any working folder.
    bundle_folders: tuple[str, ...] = ()


class Targets(NamedTuple):
    database: Database
    manifest: Manifest
    store_folder: str

    def roots(self) -> list[Root]:
        return [root for root in self.manifest.roots() if root.kind == "target"]

    def terms(self, root: Root) -> Terms:
        stored = self.database.value("SELECT terms FROM targets WHERE root = ?", (root.id,))
        if not stored:
            return Terms()
        wanted_by, selectors, folders = map(tuple, orjson.loads(stored))
        return Terms(wanted_by, selectors, tuple(os.fsdecode(bytes.fromhex(it)) for it in folders))

    def save_terms(self, root: Root, terms: Terms) -> None:
        # A path need not be Unicode, which JSON must be.
        folders = [os.fsencode(folder).hex() for folder in terms.bundle_folders]
        stored = orjson.dumps([terms.wanted_by, terms.selectors, folders])
        self.database.run("INSERT OR REPLACE INTO targets VALUES (?, ?)", (root.id, stored))

    def follow(self, root: Root) -> Root:
        """The root with the skills that its bundles name now. A bundle that is lost takes none away."""
        if root.kind != "target" or not (terms := self.terms(root)).bundle_folders:
            return root
        choice = choose(terms.selectors, find_bundles(terms.bundle_folders).by_name)
        names = frozenset(choice.skills).union(root.names or () if choice.unknown else ())
        if names == root.names:
            return root
        with self.database.write(durable=False):
            if self.terms(root) != terms:
                return root
            return self.manifest.save_root(root.path, "target", root.scopes, sorted(names))

    def claim(self, path: str) -> str | None:
        """Binds a folder to this store, or returns the other store that has it."""
        owner = self.owner(path)
        if owner is None:
            with suppress(OSError):
                os.makedirs(path, exist_ok=True)
                if self._named_owner(path) not in (None, self.store_folder):
                    os.unlink(os.path.join(path, OWNER_FILE))  # That store has moved, or is gone.
                write_once(os.path.join(path, OWNER_FILE), os.fsencode(self.store_folder) + b"\n")
            owner = self.owner(path)
        return None if owner == self.store_folder else owner

    def owner(self, path: str) -> str | None:
        named = self._named_owner(path)
        return named if named and os.path.isdir(named) else None

    def release(self, root: Root) -> None:
        """Forgets the root, and removes its folder if nothing else is in it."""
        self.manifest.forget_root(root)
        if self.owner(root.path) == self.store_folder:
            with suppress(OSError):
                os.unlink(os.path.join(root.path, OWNER_FILE))
                os.rmdir(root.path)

    def note_made(self, jobs: Iterable[tuple[Root, str]]) -> None:
        """Before they are written: a folder that a killed process made must not pass for someone else's."""
        absent = [(r.id, name) for r, name in jobs if r.kind == "target" and not _has_entries(r.folder(name))]
        if absent:
            with self.database.write(durable=False):
                self.database.run_many("INSERT OR IGNORE INTO made VALUES (?, ?)", absent)

    def taken_over(self, root: Root) -> list[str]:
        """The skills whose folders were there before they were synced."""
        query = "SELECT name FROM folders WHERE root = ?1 EXCEPT SELECT name FROM made WHERE root = ?1"
        return [name for (name,) in self.database.rows(query, (root.id,))]

    def _named_owner(self, path: str) -> str | None:
        with suppress(OSError), open(os.path.join(path, OWNER_FILE), "rb") as file:
            return os.fsdecode(file.read(4096).rstrip(b"\r\n"))
        return None


def _has_entries(folder: str) -> bool:
    with suppress(OSError):
        return bool(os.listdir(folder))
    return False
