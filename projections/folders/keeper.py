"""Keeps the skill folders equal to the history, and never destroys bytes that the history lacks."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple, Protocol

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, SkillError, StoreError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import changed_paths, digest_of
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.folders.inspection import DiskEdit, Inspector, Look
from skilltrail.projections.folders.manifest import Manifest, Placed, Root
from skilltrail.projections.folders.survey import UNWATCHED, survey
from skilltrail.projections.folders.swap import GRACE_SECONDS, Aside, remove_tree
from skilltrail.projections.folders.workshop import Workshop
from skilltrail.projections.views import Views

log = logging.getLogger("skilltrail")

# Folders written under one hold of the store's lock, so that other writers get their turn.
_BATCH = 200
_PAUSES_FOR_AN_EDITOR = (0.02, 0.05)


class Notice(NamedTuple):
    kind: Literal["edited", "set_aside", "occupied", "failed"]
    name: str
    folder: str
    message: str


class Places(Protocol):
    home: str
    store_folder: str

    def library_folder(self, scope: str) -> str | None:
        """The write path of a scope whose place does not depend on the working folder."""

    def owns(self, root: Root) -> bool:
        """False for a root that has moved away, or that belongs to another store."""


class FolderKeeper:
    def __init__(
        self, views: Views, trail: AuditTrail, places: Places, record: Callable[[DiskEdit], Outcome]
    ) -> None:
        self._views = views
        self._database = views.database
        self._places = places
        self._record = record
        self._workshop = Workshop(places.home, places.store_folder)
        self.manifest = Manifest(views.database, places.home)
        self.inspector = Inspector(views, trail, self.manifest, self._workshop.is_aside)
        self._swept_at = -GRACE_SECONDS

    def catch_up(self) -> list[Notice]:
        """Writes what has changed in the history, also what a crashed process left unwritten."""
        notices: list[Notice] = []
        while changed := self._views.changed_since(self.manifest.position()):
            roots = {scope: self._roots_of(scope) for scope in {skill.scope for skill in changed}}
            jobs = [(root, s.name) for s in changed for root in roots[s.scope] if root.takes(*s.key)]
            found = self._reconcile(jobs, advance_to=changed[-1].position)
            for notice in found:
                if notice.kind in ("occupied", "failed"):
                    log.warning("%s", notice.message)
            notices += found
            if self.manifest.position() < changed[-1].position:
                break
            if time.monotonic() - self._swept_at > GRACE_SECONDS:
                notices += self.sweep([root for some in roots.values() for root in some])
        return notices

    def check(self, roots: Sequence[Root]) -> list[Notice]:
        """Looks at every folder of these roots: saves edits, and writes what is missing or outdated."""
        roots = [root for root in roots if self._places.owns(root)]
        notices = self._reconcile((root, name) for root in roots for name in self._doubtful(root))
        return notices + self.sweep(roots) + self.catch_up()

    def check_skill(self, key: SkillKey) -> None:
        """Before a command: an edit on disk must be on record first. Raises if a source's cannot be."""
        jobs = [
            (root, key.name)
            for root in self.manifest.roots_of(key.scope)
            if root.takes(*key) and self._places.owns(root) and self._needs_work(root, key.name)
        ]
        for notice in self._reconcile(jobs):
            if notice.kind == "failed" and key.is_source:
                raise ConflictError(notice.message)

    def sweep(self, roots: Sequence[Root]) -> list[Notice]:
        """Lets go of the files that were moved aside, and saves any that an editor still wrote to."""
        self._swept_at = time.monotonic()
        ripe = [aside for aside in self._workshop.asides(roots) if aside.is_ripe]
        notices = [notice for aside in ripe if (notice := self._settle(aside))]
        if ripe:
            with self._database.write(durable=False):
                for root in roots:
                    self._workshop.tidy(root)
        return notices

    def drop_spare_copies(self) -> None:
        """After an erasure, the copies that were moved aside cannot wait out their grace period."""
        for aside in self._workshop.asides(self.manifest.roots()):
            if not self._unaccounted(aside):
                remove_tree(aside.path)

    def _roots_of(self, scope: str) -> list[Root]:
        roots = self.manifest.roots_of(scope)
        if not any(root.kind == "library" for root in roots) and (path := self._places.library_folder(scope)):
            roots.append(self.manifest.save_root(path, "library", [scope]))
        return [root for root in roots if self._places.owns(root)]

    def _doubtful(self, root: Root) -> list[str]:
        """The names whose folder is not known, from file times alone, to be right."""
        trees, stamps = self.manifest.compare(root)
        return [*trees, *(name for name, watch in stamps if not watch.holds(root.folder(name)))]

    def _needs_work(self, root: Root, name: str) -> bool:
        try:
            return self._look(root, name).verdict != "current"
        except OSError:
            return True

    def _look(self, root: Root, name: str) -> Look:
        return self.inspector.look(root, name, self.inspector.wanted(root, name), Contents(self._views.blob))

    def _reconcile(self, jobs: Iterable[tuple[Root, str]], advance_to: int | None = None) -> list[Notice]:
        notices: list[Notice] = []
        todo = list(jobs)
        remaining = iter(todo)
        for done in range(0, len(todo) or bool(advance_to), _BATCH):
            edited = []
            with self._database.write(durable=False):
                for root, name in islice(remaining, _BATCH):
                    try:
                        look = self._bring_up_to_date(root, name)
                    except OSError as error:
                        notices.append(_failure(root, name, error))
                        continue
                    if look.verdict == "edited":
                        edited.append((root, name, look))
                    elif look.verdict == "occupied":
                        notices.append(_occupied(root, name))
                if advance_to and done + _BATCH >= len(todo) and not edited and not _any_failed(notices):
                    self.manifest.advance(advance_to)
                    return notices
            # An edit is committed on its own, before its files are touched.
            notices += [notice for job in edited if (notice := self._save_edit(*job))]
        if advance_to and not _any_failed(notices):
            self.manifest.advance(advance_to)
        return notices

    def _bring_up_to_date(self, root: Root, name: str, saved: Look | None = None) -> Look:
        """Under the store's lock. `saved` is an earlier look whose edit is on record by now."""
        contents = Contents(self._views.blob)
        wanted = self.inspector.wanted(root, name)
        look = saved or self.inspector.look(root, name, wanted, contents)
        if saved or look.verdict == "outdated":
            tree = wanted.tree if wanted else None
            watch = look.watch
            if changed_paths(look.seen, contents.tree(tree)):
                self._workshop.write(root, name, look, tree, contents)
                watch = UNWATCHED
            self.manifest.place(root, name, wanted and Placed(wanted.scope, wanted.tree, watch))
        return look

    def _save_edit(self, root: Root, name: str, look: Look) -> Notice | None:
        try:
            # What cannot be saved may be a file that an editor is halfway through writing.
            for pause in (*_PAUSES_FOR_AN_EDITOR, None):
                outcome = self._try_to_record(look)
                if isinstance(outcome, Outcome):
                    with self._database.write(durable=False):
                        self._bring_up_to_date(root, name, saved=look)
                    return _saved(outcome, root.folder(name))
                if root.kind == "source":
                    return _failure(root, name, outcome)
                if pause:
                    time.sleep(pause)
                    with self._database.write(durable=False):
                        look = self._bring_up_to_date(root, name)
                    if look.verdict != "edited":
                        return None
            with self._database.write(durable=False):
                place = self._workshop.set_aside(root.folder(name), name)
                self._bring_up_to_date(root, name)
        except (OSError, StoreError) as error:
            return _failure(root, name, error)
        return _set_aside(name, root.folder(name), place, str(outcome))

    def _try_to_record(self, look: Look) -> Outcome | str:
        """The outcome, or why the edit cannot go into the history."""
        try:
            return self._record(look.edit) if look.edit else str(look.problem)
        except StoreError:
            raise
        except SkillError as error:
            return str(error)

    def _unaccounted(self, aside: Aside) -> list[str]:
        found = survey(aside.path)
        try:
            return [
                p for p, file in found.read().items() if not self._views.accounts_for(digest_of(file.content))
            ]
        except SkillError:
            return list(found.files)

    def _settle(self, aside: Aside) -> Notice | None:
        notice = None
        try:
            if paths := self._unaccounted(aside):
                notice = self._save_late_edit(aside, paths)
        except (FileNotFoundError, StoreError):
            return None  # Another process has settled it, or a later sweep will.
        remove_tree(aside.path)
        return notice

    def _save_late_edit(self, aside: Aside, paths: list[str]) -> Notice | None:
        root = next((root for root in self.manifest.roots() if root.id == aside.root), None)
        placed = root and self.manifest.placed(root, aside.name)
        folder = root.folder(aside.name) if root else aside.name
        problem = "its skill is gone from there"
        if placed:
            try:
                found = survey(aside.path)
                files = Contents(self._views.blob).files(aside.tree) | {p: found.read_file(p) for p in paths}
                edit = DiskEdit(SkillKey(placed.scope, aside.name), files, aside.tree, late=True)
                return _saved(self._record(edit), folder)
            except StoreError:
                raise
            except SkillError as error:
                problem = str(error)
        return _set_aside(aside.name, folder, self._workshop.set_aside(aside.path, aside.name), problem)


def _any_failed(notices: list[Notice]) -> bool:
    return any(notice.kind == "failed" for notice in notices)


def _saved(outcome: Outcome, folder: str) -> Notice | None:
    if outcome.status != "pending":
        return None
    message = (
        f"{folder} was edited on disk. The edit is saved as {outcome.id} and the approved files are back; "
        f"to keep it, run `skilltrail approve {outcome.id}`."
    )
    log.warning("%s", message)
    return Notice("edited", outcome.name, folder, message)


def _set_aside(name: str, folder: str, place: str, problem: str) -> Notice:
    message = (
        f"{folder} was edited on disk, and the edit is now in {place}, as it cannot be a proposal: {problem}"
    )
    log.warning("%s", message)
    return Notice("set_aside", name, folder, message)


def _occupied(root: Root, name: str) -> Notice:
    folder = root.folder(name)
    message = (
        f"{folder} is someone else's folder, so '{name}' was not written there; move it away or import it."
    )
    return Notice("occupied", name, folder, message)


def _failure(root: Root, name: str, cause: Exception | str) -> Notice:
    folder = root.folder(name)
    why = cause.strerror if isinstance(cause, OSError) else cause
    return Notice("failed", name, folder, f"{folder} cannot be kept in step with the history: {why}")
