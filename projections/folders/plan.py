"""What each folder should hold, and which folders may not. It goes by records and file times."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import ExitStack, suppress
from operator import itemgetter
from typing import NamedTuple, Protocol

from skilltrail.domain.actors import is_agent
from skilltrail.domain.channels import check_channel
from skilltrail.domain.errors import DamagedError, NotFoundError, SkillError
from skilltrail.domain.names import is_name
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.traits import decode_traits
from skilltrail.domain.tree import Files, digest_of, digest_of_files
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.atomic import entries_of, is_reserved
from skilltrail.projections.folders.manifest import Manifest, RootFolder
from skilltrail.projections.folders.scan import is_unchanged, scan_folder
from skilltrail.projections.folders.sources import read_source, skill_folders
from skilltrail.projections.folders.staging import StagingArea
from skilltrail.projections.folders.targets import Targets
from skilltrail.projections.served import ServedSkills
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views

# A skill's folder: its root, and its name.
Slot = tuple[RootFolder, str]

_NEIGHBOUR = re.compile(rb"\.\./(?:\.\./)*([\w\x80-\xff-]+)")


class Places(Protocol):
    """Where a store keeps things on this machine."""

    home: str
    store_folder: str
    # Disposable: deleting it costs only time.
    cache_folder: str

    def library_folder(self, scope: str) -> str | None:
        """The write path of a scope whose place does not depend on the working folder."""

    def owns(self, root: RootFolder) -> bool:
        """False for a root that has moved away, or that belongs to another store."""

    def is_write_path(self, path: str) -> bool:
        """Whether a real path is, or lies in, a folder where a store keeps the skills of a scope."""

    def agent_folders(self) -> dict[str, str]:
        """The agents' write paths that exist, by scope."""


class DiskEdit(NamedTuple):
    """A skill's files as they were found on disk, and the tree that was last known to be there."""

    key: SkillKey
    files: Files
    base: str | None = None
    # The base was never in that folder, so the edit's author cannot have seen it. It waits for review.
    is_blind: bool = False


