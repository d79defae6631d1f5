"""The reading half of the service: the views, and keeping this machine's folders in step with them."""

from __future__ import annotations

import copy
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from skilltrail.deferred import commands
from skilltrail.domain.actors import AGENT_PREFIX, DISK, Actor
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, NotFoundError, SkillError, StoreError
from skilltrail.domain.names import check_is_text, stored_name
from skilltrail.domain.results import Outcome
from skilltrail.domain.roles import Bearer
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files
from skilltrail.logs import log
from skilltrail.projections.audit import AuditTrail, Selection
from skilltrail.projections.database import hurrying
from skilltrail.projections.folders.inspection import DiskEdit
from skilltrail.projections.folders.keeper import FolderKeeper
from skilltrail.projections.folders.manifest import Root
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.queue import find_proposal
from skilltrail.projections.views import SkillView, Views
from skilltrail.service.bus import Bus
from skilltrail.service.disclosure import check_may_see, may_see_proposal, trail_for
from skilltrail.service.discovery import Discovery
from skilltrail.service.ports import Arrivals, Layout, Receipt, Request, Store, Workspace
from skilltrail.service.previews import PendingProposal, Preview, assess, preview

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

_WARN_AGAIN_SECONDS = 60


class Library:
    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        actor: Actor,
        *,
        write_approval: bool,
        approved_only: bool,
        as_found: bool = False,
    ) -> None:
        """`as_found` brings nothing up to date on opening, so that damage can be examined."""
        self.store = store
        self.workspace = workspace
        self.actor = actor
        self.write_approval = write_approval
        self.bus = Bus()
        self._trail = AuditTrail(store.views.database, store.views.blob)
        self.folders = FolderKeeper(store.views, self._trail, workspace, self._record_disk_edit)
        self.discovery = Discovery(
            workspace, self.folders.manifest, enabled=not approved_only, gated=write_approval
        )
        # Told of each skill that a command through this library has changed.
        self.watchers: list[Callable[[SkillKey], None]] = []
        self._committing = threading.RLock()
        self._layout: Layout | None = None
        self._warned: dict[str, float] = {}
        if as_found:
            return
        store.refresh()
        with self._tending(), hurrying():
            self.layout()
            self.folders.resume()
            if store.views.last_erasure() != self.folders.manifest.scrubbed():
                self.leave_no_trace()
        store.watch(self._take_in)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.close()

    def acting_as(self, actor: Actor) -> Self:
        """The same library and bus, for another actor. A token's bearer keeps its name and limits."""
        other = copy.copy(self)
        other.actor = self.actor.on_behalf_of(actor) if isinstance(self.actor, Bearer) else actor
        return other

    @property
    def views(self) -> Views:
        self.store.refresh()
        return self.store.views

    @property
    def trail(self) -> AuditTrail:
        return trail_for(self.actor, self.views)

    def contents(self) -> Contents:
        return Contents(self.store.views.blob)

    def layout(self) -> Layout:
        layout = self.workspace.layout()
        if layout is not self._layout:
            self._layout = layout
            for scope, path in layout.libraries.items():
                self.register_library(scope, path)
            self.adopt_folders()
        return layout

    def adopt_folders(self) -> None:
        """Takes up the synced folders that came here, or to a named folder, by a move or a copy."""
        with self._tending(), hurrying():
            self.folders.adopt(self.discovery.places_of_copies(), self.workspace.layout().libraries)

    def register_library(self, scope: str, path: str) -> None:
        manifest = self.folders.manifest
        known = manifest.root_at(path)
        if known and known.scopes == (scope,):
            return
        with self._tending(), hurrying():
            if known:
                manifest.forget_root(known)
            moved = [
                r for r in manifest.roots_of(scope) if r.kind == "library" and not os.path.exists(r.path)
            ]
            if moved:
                manifest.move_root(moved[0], path)
            self.folders.check([manifest.save_root(path, "library", [scope])])

    def scopes(self) -> list[str]:
        """The scopes whose skills are in reach, the winner of a clash first."""
        return [*([self.actor.name] if self.actor.is_agent else []), *self.layout().libraries]

    def active(self) -> list[SkillView]:
        """The approved skills in reach, by name."""
        views = self.views
        skills = {skill.name: skill for scope in reversed(self.scopes()) for skill in views.active(scope)}
        return [skills[name] for name in sorted(skills)]

    def archived(self) -> list[SkillView]:
        return [skill for skill in self.views.archived() if self._in_reach(skill.scope)]

    def pending(self, name: str | None = None) -> list[PendingProposal]:
        """Of every scope, oldest first. A reader's or an agent's token shows only its own."""
        views = self.views
        with views.database.read():
            shown = [
                view
                for view in views.pending(name and stored_name(name))
                if may_see_proposal(self.actor, views, view.id)
            ]
            return [assess(view, views, self.contents()) for view in shown]

    def preview(self, proposal: str) -> Preview:
        """`proposal` is an id, or the name of a skill that has one."""
        key = find_proposal(self.views, self._trail, proposal).key
        if key.is_source:
            with self._tending():
                self.folders.check_skill(key)
        views = self.store.views
        with views.database.read():
            view = find_proposal(views, self._trail, proposal)
            check_may_see(self.actor, views, view.id)
            return preview(view, views)

    def find(self, name: str, *, prefer: str = "active") -> SkillView:
        """The skill with a history that a name means here, preferring one of the given status.

        `scope/name` picks a scope.
        """
        check_is_text(name)
        if "/" in name:
            skills = list(filter(None, [self.views.skill(SkillKey.parse(stored_name(name)))]))
            skills = [skill for skill in skills if not self.actor.is_agent or self._in_reach(skill.scope)]
        else:
            skills = self._candidates(stored_name(name), prefer)
        if not skills:
            is_proposed = not self.actor.is_agent and self.pending(name)
            advice = (
                "it is only proposed, so approve it first"
                if is_proposed
                else "`skilltrail list` shows the skills here"
            )
            raise NotFoundError(f"Skill {name[:80]!r} not found; {advice}.")
        return skills[0]

    def files(self, name: str, revision: int | None = None) -> Files:
        skill = self.find(name)
        tree = skill.tree if revision is None else self._trail.revision(skill.key, revision).tree
        return self.contents().files(tree)

    def folder_of(self, key: SkillKey) -> str | None:
        """Where a skill's files are, or would be, on this machine."""
        if path := self.layout().libraries.get(key.scope) or self.workspace.library_folder(key.scope):
            return os.path.join(path, key.name)
        roots = [root for root in self.folders.manifest.roots_of(key.scope) if root.kind != "target"]
        return next((root.folder(key.name) for root in roots if self.workspace.owns(root)), None)

    def check_folders(self) -> list[Notice]:
        """Saves what was edited on disk in the folders in reach, and writes what is missing there."""
        self.store.refresh()
        self.adopt_folders()
        with self._tending(), hurrying():
            roots = [root for root in self.folders.manifest.roots() if self._is_near(root)]
            notices = self.folders.check(roots)
            return notices + (
                self.folders.propose_unknown(self._write_paths(roots)) if self.write_approval else []
            )
        return []

    def _write_paths(self, roots: list[Root]) -> dict[str, str]:
        """By scope: those of these roots, and those of agents in reach that have no skill yet."""
        paths = {
            root.scopes[0]: root.path for root in roots if root.kind == "library" and self.folders.keeps(root)
        }
        agents = self.workspace.agent_folders().items()
        return paths | {s: path for s, path in agents if path not in paths.values() and self._in_reach(s)}

    def rebuild(self) -> int:
        """Makes every view and folder anew, and clears the cache. Returns the number of events."""
        count = self.store.rebuild_views()
        self.layout()
        self.folders.manifest.advance(0)
        self.folders.catch_up()
        self.folders.check(self.folders.manifest.roots())
        self.leave_no_trace()
        self.bus.flush()
        return count

    def execute(self, batch: Sequence[AnyCommand]) -> list[Outcome | SkillError]:
        return self.submit(batch).results

    def submit(self, batch: Sequence[AnyCommand], request: Request | None = None) -> Receipt:
        """Commits, brings the folders up to date, then publishes."""
        receipt = self._commit(batch, request)
        applied = [r.key for r in receipt.results if isinstance(r, Outcome) and r.status == "applied"]
        with self._tending():
            if applied:
                self.folders.catch_up()
            for key in applied:
                for watcher in tuple(self.watchers):
                    watcher(key)
            if receipt.erased:
                self.leave_no_trace()
        return receipt

    def run(self, command: AnyCommand) -> Outcome:
        return _outcome(self.execute([command])[0])

    def _commit(self, batch: Sequence[AnyCommand], request: Request | None = None) -> Receipt:
        self.store.mend()
        with self._committing:
            receipt = self.store.executor.execute(batch, self.actor, request)
            if receipt.positions and self.bus.has_subscribers:
                own = Selection(after=receipt.positions.start - 1, before=receipt.positions.stop)
                self.bus.queue(entry.as_message() for entry in self._trail.entries(own))
        return receipt

    def _take_in(self, arrivals: Arrivals) -> None:
        """What other machines wrote reaches this machine's folders and caches."""
        try:
            self.folders.catch_up()
            if arrivals.replaced:
                self.folders.check(self.folders.manifest.roots())
            if arrivals.erased or arrivals.replaced:
                self.leave_no_trace()
        finally:
            self.bus.flush()

    def _record_disk_edit(self, edit: DiskEdit) -> Outcome:
        if edit.found_at:
            scope, name = edit.key
            found = commands.Import(
                scope=scope,
                name=name,
                files=dict(edit.files),
                source=edit.found_at,
                mode="propose",
                reason="Found on disk.",
            )
            return _outcome(self.acting_as(Actor(DISK))._commit([found]).results[0])
        command = commands.RecordDiskEdit(
            scope=edit.key.scope,
            name=edit.key.name,
            files=dict(edit.files),
            base=edit.base,
            supersede=not edit.late,
            mode="propose" if self.write_approval else "direct",
            reason="Seen on disk." if edit.key.is_source else "Edited on disk.",
        )
        return _outcome(self._commit([command]).results[0])

    @contextmanager
    def _tending(self) -> Iterator[None]:
        """Folder work that can wait for the next open must not fail a read, nor an acknowledged write."""
        try:
            yield
        except (StoreError, OSError) as error:
            self.warn(f"The skill folders may be behind the history. {error}")
        finally:
            self.bus.flush()

    def warn(self, message: str) -> None:
        """A fault that lasts is met by every read, and is logged only now and then."""
        if (now := time.monotonic()) >= self._warned.get(message, now):
            self._warned[message] = now + _WARN_AGAIN_SECONDS
            log.warning("%s", message)

    def leave_no_trace(self) -> None:
        """After an erasure: clears every other place on this machine that may hold the content.

        If this is cut short, the next open does it again.
        """
        from skilltrail.projections.caches import clear_cache

        erasure = self.store.views.last_erasure()
        self.folders.drop_spare_copies()
        clear_cache(self.workspace.cache_folder, self.store.views)
        self.store.scrub()
        self.folders.manifest.note_scrubbed(erasure)

    def _candidates(self, name: str, prefer: str) -> list[SkillView]:
        named = self.discovery.find_named(name)
        order = [*([source_key(named.skill.folder, name).scope] if named else []), *self.scopes()]

        def rank(skill: SkillView) -> tuple[bool, int]:
            return skill.status != prefer, order.index(skill.scope) if skill.scope in order else len(order)

        skills = sorted((skill for skill in self.views.named(name) if self._in_reach(skill.scope)), key=rank)
        learned = [s for s in skills if s.scope.startswith(AGENT_PREFIX) and rank(s) == rank(skills[0])]
        if len(learned) > 1:
            raise ConflictError(f"Several agents have a '{name}'; name one like '{learned[0].key}'.")
        return skills

    def _in_reach(self, scope: str) -> bool:
        if scope in self.scopes():
            return True
        if scope.startswith(AGENT_PREFIX):
            return not self.actor.is_agent
        roots = self.folders.manifest.roots_of(scope)
        return self.discovery.enabled and any(root.kind == "source" for root in roots)

    def _is_near(self, root: Root) -> bool:
        """All but the folders of other projects."""
        return (
            root.kind != "library"
            or root.scopes[0] in self.layout().libraries
            or self._in_reach(root.scopes[0])
        )


def _outcome(result: Outcome | SkillError) -> Outcome:
    if isinstance(result, SkillError):
        raise result
    return result
