"""What this machine's folders really hold, and the id under which it says so."""

import os
from collections.abc import Iterator
from contextlib import suppress

from skilltrail.domain.clock import now
from skilltrail.domain.errors import SkillError
from skilltrail.domain.tree import digest_of, digest_of_files
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.folders.atomic import entries_of, write_once, write_whole
from skilltrail.projections.folders.lock import LOCK_FILE, sound_lock
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.plan import FolderPlan
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.holdings import HolderKind, Holding

_ID_FILE = "home-id"
# A file for each folder that kept skills when it was no longer synced: its path and its scopes.
_RELEASED = "released"


class FolderHoldings:
    """The folders that one home keeps for one store, and those that it has left skills in."""

    def __init__(self, plan: FolderPlan, store_folder: str) -> None:
        self._plan, self._store_folder = plan, store_folder

    def home_id(self) -> bytes:
        """A random id, since containers share paths, and the path, since a copied home shares the id."""
        path, chosen = os.path.join(self._store_folder, _ID_FILE), b""
        with suppress(OSError):
            if not os.path.exists(path):
                write_once(path, os.urandom(8).hex().encode())
            with open(path, "rb") as file:
                chosen = file.read()
        return chosen + os.fsencode(self._store_folder)

    def note_released(self, root: RootFolder) -> None:
        """A folder is no longer synced. The skills that stay there are still reported."""
        os.makedirs(folder := os.path.join(self._store_folder, _RELEASED), exist_ok=True)
        name = digest_of(os.fsencode(root.path))[:16]
        write_whole(os.path.join(folder, name), os.fsencode("\0".join((root.path, *root.scopes))))

    def released(self) -> Iterator[RootFolder]:
        """Those that are still there, as roots that select no skill."""
        folder = os.path.join(self._store_folder, _RELEASED)
        for name in sorted(entries_of(folder)):
            with suppress(OSError), open(os.path.join(folder, name), "rb") as file:
                path, *scopes = os.fsdecode(file.read()).split("\0")
                if os.path.isdir(path) and not self._plan.manifest.root_at(path):
                    yield RootFolder(0, path, "target", tuple(scopes), frozenset())

    def version(self) -> str:
        """Changes when the holdings would, and with the day. It reads no lock and no skill."""
        parts: list[object] = [now()[:10], self._plan.manifest.position(), self._plan.views.position()]
        for root in (*self._plan.manifest.roots(), *self.released()):
            parts += [*root[:4], root.channel, root.names and sorted(root.names)]
            for name in ("", LOCK_FILE, *sorted(self._tracked(root))):
                with suppress(OSError):
                    parts.append(os.stat(os.path.join(root.path, name)).st_mtime_ns)
        return digest_of(ascii(parts).encode())

    def __iter__(self) -> Iterator[Holding]:
        kept = [it for it in self._plan.manifest.roots() if it.kind != "source" and self._plan.keeps(it)]
        for root in (*kept, *self.released()):
            if root.kind == "target" and (lock := sound_lock(root.path)):
                for scope in sorted({pin.key.scope for pin in lock.pins.values()}):
                    pins = {it.key.name: it.revision for it in lock.pins.values() if it.key.scope == scope}
                    yield Holding("pinned", root.path, scope, lock.channel, 0, None, pins)
                continue
            position, unwritten = self._plan.views.position(), dict(self._unwritten(root))
            names = None if root.names is None else sorted(root.names)
            kind: HolderKind = "folder" if root.kind == "target" else "home"
            for scope in root.scopes:
                where = root.path, scope, root.channel
                if root in kept:
                    yield Holding(kind, *where, position, names, dict.fromkeys(unwritten, 0))
                if copies := {it.name: it.revision or 0 for it in unwritten.values() if it.scope == scope}:
                    yield Holding("copy", *where, 0, None, copies)

    def _unwritten(self, root: RootFolder) -> Iterator[tuple[str, HistoryEntry]]:
        """Each skill's folder that has another revision than it should, as when git tracks it."""
        plan, present = self._plan, entries_of(root.path)
        _, recorded = plan.compare(root)
        vouched = {name for name, *_ in recorded} - self._tracked(root)
        for name in sorted(present - vouched):
            entry, wanted = self._revision_in(root, name), plan.wanted(root, name)
            if entry and not (wanted and wanted.tree == entry.digest):
                yield name, entry

    def _revision_in(self, root: RootFolder, name: str) -> HistoryEntry | None:
        """The one with a folder's files or, if they were edited, the one that was written there."""
        if not (skills := self._plan.skills(root, name)):
            return None
        placed = self._plan.manifest.placed(root, name)
        trees = [placed.tree] if placed else []
        with suppress(SkillError, OSError):
            trees.insert(0, digest_of_files(scan_folder(root.folder(name)).read()))
        found = (self._plan.views.audit.revision_with(it.key, tree) for tree in trees for it in skills)
        return next(filter(None, found), None)

    def _tracked(self, root: RootFolder) -> set[str]:
        with suppress(OSError):
            if tracked := self._plan.targets.tracked(root):
                return entries_of(root.path) & tracked
        return set()
