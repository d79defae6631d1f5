"""Keeps the skill folders equal to the history, and never destroys bytes that the history lacks."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from operator import itemgetter
from typing import Protocol

from skilltrail.domain.errors import ConflictError, SkillError
from skilltrail.domain.names import is_name
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import changed_paths
from skilltrail.logs import log
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.folders.inspection import Comparison, DiskEdit, Inspector
from skilltrail.projections.folders.manifest import Manifest, Placement, RootFolder
from skilltrail.projections.folders.notices import Notice, failed, occupied, proposed, tracked
from skilltrail.projections.folders.private_files import IGNORE_FILE
from skilltrail.projections.folders.rescue import Rescue
from skilltrail.projections.folders.survey import NO_FINGERPRINT, is_unchanged
from skilltrail.projections.folders.swap import GRACE_SECONDS, entries_of, remove_if_hollow, remove_tree
from skilltrail.projections.folders.targets import Targets
from skilltrail.projections.folders.unknown_skills import unknown_skills
from skilltrail.projections.folders.workshop import StagingArea
from skilltrail.projections.views import Views

# Folders written under one hold of the store's lock, so that other writers get their turn.
_BATCH = 200


class Places(Protocol):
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


class FolderKeeper:
    def __init__(
        self, views: Views, trail: AuditTrail, places: Places, record: Callable[[DiskEdit], Outcome]
    ) -> None:
        self._views = views
        self._database = views.database
        self._places = places
        self._workshop = StagingArea(places.home, places.store_folder)
        self.manifest = Manifest(views.database, places.home)
        self.targets = Targets(views.database, self.manifest, places.store_folder, places.cache_folder)
        self.inspector = Inspector(views, trail, self.manifest, self.targets, self._workshop.is_displaced)
        self._rescue = Rescue(views, self.manifest, self._workshop, record, self._bring_up_to_date)
        self._record = record
        self._sweep_due = 0.0
        # By a root's path, what its last check found there that is not on record.
        self._unknown: dict[str, set[str]] = {}
        # The roots that have gained or lost a skill since their marker files were written.
        self._unmarked: dict[int, RootFolder] = {}

    def catch_up(self) -> list[Notice]:
        """Writes what has changed in the history, also what a crashed process left unwritten."""
        notices: list[Notice] = []
        while changed := self._views.skills.changed_since(self.manifest.position()):
            roots = {scope: self._roots_of(scope) for scope in {skill.scope for skill in changed}}
            jobs = [(root, s.name) for s in changed for root in roots[s.scope] if root.takes(*s.key)]
            found = self._reconcile(jobs, advance_to=changed[-1].position)
            for notice in found:
                if notice.kind in ("occupied", "failed"):
                    log.warning("%s", notice.message)
            notices += found
            if self.manifest.position() < changed[-1].position:
                break
            if time.monotonic() > self._sweep_due:
                notices += self.sweep([root for some in roots.values() for root in some])
        return notices

    def check(self, roots: Sequence[RootFolder]) -> list[Notice]:
        """Looks at every folder of these roots: saves edits, and writes what is missing or outdated."""
        roots = [self.targets.follow(root) for root in roots if self.keeps(root)]
        notices = self._reconcile((root, name) for root in roots for name in self._doubtful(root))
        notices += self._mark(roots, unless=self.targets.is_marked)
        if not _any_failed(notices):
            self.manifest.note_checked(roots)
        return notices + self.sweep(roots) + self.catch_up()

    def resume(self) -> None:
        """Finishes what a process that was killed left undone."""
        self.catch_up()
        if unchecked := self.manifest.unchecked():
            self.check(unchecked)

    def check_skill(self, key: SkillKey) -> None:
        """Before a command: an edit on disk must be on record first. Raises if a source's cannot be."""
        jobs = [
            (root, key.name)
            for root in self.manifest.roots_of(key.scope)
            if root.takes(*key) and self.keeps(root) and self._needs_work(root, key.name)
        ]
        for notice in self._reconcile(jobs):
            if notice.kind == "failed" and key.is_source:
                raise ConflictError(notice.message)

    def adopt(self, paths: Iterable[str], libraries: Mapping[str, str]) -> list[Notice]:
        """Takes up the synced folders that were moved or copied to one of these paths."""
        places = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isdir(path))
        roots = [root for path in places if (root := self.targets.adopt(path, libraries))]
        return self.check(roots) if roots else []

    def propose_unknown(self, write_paths: Mapping[str, str]) -> list[Notice]:
        """After a check: proposes the skills that others put in these write paths. Their files stay."""
        notices = []
        for scope, path in write_paths.items():
            names = self._unknown[path] if path in self._unknown else entries_of(path)
            for edit in unknown_skills(self._views, self.inspector.trail, scope, path, names):
                with suppress(SkillError):  # It is not served, and `status` lists it as unreviewed.
                    notices.append(proposed(self._record(edit), str(edit.found_at)))
        return notices

    def keeps(self, root: RootFolder) -> bool:
        """False for a root that has moved away, or that belongs to another store."""
        return self._places.owns(root) and (root.kind != "target" or self.targets.claim(root.path) is None)

    def sweep(self, roots: Sequence[RootFolder]) -> list[Notice]:
        """Lets go of the files that were moved aside, and saves any that an editor still wrote to."""
        # Spread out, or all the followers of one history would stop to sweep at the same approval.
        self._sweep_due = time.monotonic() + GRACE_SECONDS * (1 + os.urandom(1)[0] / 128)
        ripe = [aside for aside in self._workshop.displaced(roots) if aside.is_past_grace]
        notices = [notice for aside in ripe if (notice := self._rescue.settle(aside))]
        if ripe:
            with self._database.write(durable=False):
                for root in roots:
                    self._workshop.tidy(root)
        return notices

    def drain(self, root: RootFolder) -> list[Notice]:
        """Before a root is forgotten: no later sweep would find what lies in its own work folder."""
        if not self._workshop.has_work_folder(root):
            return []
        time.sleep(GRACE_SECONDS)
        return self.sweep([root])

    def drop_spare_copies(self) -> None:
        """After an erasure, the copies that were moved aside cannot wait out their grace period."""
        with self._database.write(durable=False):
            roots = self.manifest.roots()
            self._workshop.drop_staged(roots)
            for aside in self._workshop.displaced(roots):
                if not self._rescue.unaccounted(aside):
                    remove_tree(aside.path)

    def _roots_of(self, scope: str) -> list[RootFolder]:
        roots = self.manifest.roots_of(scope)
        if not any(root.kind == "library" for root in roots) and (path := self._places.library_folder(scope)):
            roots.append(self.manifest.save_root(path, "library", [scope]))
        return [self.targets.follow(root) for root in roots if self.keeps(root)]

    def _doubtful(self, root: RootFolder) -> list[str]:
        """The names whose folder is not known, from file times alone, to be right."""
        differing, watched = self.manifest.compare(root, self.inspector.left_out(root))
        committed: frozenset[str] = frozenset()
        with suppress(OSError):  # A look at any folder will name the cause.
            committed = self.targets.tracked(root)
        changed = [
            name
            for name, paths, stamp in watched
            if name in committed or not is_unchanged(root.folder(name), paths, stamp)
        ]
        others = set() if root.kind == "source" else entries_of(root.path)
        others.difference_update(differing, map(itemgetter(0), watched))
        self._unknown[root.path] = others
        copies = (name for name in others if is_name(name) and self.inspector.may_be_a_copy(root, name))
        return [*differing, *changed, *copies]

    def _mark(
        self, roots: Iterable[RootFolder], unless: Callable[[RootFolder], bool] = lambda _: False
    ) -> list[Notice]:
        notices = []
        for root in roots:
            try:
                if self.targets.needs_marks(root) and not unless(root):
                    with self._database.write(durable=False):
                        self.targets.mark(root)
            except OSError as error:
                notices.append(failed(IGNORE_FILE, root.folder(IGNORE_FILE), error))
        return notices

    def _needs_work(self, root: RootFolder, name: str) -> bool:
        wanted = self.inspector.wanted(root, name)
        try:
            return self.inspector.compare(root, name, wanted, self._views.contents()).verdict != "current"
        except OSError:
            return True

    def _reconcile(
        self, jobs: Iterable[tuple[RootFolder, str]], advance_to: int | None = None
    ) -> list[Notice]:
        notices: list[Notice] = []
        todo = list(jobs)
        self.targets.note_made(todo)
        remaining = iter(todo)
        for done in range(0, len(todo) or bool(advance_to), _BATCH):
            edited = []
            with self._database.write(durable=False):
                for root, name in islice(remaining, _BATCH):
                    try:
                        comparison = self._bring_up_to_date(root, name)
                    except OSError as error:
                        notices.append(failed(name, root.folder(name), error))
                        continue
                    if comparison.verdict == "edited":
                        edited.append((root, name, comparison))
                    elif comparison.verdict == "occupied":
                        notices.append(occupied(name, root.folder(name)))
                    elif comparison.verdict == "tracked":
                        notices.append(tracked(name, root.folder(name)))
                if done + _BATCH >= len(todo) and not edited:
                    return notices + self._finish(notices, advance_to)
            notices += [notice for job in edited if (notice := self._rescue.save_edit(*job))]
        return notices + self._finish(notices, advance_to)

    def _finish(self, notices: list[Notice], advance_to: int | None) -> list[Notice]:
        roots, self._unmarked = self._unmarked, {}
        failures = self._mark(roots.values())
        if advance_to and not _any_failed(notices):
            self.manifest.advance(advance_to)
        return failures

    def _bring_up_to_date(self, root: RootFolder, name: str, saved: Comparison | None = None) -> Comparison:
        """`saved` is an earlier look whose edit is on record by now."""
        with self._database.write(durable=False):
            # Another process may have narrowed or removed a target since it was read.
            if (current := self.manifest.root(root.id) if root.kind == "target" else root) is None:
                return Comparison("current")
            root, contents = current, self._views.contents()
            wanted = self.inspector.wanted(root, name)
            if saved and saved.placed and not _same_tree(saved.placed, self.manifest.placed(root, name)):
                saved = None  # Another process has written the folder since.
            comparison = saved or self.inspector.compare(root, name, wanted, contents)
            if comparison.verdict == "occupied" and comparison.placed:
                self.manifest.place(root, name, None)
                self._unmarked[root.id] = root
            if not saved and comparison.verdict != "outdated":
                return comparison
            tree, fingerprint = wanted.tree if wanted else None, comparison.fingerprint
            if changed_paths(comparison.seen, contents.tree(tree)):
                self._workshop.write(root, name, comparison, tree, contents)
                fingerprint = NO_FINGERPRINT
            elif not comparison.placed or comparison.placed.tree != tree:
                fingerprint = NO_FINGERPRINT  # It was made under another revision's ignore rules.
            if not wanted and (comparison.placed or comparison.seen):
                remove_if_hollow(root.folder(name))
            if not (wanted and comparison.seen and self.manifest.placed(root, name)) and (
                wanted or comparison.placed
            ):
                self._unmarked[root.id] = root
            self.manifest.place(root, name, wanted and Placement(wanted.scope, wanted.tree, fingerprint))
            return comparison


def _same_tree(one: Placement, other: Placement | None) -> bool:
    return other is not None and one.tree == other.tree


def _any_failed(notices: list[Notice]) -> bool:
    return any(notice.kind == "failed" for notice in notices)
