"""Which folders are searched for source skills, and in what order."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skilltrail.domain.actors import is_agent
from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT
from skilltrail.projections.folders.atomic import entries_of, is_or_holds
from skilltrail.projections.folders.lock import Pin, has_lock, read_lock, shared_folder, sound_lock
from skilltrail.projections.folders.pin_history import history_id
from skilltrail.projections.folders.pinned import holds_no_skill, unlisted
from skilltrail.projections.folders.plan import FolderPlan
from skilltrail.projections.folders.sources import Skipped, SourceFolder, SourceSkill
from skilltrail.service.ports import Workspace
from skilltrail.service.retired_copies import retired_copies

PathLike = str | os.PathLike[str]


class Found(NamedTuple):
    """A source skill, and whether it may be changed from here."""

    skill: SourceSkill
    writable: bool


class ScopeFolder(NamedTuple):
    """The approved skills of one scope, as generated in one folder."""

    scope: str
    folder: str
    # None: all of them.
    names: frozenset[str] | None = None
    # In a pinned folder: the revision of each of those skills, which is served in place of the latest.
    revisions: frozenset[tuple[str, int]] = frozenset()
    # The channel that the folder follows.
    channel: str | None = None


def absolute(path: PathLike) -> str:
    """The path in full, with `~` expanded."""
    return os.path.abspath(os.path.expanduser(path))


class Discovery:
    """The source skills that one program has found, and the folders that it searches.

    Added skills and named folders come before approved skills, and default folders after them.
    """

    def __init__(self, workspace: Workspace, plan: FolderPlan, *, enabled: bool, gated: bool = True) -> None:
        """While `gated`, which is while approval is on, a write path has no source skills."""
        self._workspace = workspace
        self._plan, self._manifest, self._targets = plan, plan.manifest, plan.targets
        self.gated = gated
        self._lock = threading.RLock()
        self._added: dict[str, SourceFolder] = {}
        self._named: dict[str, SourceFolder] = {}
        self._defaults: dict[str, SourceFolder] = {}
        self._scope_folders: dict[str, list[ScopeFolder]] = {}
        self.enabled = enabled
        self.use_defaults = True
        # False until an agent's program asks for source skills. The default folders still give bundles.
        self.is_asked = True
        # Rises whenever what was found differs, so that each of several catalogs can tell.
        self.generation = 0

    def another(self, *, enabled: bool) -> Discovery:
        """One on the same machine and store that has found nothing yet."""
        return Discovery(self._workspace, self._plan, enabled=enabled, gated=self.gated)

    def include(self, folders: Iterable[PathLike]) -> None:
        """They are read by the next scan. Of two folders, the one named first wins."""
        with self._lock:
            for path in map(absolute, folders if self.enabled else ()):
                if path not in self._named:
                    self._named = {**self._named, path: SourceFolder(path, self._cache)}

    def add(self, folder: PathLike) -> str | None:
        """Reads one skill now, and returns its name. Scans leave it alone unless they cover its folder."""
        if not self.enabled:
            return None
        with self._lock:
            source = SourceFolder(absolute(folder), cache=None)
            self._scan(source)
            generated = {
                name for scope_folder in self._scope_folders[source.path] for name in scope_folder.names or ()
            }
            if len(names := source.skills.keys() | generated) != 1:
                return None
            others = {path: added for path, added in self._added.items() if path != source.path}
            self._added = {source.path: source, **others}
            return names.pop()

    def clear(self) -> None:
        with self._lock:
            self._added, self._named, self._defaults, self._scope_folders = {}, {}, {}, {}
            self.generation += 1

    def named(self) -> list[SourceFolder]:
        return [*self._added.values(), *self._named.values()]

    def defaults(self) -> list[SourceFolder]:
        """As of the last scan."""
        return list(self._defaults.values())

    def scopes_in(self, folder: SourceFolder) -> list[ScopeFolder]:
        """What Skilltrail wrote in a folder is served from the history, not from the disk."""
        return self._scope_folders.get(folder.path, [])

    def withheld_copies(self) -> Iterator[Skipped]:
        """What is not served because the history, another store or a lock answers for its folder."""
        defaults = self.default_paths()
        for path in (it for it in (*self._named, *self._defaults) if it in defaults):
            for key, status in self._retired_in(os.path.realpath(path)):
                yield Skipped(os.path.join(path, key.name), f"it is a copy of {key}, which was {status}")
        for source in (*self.named(), *self.defaults()):
            for folder, only in self._pinned_at(os.path.realpath(source.path)).items():
                yield from self._unpinned(folder, only)
        for path in self._named:
            marker = self._targets.marker(os.path.realpath(path))
            if marker and marker.names and marker.store_folder != self._workspace.store_folder:
                yield Skipped(
                    path, f"the store in {marker.store_folder} generated skills there; open that one"
                )

    def default_paths(self) -> list[str]:
        return [default.path for default in self._workspace.layout().defaults] if self.enabled else []

    def bundle_folders(self) -> list[str]:
        """Where bundles are looked for, the winner of a clash first."""
        return [*self._named, *(self._searched() if self.is_asked else ())]

    def places_of_copies(self) -> list[str]:
        """Where a synced folder that was moved or copied would matter to someone who works here."""
        defaults = [default.path for default in self._workspace.layout().defaults]
        projects = dict.fromkeys(os.path.dirname(os.path.dirname(path)) for path in defaults)
        named = (path for folder in self.named() for path in (folder.path, os.path.dirname(folder.path)))
        return [*defaults, *named, *self._targets.places_near(projects)]

    def scan(self) -> None:
        """Looks at the disk again."""
        with self._lock:
            searched = self._searched() if self.is_asked else []
            paths = [path for path in searched if path not in self._named and os.path.isdir(path)]
            if paths != list(self._defaults):
                self._defaults = {p: self._defaults.get(p) or SourceFolder(p, self._cache) for p in paths}
                self.generation += 1
            folders = [*self._named.values(), *self._defaults.values()]
            covered = [
                it for it in self._added.values() if any(is_or_holds(f.path, it.path) for f in folders)
            ]
            for folder in (*covered, *folders):
                self._scan(folder)

    def find_named(self, name: str) -> Found | None:
        skill = next((folder.skills[name] for folder in self.named() if name in folder.skills), None)
        return skill and Found(skill, writable=True)

    def find_default(self, name: str) -> Found | None:
        """On the disk as it is now, so also in a folder that no scan has seen."""
        searched = self._searched() if self.is_asked else []
        for path, writable in self._workspace.layout().defaults:
            # Nothing in a read-only folder is changed, so what is not served there can be named too.
            if path in searched and (skill := self.look_in(path, everything=not writable).get(name)):
                return Found(skill, writable)
        return None

    def look_in(self, path: str, *, everything: bool = False) -> dict[str, SourceSkill]:
        """The source skills in a folder now, without making it one of those searched."""
        if not self.enabled or not os.path.isdir(path):
            return {}
        marker = None if everything else self._targets.marker(os.path.realpath(path))
        if marker and all(it.startswith(".") for it in entries_of(path).difference(marker.names)):
            return {}  # All of it is generated, as in most synced folders.
        folder = SourceFolder(path, self._cache)
        folder.scan(() if everything else self._generated(path)[1])
        return folder.skills

    def holder_of(self, name: str) -> str | None:
        """The source folder that has this name, whether or not a scan has seen it."""
        scanned = [*self.named(), *self.defaults()]
        # These may hold thousands of skills, so only the likeliest place in each is looked at afresh.
        crowded = {*(folder.path for folder in scanned), *self._workspace.layout().libraries.values()}
        for folder in scanned:
            if (skill := folder.skills.get(name)) and os.path.isdir(skill.folder):
                return skill.folder
        for path in (*self._named, *self._searched()):
            place = f"{path}{os.sep}{name}"
            if os.path.isfile(f"{place}{os.sep}{DOCUMENT}") and self._generated(path)[1].isdisjoint(
                (path, place)
            ):
                return place
            if path not in crowded and (skill := self.look_in(path).get(name)):
                return skill.folder
        return None

    def read_again(self, real_folder: str, name: str) -> None:
        """After a source skill was changed through the gate."""
        with self._lock:
            folders = (*self.named(), *self.defaults())
            held = [(it, it.skills[name].folder) for it in folders if name in it.skills]
            held = [(folder, path) for folder, path in held if os.path.realpath(path) == real_folder]
            for folder, path in held:
                folder.read_again(path)
            for folder in () if held else folders:  # It was restored, perhaps behind a link.
                self._scan(folder)
            self.generation += 1

    @property
    def _cache(self) -> str:
        return os.path.join(self._workspace.cache_folder, "sources")

    def _searched(self) -> list[str]:
        return self.default_paths() if self.use_defaults else []

    def _scan(self, folder: SourceFolder) -> None:
        scope_folders, generated = self._generated(folder.path)
        if folder.scan(generated) or scope_folders != self._scope_folders.get(folder.path):
            self._scope_folders[folder.path] = scope_folders
            self.generation += 1

    def _generated(self, path: str) -> tuple[list[ScopeFolder], set[str]]:
        """The scopes in or at a folder, and what a walk from there must pass over, as it would spell it."""
        real = os.path.realpath(path)
        parent, name = os.path.split(real)
        scope_folders, folders = [], set()
        is_closed = self.gated and any(map(self._workspace.is_write_path, (path, real)))
        for root in self._manifest.roots():
            if root.kind == "source":
                continue
            if is_or_holds(real, root.path) and self._targets.is_pinned(root):
                continue
            if is_or_holds(real, root.path):
                place = os.path.normpath(os.path.join(path, os.path.relpath(root.path, real))) + os.sep
                scope_folders += [
                    ScopeFolder(scope, root.path, root.names, channel=root.channel) for scope in root.scopes
                ]
                folders.update([] if is_closed else [place + placed for placed in self._manifest.names(root)])
            elif root.path == parent and (held := self._manifest.placed(root, name)):
                scope_folders.append(
                    ScopeFolder(held.scope, root.path, frozenset([name]), channel=root.channel)
                )
                folders.add(path)
        for folder, only in self._pinned_at(real).items():
            pins = [pin for pin in self._pins_in(folder) if only in (None, pin.key.name)]
            channel = lock.channel if (lock := sound_lock(folder)) else None
            for scope in sorted({pin.key.scope for pin in pins}):
                revisions = {pin.key.name: pin.revision for pin in pins if pin.key.scope == scope}
                scope_folders.append(
                    ScopeFolder(scope, folder, frozenset(revisions), frozenset(revisions.items()), channel)
                )
            folders.add(path if only else os.path.normpath(os.path.join(path, os.path.relpath(folder, real))))
        return scope_folders, {path} if is_closed else folders | self._not_sources(path, real)

    def _pinned_at(self, real: str) -> dict[str, str | None]:
        """The pinned folders in or at a folder, and the one around it with the folder's name there.

        Nothing in them is served from the disk. The copies under another history's lock are sources.
        """
        parent, name = os.path.split(real)
        roots = (it.path for it in self._manifest.roots() if it.kind == "target")
        places: dict[str, str | None] = {real: None, parent: name}
        places |= dict.fromkeys(it for it in roots if is_or_holds(real, it))
        return {
            folder: only
            for folder, only in places.items()
            if has_lock(folder)
            if not (lock := sound_lock(folder)) or lock.history == history_id(self._plan.views)
        }

    def _unpinned(self, folder: str, only: str | None) -> list[Skipped]:
        """The skills in a pinned folder that its lock does not name. For a damaged lock, the folder."""
        try:
            names = unlisted(folder, lock) if (lock := read_lock(folder)) else []
            return [
                Skipped(os.path.join(folder, name), "it is not in the lock; `skilltrail sync` proposes it")
                for name in names
                if only in (None, name) and not holds_no_skill(folder, name)
            ]
        except (SkillError, OSError) as error:
            return [Skipped(folder, str(error).rstrip("."))]

    def _pins_in(self, folder: str) -> list[Pin]:
        """Those of a sound lock, also behind its links."""
        if not (lock := sound_lock(folder)):
            return []
        shared = sound_lock(shared_folder(folder)) if lock.links else None
        linked = (pin for name, pin in (shared.pins if shared else {}).items() if name in lock.links)
        # No lock that Skilltrail wrote names an agent's own skill.
        return [pin for pin in (*lock.pins.values(), *linked) if not is_agent(pin.key.scope)]

    def _not_sources(self, path: str, real: str) -> set[str]:
        """Write paths just below a folder, and generated copies that this store does not keep there."""
        marker_of, (parent, name) = self._targets.marker, os.path.split(real)
        if (marker := marker_of(parent)) and name in marker.names:
            return {path}
        names = set(marker.names if (marker := marker_of(real)) else ())
        if self.gated and self._workspace.is_write_path(os.path.join(real, "skills")):
            names.update(
                it for it in entries_of(real) if self._workspace.is_write_path(os.path.join(real, it))
            )
        if marker or path in self.default_paths():
            names.update(key.name for key, _ in self._retired_in(real))
        return {f"{path}{os.sep}{name}" for name in names}

    def _retired_in(self, folder: str) -> Iterator[tuple[SkillKey, str]]:
        return retired_copies(self._plan.views, self._workspace.layout(), folder)