class FolderPlan:
    """The roots that this store keeps, and the skill that belongs under each name in them."""

    def __init__(self, views: Views, places: Places) -> None:
        self.views = views
        self._places = places
        self.manifest = Manifest(views.database, places.home)
        self.targets = Targets(views.database, self.manifest, places.store_folder, places.cache_folder)
        self.staging = StagingArea(places.home, places.store_folder)
        # By a root's path, what its last check found there that is not on record.
        self._unknown: dict[str, set[str]] = {}

    def keeps(self, root: RootFolder) -> bool:
        """False for a root that has moved away, or that belongs to another store."""
        if root.kind == "channel":
            return True
        return self._places.owns(root) and (root.kind != "target" or self.targets.claim(root.path) is None)

    def channel_folder(self, channel: str, scope: str) -> str:
        """Where the readers of a channel find a scope's files, since its write path has the latest."""
        check_channel(channel)
        name = scope if scope == USER else f"{scope.partition(':')[0]}-{digest_of(scope.encode())[:16]}"
        return os.path.join(self._places.store_folder, "channels", channel, name)

    def kept(self, roots: Iterable[RootFolder]) -> list[RootFolder]:
        """Those of the roots that this store keeps, each with the skills that it selects now."""
        roots = map(self._in_place, roots)
        return [self.targets.follow(root, self.new_names) for root in roots if self.keeps(root)]

    def new_names(self, root: RootFolder) -> dict[str, str]:
        """Each name that a root selects and whose skill was renamed, with that skill's name now."""
        departures = self.views.audit.departures().items()
        return {old.name: new.name for old, new in departures if root.takes(*old) and old.name != new.name}

    def roots_of(self, scope: str) -> list[RootFolder]:
        """The live roots that a scope's skills go to. An agent's write path is made when first needed."""
        roots = self.manifest.roots_of(scope)
        is_missing = is_agent(scope) and not any(root.kind == "library" for root in roots)
        if is_missing and (path := self._places.library_folder(scope)):
            roots.append(self.manifest.save_root(path, "library", [scope]))
        return self.kept(root for root in roots if not self.targets.is_pinned(root))

    def skills(self, root: RootFolder, name: str) -> list[SkillView]:
        """The skills of this name in a root's scopes, whatever their status."""
        return list(filter(None, (self.views.skills.get(SkillKey(scope, name)) for scope in root.scopes)))

    def winner(self, root: RootFolder, name: str) -> SkillView | None:
        """The one of those that the root's readers get, if it is selected."""
        if root.names is not None and name not in root.names:
            return None
        if root.kind == "source":  # It is its owner's, so a suspension takes nothing from it.
            return next((it for it in self.skills(root, name) if it.status == "active"), None)
        return self.served(root).named(name, root.scopes)

    def served(self, root: RootFolder) -> ServedSkills:
        """The skills as a root's channel serves them."""
        return ServedSkills(self.views.skills, root.channel)

    def wanted(self, root: RootFolder, name: str) -> SkillView | None:
        """The skill that a root should hold under this name."""
        skill = self.winner(root, name)
        return None if skill and self._ignored_by(root, skill) else skill

    def linked_names(self, root: RootFolder, name: str) -> set[str]:
        """The names that a skill's files use in relative paths, such as `../other/SKILL.md`."""
        skill, contents = self.wanted(root, name), self.views.contents()
        with suppress(NotFoundError, DamagedError):  # Reading the skill will say so.
            files = contents.files(skill.tree).values() if skill else ()
            return {it.decode(errors="replace") for file in files for it in _NEIGHBOUR.findall(file.content)}
        return set()

    def left_out(self, root: RootFolder) -> dict[str, list[str]]:
        """The people-only skills that a root must not hold, each with the harnesses at fault."""
        scopes = root.scopes if self.targets.readers(root) else ()
        names = {name for scope in scopes for name in self.views.skills.for_people_only(scope, root.channel)}
        skills = filter(None, (self.winner(root, name) for name in sorted(names)))
        return {skill.name: harnesses for skill in skills if (harnesses := self._ignored_by(root, skill))}

    def compare(self, root: RootFolder) -> tuple[list[str], list[tuple[str, str, int | None]]]:
        """The names whose recorded tree is not the one wanted, and each other with its fingerprint."""
        left_out = self.left_out(root)
        with self.views.database.read():
            if root.kind == "source":
                skills = filter(None, (self.winner(root, name) for name in root.names or ()))
                return self.manifest.compare(root, {skill.name: skill.tree for skill in skills})
            wanted = self.served(root).trees(root.scopes)
            if root.names is not None:
                wanted = {name: tree for name, tree in wanted.items() if name in root.names}
            for name in left_out:
                wanted.pop(name, None)
            return self.manifest.compare(root, wanted)

    def may_be_a_copy(self, root: RootFolder, name: str) -> bool:
        """Whether a folder that is not on record may be ours all the same: copied, or back from a stash."""
        if root.kind == "target" and not self.targets.has_made(root, name):
            return False
        return bool(self.skills(root, name)) and os.path.isdir(root.folder(name))

    def possibly_changed(self, root: RootFolder) -> list[Slot]:
        """The folders that are not known, from file times alone, to be right. A pinned root has none."""
        if self.targets.is_pinned(root):
            return []
        differing, fingerprints = self.compare(root)
        committed: frozenset[str] = frozenset()
        with suppress(OSError):  # Comparing any folder will name the cause.
            committed = self.targets.tracked(root)
        changed = _changed(root, fingerprints, committed)
        others = set() if root.kind == "source" else entries_of(root.path)
        others.difference_update(differing, map(itemgetter(0), fingerprints))
        self._unknown[root.path] = others
        copies = (name for name in others if is_name(name) and self.may_be_a_copy(root, name))
        return [(root, name) for name in (*differing, *changed, *copies)]

    def unknown_skills(self, scope: str, write_path: str) -> Iterator[tuple[str, DiskEdit]]:
        """After a check: each skill that others put in a write path, unless it was proposed as it is."""
        names = self._unknown[write_path] if write_path in self._unknown else entries_of(write_path)
        for name in sorted(name for name in names if not name.startswith(".")):
            for folder in skill_folders(os.path.join(write_path, name), []):
                key = SkillKey(scope, read_source(folder).name)
                if not key.name or ((skill := self.views.skills.get(key)) and skill.status == "active"):
                    continue
                with suppress(SkillError, OSError):
                    files = scan_folder(folder).read()
                    history = self.views.audit.stream(Selection(name=key.name, scope=scope))
                    if digest_of_files(files) not in {entry.digest for entry in history}:
                        yield folder, DiskEdit(key, files)

    def _in_place(self, root: RootFolder) -> RootFolder:
        """The root, moved if it is an agent's write path under a name that this system cannot have."""
        is_unwritable = root.kind == "library" and is_reserved(root.path)
        if is_unwritable and (path := self._places.library_folder(root.scopes[0])):
            self.manifest.move_root(root, path)
            return root._replace(path=path)
        return root

    def _ignored_by(self, root: RootFolder, skill: SkillView) -> list[str]:
        traits = decode_traits(skill.traits)
        return traits.ignored_by(self.targets.readers(root)) if traits.hidden else []


def _changed(
    root: RootFolder, fingerprints: list[tuple[str, str, int | None]], committed: Set[str]
) -> list[str]:
    """The root is opened once where the system can, which spares resolving its path for every file."""
    with ExitStack() as stack:
        parent = None
        if root.kind != "source" and os.stat in os.supports_dir_fd:
            with suppress(OSError):
                parent = os.open(root.path, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, parent)
        return [
            name
            for name, paths, stamp in fingerprints
            if name in committed
            or not is_unchanged(root.folder(name) if parent is None else name, paths, stamp, parent)
        ]
