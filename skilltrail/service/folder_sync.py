"""Keeping this machine's folders in step with the history: edits go in, then the approved files come back."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from skilltrail import domain
from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import ConflictError, SkillError, StoreError, UnreachableError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections import folders
from skilltrail.projections.folders import atomic, notices
from skilltrail.projections.folders.lock import sound_lock
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.plan import DiskEdit, FolderPlan, Slot
from skilltrail.projections.folders.staging import DisplacedFiles
from skilltrail.service.committer import Committer
from skilltrail.service.folder_backlog import FolderBacklog
from skilltrail.service.ports import PullResult, Workspace

if TYPE_CHECKING:
    from skilltrail.projections.folders.inspector import Comparison
    from skilltrail.projections.folders.projection import FolderProjection

_PAUSES_FOR_AN_EDITOR = (0.02, 0.05)


class FolderSync:
    """Commits the edits that the folder projection reports, and then has it restore the approved files.

    The edits are seen by `actor`. While `gated` they are proposals, and otherwise revisions.
    """

    def __init__(self, committer: Committer, workspace: Workspace, actor: Actor, *, gated: bool) -> None:
        self._committer = committer
        self._views = committer.store.views
        self._workspace = workspace
        self._actor = actor
        self._gated = gated
        self.plan = plan = FolderPlan(self._views, workspace)
        self.manifest, self.targets, self.keeps = plan.manifest, plan.targets, plan.keeps
        self.backlog = FolderBacklog(
            plan, self._write_folders, committer.log_folder_errors, enabled=committer.store.is_new
        )
        self._sweep_due = 0.0
        self._channel_folders: set[tuple[str, str]] = set()

    @cached_property
    def inspector(self) -> FolderProjection:
        """The projection, which is loaded when a folder first has to be read or written."""
        projection: FolderProjection = folders.projection.FolderProjection(self.plan)
        return projection

    def catch_up(self) -> list[Notice]:
        """Writes what has changed in the history, also what a crashed process left unwritten."""
        told: list[Notice] = []
        position = self.manifest.position()
        while changed := self._views.skills.changed_since(position):
            roots = self._roots_of({skill.scope for skill in changed})
            slots = _slots(roots, [skill.key for skill in changed])
            found = self._reconcile(slots, advance_to=changed[-1].position)
            for notice in found:
                if notice.kind in ("occupied", "failed"):
                    self._committer.warn(notice.message)
            told += found
            if (position := self.manifest.position()) < changed[-1].position:
                break
            if time.monotonic() > self._sweep_due:
                told += self._sweep([root for some in roots.values() for root in some])
        return told

    def check(self, roots: Sequence[RootFolder]) -> list[Notice]:
        """Compares every folder of these roots: saves edits, and writes what is missing or outdated."""
        roots = self.plan.kept(roots)
        for root in roots:
            self.note_lock(root)
        told = self._reconcile([slot for root in roots for slot in self.plan.possibly_changed(root)])
        told += [notice for root in roots for notice in self.targets.mark(root)]
        if not notices.any_failed(told):
            self.manifest.note_checked([root for root in roots if not self.backlog.holds(root)])
        return told + self._sweep(roots) + self.catch_up()

    def note_lock(self, root: RootFolder) -> None:
        """Pins a live folder to which a pull has brought a lock."""
        if (
            root.kind == "target"
            and not self.targets.settings(root).pinned
            and (lock := sound_lock(root.path))
        ):
            with suppress(OSError):  # Nothing is written there meanwhile, and the next check tries again.
                self.inspector.pin(root, keep=lock.pins)

    def check_skill(self, key: SkillKey) -> None:
        """Before a command: an edit on disk must be on record first. Raises if a source's cannot be."""
        slots = [
            (root, key.name)
            for root in self.manifest.roots_of(key.scope)
            if root.takes(*key) and self.keeps(root) and not self.targets.is_pinned(root)
            if self.inspector.needs_work(root, key.name)
        ]
        for notice in self._reconcile(slots):
            if notice.kind == "failed" and key.is_source:
                raise ConflictError(notice.message)

    def check_written(self, keys: Sequence[SkillKey]) -> None:
        """Looks at the folders that were just written, which spares the next reader from reading them."""
        with self._committer.log_folder_errors():
            self._reconcile(_slots(self._roots_of({key.scope for key in keys}), keys))

    def after_pull(self, pulled: PullResult) -> None:
        """What other machines wrote reaches this machine's folders and caches."""
        try:
            self.catch_up()
            if pulled.replaced:
                self.check(self.manifest.roots())
            if pulled.erased or pulled.replaced:
                self.scrub_erased()
        finally:
            self._committer.bus.flush()

    def resume(self) -> None:
        """Finishes what a process that was killed left undone."""
        self.catch_up()
        if unchecked := [root for root in self.manifest.unchecked() if not self.backlog.holds(root)]:
            self.check(unchecked)
            self.backlog.advance()
        if self._views.erasures.last_position() != self.manifest.scrubbed():
            self.scrub_erased()

    def register(self, scope: str, path: str) -> None:
        """Puts a scope's write path on record, in the place of one that has moved, and fills it."""
        if known := self.manifest.root_at(path):
            if known.scopes == (scope,):
                return
            self.manifest.forget_root(known)
        moved = (
            r for r in self.manifest.roots_of(scope) if r.kind == "library" and not os.path.exists(r.path)
        )
        if root := next(moved, None):
            self.manifest.move_root(root, path)
        self.check([self.manifest.save_root(path, "library", [scope])])

    def register_channel(self, channel: str, scope: str) -> None:
        """Fills the folder in which a channel's readers find a scope's files, unless it is there."""
        if (channel, scope) not in self._channel_folders:
            if not self.manifest.root_at(path := self.plan.channel_folder(channel, scope)):
                self.check([self.manifest.save_root(path, "channel", [scope], channel=channel)])
            self._channel_folders.add((channel, scope))

    def adopt(self, paths: Iterable[str]) -> list[Notice]:
        """Takes up the synced folders that were moved or copied to one of these paths."""
        libraries = self._workspace.layout().libraries
        places = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isdir(path))
        roots = [root for path in places if (root := self.targets.adopt(path, libraries))]
        return self.check(roots) if roots else []

    def propose_unknown(self, write_paths: Mapping[str, str]) -> list[Notice]:
        """After a check: proposes the skills that others put in these write paths. Their files stay."""
        told = []
        for scope, path in write_paths.items() if self._gated else ():
            for folder, edit in self.plan.unknown_skills(scope, path):
                with suppress(SkillError):  # It is not served, and `status` lists it as unreviewed.
                    told.append(notices.proposed(self._record(edit, "Found on disk."), folder))
        return told

    def propose(self, edit: DiskEdit, reason: str) -> Outcome:
        """Proposes an edit even while approval is off: checking out a branch must not land its text."""
        return self._record(edit, reason, gated=True)

    def withdraw(self, proposal_id: str, reason: str) -> None:
        """Takes back a proposal. One that another actor found, or that is decided meanwhile, stays."""
        self._committer.commit([domain.commands.Withdraw(id=proposal_id, reason=reason)], self._actor)

    def drain(self, root: RootFolder) -> list[Notice]:
        """Before a root is forgotten: no later sweep would find what lies in its own work folder."""
        if not self.plan.staging.has_work_folder(root):
            return []
        time.sleep(atomic.GRACE_SECONDS)
        return self._sweep([root])

    def drop_spare_copies(self) -> None:
        """After an erasure, the copies that were displaced cannot wait out their grace period."""
        with self._views.database.write(durable=False):
            roots = self.manifest.roots()
            self.plan.staging.drop_staged(roots)
            for aside in self.plan.staging.displaced(roots):
                if not self.inspector.unaccounted(aside):
                    atomic.remove_tree(aside.path)

    def scrub_erased(self) -> None:
        """Clears every other place on this machine that may hold erased content. `resume` finishes this."""
        from skilltrail.projections.caches import clear_cache  # It loads the search index's code.

        erasure = self._views.erasures.last_position()
        self.drop_spare_copies()
        clear_cache(self._workspace.cache_folder, self._views)
        self._committer.store.scrub()
        self.manifest.note_scrubbed(erasure)

    def _roots_of(self, scopes: Iterable[str]) -> dict[str, list[RootFolder]]:
        return {scope: self.plan.roots_of(scope) for scope in scopes}

    def _reconcile(self, slots: Sequence[Slot], advance_to: int | None = None) -> list[Notice]:
        return self._write_folders(self.backlog.hold_back(slots), advance_to)

    def _write_folders(self, slots: Sequence[Slot], advance_to: int | None = None) -> list[Notice]:
        if not slots and not advance_to:
            return []
        told, edited = self.inspector.reconcile(slots, advance_to)
        told += [notice for folder in edited if (notice := self._save_edit(*folder))]
        if edited and advance_to and not notices.any_failed(told):
            self.manifest.advance(advance_to)
        served = {root.path for root, _ in slots if root.is_served} if told else ()
        for notice in told:
            if notice.kind in ("occupied", "tracked", "failed") and os.path.dirname(notice.folder) in served:
                self._committer.warn(notice.message)
        return told

    def _save_edit(self, root: RootFolder, name: str, found: Comparison) -> Notice | None:
        """The edit is committed on its own, before its files are touched, unless the store is down."""
        folder = root.folder(name)
        try:
            # What cannot be saved may be a file that an editor is halfway through writing.
            for pause in (*_PAUSES_FOR_AN_EDITOR, None):
                try:
                    outcome = self._try_to_record(found)
                except UnreachableError:
                    if root.kind == "source":
                        raise
                    place = self.inspector.set_aside(root, name, found, defer=True)
                    return notices.deferred(name, folder, place) if place else None
                if isinstance(outcome, Outcome):
                    self.inspector.restore(root, name, found)
                    return notices.saved(outcome, folder)
                if root.kind == "source":
                    return notices.failed(name, folder, outcome)
                if pause:
                    time.sleep(pause)
                    if (found := self.inspector.restore(root, name)).verdict != "edited":
                        return None
            place = self.inspector.set_aside(root, name, found)
        except (OSError, StoreError) as error:
            return notices.failed(name, folder, error)
        return notices.set_aside(name, folder, place, str(outcome)) if place else None

    def _sweep(self, roots: Sequence[RootFolder]) -> list[Notice]:
        """Lets go of the files that were displaced, once what an editor still wrote to them is safe."""
        # Spread out, or all the followers of one history would stop to sweep at the same approval.
        self._sweep_due = time.monotonic() + atomic.GRACE_SECONDS * (1 + os.urandom(1)[0] / 128)
        due = [aside for aside in self.plan.staging.displaced(roots) if aside.is_past_grace]
        told = []
        for aside in due:
            with suppress(OSError, StoreError):  # Another process has dealt with it, or a later sweep will.
                if not aside.is_open_for_writing():
                    if paths := self.inspector.unaccounted(aside):
                        told.append(self._save_late_edit(aside, paths))
                    atomic.remove_tree(aside.path)
        if due:
            with self._views.database.write(durable=False):
                for root in roots:
                    self.plan.staging.tidy(root)
        return list(filter(None, told))

    def _save_late_edit(self, aside: DisplacedFiles, paths: list[str]) -> Notice | None:
        root = self.manifest.root(aside.root)
        folder = root.folder(aside.name) if root else aside.name
        try:
            return notices.saved(self._record(self.inspector.late_edit(aside, paths)), folder)
        except StoreError:
            raise
        except SkillError as error:
            with self._views.database.write(durable=False):
                return notices.set_aside(aside.name, folder, self.plan.staging.set_aside(aside), str(error))

    def _try_to_record(self, found: Comparison) -> Outcome | str:
        """The outcome, or why the edit cannot go into the history."""
        try:
            return self._record(found.edit) if found.edit else str(found.problem)
        except StoreError:
            raise
        except SkillError as error:
            return str(error)

    def _record(self, edit: DiskEdit, reason: str = "Edited on disk.", *, gated: bool = False) -> Outcome:
        command = domain.commands.RecordDiskEdit(
            **edit.key._asdict(),
            files=dict(edit.files),
            base=edit.base,
            mode="propose" if gated or self._gated or edit.is_blind else "direct",
            reason="Seen on disk." if edit.key.is_source else reason,
        )
        (result,) = self._committer.commit([command], self._actor).results
        if isinstance(result, SkillError):
            raise result
        return result


def _slots(roots: Mapping[str, Sequence[RootFolder]], keys: Iterable[SkillKey]) -> list[Slot]:
    """The folders of these skills. `roots` are by scope."""
    return [(root, key.name) for key in keys for root in roots[key.scope] if root.takes(*key)]
