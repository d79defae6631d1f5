"""Which folders are searched for source skills, and in what order."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from skilltrail.projections.folders.manifest import Manifest
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill
from skilltrail.projections.folders.walking import Skipped
from skilltrail.service.ports import Workspace

PathLike = str | os.PathLike[str]


class Found(NamedTuple):
    skill: SourceSkill
    writable: bool


def absolute(path: PathLike) -> str:
    return os.path.abspath(os.path.expanduser(path))


class Discovery:
    """Named folders come before approved skills, and default folders after them."""

    def __init__(self, workspace: Workspace, manifest: Manifest, *, enabled: bool = True) -> None:
        self._workspace = workspace
        self._manifest = manifest
        self._folders: dict[str, SourceFolder] = {}
        self._named: list[str] = []
        self._added: list[str] = []
        self._defaults: list[str] = []
        self.enabled = enabled
        self.use_defaults = True

    def include(self, folders: Iterable[PathLike]) -> None:
        if self.enabled:
            self._named = list(dict.fromkeys((*self._named, *map(absolute, folders))))

    def add(self, folder: PathLike) -> SourceSkill | None:
        """One skill, read now and left alone by later scans."""
        source = SourceFolder(absolute(folder), cache=None)
        if not self.enabled or not source.scan() or len(source.skills) != 1:
            return None
        self._folders[source.path] = source
        self._added = list(dict.fromkeys((source.path, *self._added)))
        return next(iter(source.skills.values()))

    def clear(self) -> None:
        self._named, self._added, self._defaults, self._folders = [], [], [], {}

    def named(self) -> list[SourceFolder]:
        return [self._folders[path] for path in (*self._added, *self._named) if path in self._folders]

    def defaults(self) -> list[SourceFolder]:
        """As of the last scan."""
        return [self._folders[path] for path in self._defaults]

    def scan(self) -> bool:
        """Looks at the disk again, and says whether anything differs."""
        defaults = [path for path in self._default_paths() if path not in self._named and os.path.isdir(path)]
        differs = defaults != self._defaults
        self._defaults = defaults
        changed = [self._scan(path) for path in (*self._named, *defaults)]
        return differs or any(changed)

    def find_named(self, name: str) -> Found | None:
        skill = next((folder.skills[name] for folder in self.named() if name in folder.skills), None)
        return skill and Found(skill, writable=True)

    def find_default(self, name: str) -> Found | None:
        """On the disk as it is now, so also in a folder that no scan has seen."""
        paths = self._default_paths()
        for default in self._workspace.layout().defaults:
            if default.path in paths and os.path.isdir(default.path):
                folder = SourceFolder(default.path, self._cache)
                folder.scan(self._generated(default.path))
                if skill := folder.skills.get(name):
                    return Found(skill, default.writable)
        return None

    def holder_of(self, name: str) -> str | None:
        """The source folder that has this name, judged without reading any."""
        for folder in (*self.named(), *self.defaults()):
            if name in folder.skills:
                return folder.skills[name].folder
        for path in self._default_paths():
            place = f"{path}{os.sep}{name}"
            if os.path.isfile(f"{place}{os.sep}SKILL.md") and name not in self._generated(path):
                return place
        return None

    def read_again(self, real_folder: str, name: str) -> None:
        """After a source skill was changed through the gate."""
        for folder in (*self.named(), *self.defaults()):
            skill = folder.skills.get(name)
            if skill and os.path.realpath(skill.folder) == real_folder:
                folder.read_again(skill.folder)
            elif not skill and real_folder.startswith(os.path.realpath(folder.path)):
                self._scan(folder.path)

    def skipped(self) -> list[Skipped]:
        return [skipped for folder in (*self.named(), *self.defaults()) for skipped in folder.skipped()]

    @property
    def _cache(self) -> str:
        return os.path.join(self._workspace.cache_folder, "sources")

    def _default_paths(self) -> list[str]:
        wanted = self.enabled and self.use_defaults
        return [default.path for default in self._workspace.layout().defaults] if wanted else []

    def _scan(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = SourceFolder(path, self._cache)
        return self._folders[path].scan(self._generated(path))

    def _generated(self, path: str) -> set[str]:
        """What Skilltrail wrote there is served from the history, not from the disk."""
        root = self._manifest.root_at(os.path.realpath(path))
        return self._manifest.names(root) if root and root.kind != "source" else set()
