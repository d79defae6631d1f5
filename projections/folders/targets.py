"""What a synced folder has beyond other roots: an owner, who asked for it, and perhaps a selection."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.bundles import choose
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.lazy import orjson
from skilltrail.projections.database import Database
from skilltrail.projections.folders.atomic import entries_of, write_once
from skilltrail.projections.folders.git import tracked_paths, work_tree_of
from skilltrail.projections.folders.lock import has_lock
from skilltrail.projections.folders.manifest import Manifest, RootFolder
from skilltrail.projections.folders.markers import (
    IGNORE_FILE,
    LOCAL_SUFFIX,
    OWN_FILES,
    OWNER_FILE,
    Owner,
    append_lines,
    has_ignore_file,
    is_ignore_file_fresh,
    keep_out_of_git,
    replace_if_changed,
    untracked_name,
)
from skilltrail.projections.folders.notices import Notice, failed
from skilltrail.projections.folders.sources import find_bundles

# Who wants a folder when no harness does.
BY_HAND = "sync"
# Who reads the skills under a tool's folder, where its name does not say.
_READERS = {".agents": ("codex", "gemini"), ".claude": ("claude-code",), ".github": ("copilot",)}


class TargetSettings(NamedTuple):
    """Who wants a synced folder, and which skills. A new setting for one folder is a field here."""

    # `sync`, or the harnesses that were connected. The folder stays for as long as any of them wants it.
    wanted_by: tuple[str, ...] = ()
    # Skills' names, and bundles as `@name`. With none, the folder holds every approved skill.
    selectors: tuple[str, ...] = ()
    # Where those bundles are, so that they can be read again from any working folder.
    bundle_folders: tuple[str, ...] = ()
    # Its lock says what it holds. It stays pinned on a branch that has no lock.
    pinned: bool = False


class Targets(NamedTuple):
    """The synced folders of one store: their settings, and the files that mark them."""

    database: Database
    manifest: Manifest
    store_folder: str
    cache_folder: str

    def roots(self) -> list[RootFolder]:
        return [root for root in self.manifest.roots() if root.kind == "target"]

    def settings(self, root: RootFolder) -> TargetSettings:
        """A synced folder's settings."""
        stored = self.database.value("SELECT terms FROM targets WHERE root = ?", (root.id,))
        if not stored:
            return TargetSettings()
        wanted_by, selectors, folders, *later = orjson.loads(stored)
        paths = tuple(os.fsdecode(bytes.fromhex(it)) for it in folders)
        return TargetSettings(tuple(wanted_by), tuple(selectors), paths, *later)

    def save_settings(self, root: RootFolder, settings: TargetSettings) -> None:
        # A path need not be Unicode, which JSON must be.
        folders = [os.fsencode(folder).hex() for folder in settings.bundle_folders]
        stored = orjson.dumps([settings.wanted_by, settings.selectors, folders, settings.pinned])
        self.database.run("INSERT OR REPLACE INTO targets VALUES (?, ?)", (root.id, stored))

    def is_pinned(self, root: RootFolder) -> bool:
        """Whether only an update writes the folder. A lock that came with a pull makes it so."""
        return root.kind == "target" and (has_lock(root.path) or self.settings(root).pinned)

    def pin(self, root: RootFolder) -> None:
        """From now on the lock says what the folder holds, so its skills are no longer kept out of git."""
        with self.database.write(durable=False):
            self.save_settings(root, self.settings(root)._replace(pinned=True))
            for name in self.manifest.names(root):
                self.manifest.place(root, name, None)
            self._write_marks(root)

    def follow(self, root: RootFolder, new_names: Callable[[RootFolder], Mapping[str, str]]) -> RootFolder:
        """The root with the skills that its bundles name now, also under the names that they were moved to.

        A bundle that is lost takes none away.
        """
        if root.kind != "target" or root.names is None:
            return root
        settings, names = self.settings(root), root.names
        if settings.bundle_folders:
            choice = choose(settings.selectors, find_bundles(settings.bundle_folders).by_name)
            names = frozenset(choice.skills).union(names if choice.unknown else ())
        names = names.union(new_names(root._replace(names=names)).values())
        if names == root.names:
            return root
        with self.database.write(durable=False):
            if self.settings(root) != settings:
                return root
            return self.manifest.update_root(root._replace(names=names))

    def readers(self, root: RootFolder) -> list[str]:
        """The harnesses that read a folder: those that look there anyway, and those connected to it."""
        if root.kind != "target":
            return []
        tool = os.path.basename(os.path.dirname(root.path))
        by_place = _READERS.get(tool, (tool[1:],) if tool.startswith(".") else ())
        return sorted({*by_place, *self.settings(root).wanted_by} - {BY_HAND})

    def tracked(self, root: RootFolder) -> frozenset[str]:
        """Holds the name of each skill of which git tracks a file. Raises OSError if git cannot say."""
        return frozenset() if root.kind == "source" else tracked_paths(root.path, self.cache_folder)

    def claim(self, path: str) -> str | None:
        """Binds a folder to this store, or returns the other store that has it."""
        owner = self.owner(path)
        if owner is None:
            with suppress(OSError):
                os.makedirs(path, exist_ok=True)
                if os.path.lexists(file := self._owner_file(path)) and self.owner(path) is None:
                    os.unlink(file)  # That store has moved, or is gone.
                write_once(file, Owner(self.store_folder).encode())
                if not has_ignore_file(path):
                    keep_out_of_git(path, [OWN_FILES], self.cache_folder)
            owner = self.owner(path)
        return None if owner == self.store_folder else owner

    def take_over(self, path: str) -> None:
        """Ends another store's claim on a folder."""
        if self.owner(path) not in (None, self.store_folder):
            os.unlink(self._owner_file(path))

    def owner(self, path: str) -> str | None:
        """The folder of the store that keeps a synced folder, if that store is still there."""
        marker = self.marker(path, with_names=False)
        return marker.store_folder if marker and os.path.isdir(marker.store_folder) else None

    def marker(self, path: str, *, with_names: bool = True) -> Owner | None:
        """What a folder's owner file says."""
        if any(os.path.lexists(os.path.join(path, OWNER_FILE + ending)) for ending in ("", LOCAL_SUFFIX)):
            with suppress(OSError):
                return Owner.read(self._owner_file(path), with_names=with_names)
        return None

    def mark(self, root: RootFolder, changes: Sequence[str | None] = ()) -> list[Notice]:
        """Lists a root's skills in its owner file and its ignore file, and tells of any failure.

        `changes` has the name of each folder that was just made, and None for any other change.
        """
        try:
            if not _needs_marks(root) or ((is_marked := self._is_marked(root)) and not changes):
                return []
            with self.database.write(durable=False):
                if is_marked and all(changes):
                    self._add_marks(root, list(filter(None, changes)))
                else:
                    self._write_marks(root)
        except OSError as error:
            return [failed(IGNORE_FILE, root.folder(IGNORE_FILE), error)]
        return []

    def places_near(self, folders: Iterable[str]) -> list[str]:
        """Where the synced folders would be, had their projects been moved or copied to one of these."""
        tails = {
            os.path.join(*root.path.split(os.sep)[-depth:]) for root in self.roots() for depth in (1, 2, 3)
        }
        return [os.path.join(folder, tail) for folder in folders for tail in sorted(tails)]

    def adopt(self, path: str, libraries: Mapping[str, str]) -> RootFolder | None:
        """The root for a folder of this store's that was moved or copied to `path`. None for any other.

        One whose origin is forgotten gets the user's skills, and those of the `libraries` around it.
        """
        marker = self.marker(path, with_names=False)
        if not marker or marker.store_folder != self.store_folder or self.manifest.root_at(path):
            return None
        with self.database.write(durable=False):
            if self.manifest.root_at(path):
                return None
            # An owner file without a root's number may be from any folder of the same name.
            tail = path.split(os.sep)[-2:]
            alike = [
                root
                for root in self.roots()
                if (root.id == marker.root_id if marker.root_id else root.path.split(os.sep)[-2:] == tail)
            ]
            if moved := next((root for root in alike if not _is_in_place(root)), None):
                self.manifest.move_root(moved, path)
            origin = moved or (alike[0] if len(alike) == 1 else None)
            projects = (s for s, it in libraries.items() if path.startswith(it.rsplit(os.sep, 2)[0] + os.sep))
            scopes = origin.scopes if origin else list(dict.fromkeys((*projects, USER)))
            names, channel = (origin.names, origin.channel) if origin else (None, None)
            root = self.manifest.save_root(path, "target", scopes, names, channel)
            self.save_settings(root, self.settings(origin) if origin else TargetSettings((BY_HAND,)))
            made = "INSERT OR IGNORE INTO made SELECT ?, name FROM made WHERE root = ?"
            self.database.run_many(made, [(root.id, other.id) for other in alike])
        return root

    def release(self, root: RootFolder) -> None:
        """Forgets the root, and removes its folder if nothing else is in it."""
        self.manifest.forget_root(root)
        if self.owner(root.path) == self.store_folder:
            with suppress(OSError):
                os.unlink(self._owner_file(root.path))
                keep_out_of_git(root.path, [], self.cache_folder)
                os.rmdir(root.path)

    def note_made(self, jobs: Iterable[tuple[RootFolder, str]]) -> None:
        """Before they are written: a folder that a killed process made must not pass for someone else's."""
        absent = [(r.id, name) for r, name in jobs if r.kind == "target" and not entries_of(r.folder(name))]
        if absent:
            with self.database.write(durable=False):
                self.database.run_many("INSERT OR IGNORE INTO made VALUES (?, ?)", absent)

    def taken_over(self, root: RootFolder) -> list[str]:
        """The skills whose folders were there before they were synced."""
        query = "SELECT name FROM folders WHERE root = ?1 EXCEPT SELECT name FROM made WHERE root = ?1"
        return [name for (name,) in self.database.rows(query, (root.id,))]

    def has_made(self, root: RootFolder, name: str) -> bool:
        """Whether a skill's folder was not there before Skilltrail wrote it."""
        return bool(self.database.value("SELECT 1 FROM made WHERE root = ? AND name = ?", (root.id, name)))

    def _is_marked(self, root: RootFolder) -> bool:
        if root.kind == "target":
            marker = self.marker(root.path, with_names=False)
            if not marker or marker.root_id != root.id or os.path.islink(self._owner_file(root.path)):
                return False
        return is_ignore_file_fresh(root.path, self.cache_folder)

    def _add_marks(self, root: RootFolder, names: list[str]) -> None:
        """Costs the same however many skills are listed already."""
        if root.kind == "target":
            append_lines(self._owner_file(root.path), names)
        append_lines(root.folder(IGNORE_FILE), [f"/{name}/" for name in names])

    def _write_marks(self, root: RootFolder) -> None:
        names = self.manifest.names(root)
        if root.kind == "target":
            replace_if_changed(self._owner_file(root.path), Owner(self.store_folder, root.id, names).encode())
            names.difference_update(self.taken_over(root))
        written = (f"{name}/" for name in sorted(names - self.tracked(root)))
        keep_out_of_git(root.path, [OWN_FILES, *written], self.cache_folder)

    def _owner_file(self, path: str) -> str:
        return untracked_name(os.path.join(path, OWNER_FILE), self.cache_folder)


def _is_in_place(root: RootFolder) -> bool:
    return os.path.exists(root.path) and os.path.realpath(root.path) == root.path


def _needs_marks(root: RootFolder) -> bool:
    """The home's own folders do only where someone keeps the home in git."""
    if root.kind == "source" or not os.path.isdir(root.path) or os.path.islink(root.path):
        return False
    return root.kind == "target" or root.scopes[0].startswith(PROJECT_PREFIX) or bool(work_tree_of(root.path))
