"""Pinned folders: proposing what was edited in one, and moving it to other revisions."""

import os
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from skilltrail.domain.actors import is_agent
from skilltrail.domain.bundles import MARKER, choose
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError, SkillError, StoreError
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.names import is_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files, Tree, digest_of_files, find_document, tree_of
from skilltrail.projections.audit import HistoryEntry, Selection
from skilltrail.projections.folders import notices
from skilltrail.projections.folders.lock import (
    LOCK_FILE,
    Difference,
    Lock,
    Pin,
    is_shared_link,
    read_lock,
    write_lock,
)
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.markers import last_commit
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.pin_history import (
    entry_of,
    erased_blobs,
    history_id,
    landed_revision,
    objection_to,
    objections,
)
from skilltrail.projections.folders.pinned import differences, holds_no_skill, read_copy, unlisted
from skilltrail.projections.folders.plan import DiskEdit
from skilltrail.projections.folders.sources import find_bundles
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library


class PinRequest(NamedTuple):
    """What is to change in a pinned folder. With the defaults, a folder that has a lock stays as it is."""

    # None keeps the selection.
    selectors: tuple[str, ...] | None = None
    # The revision to hold each of these skills at. None lets go of it.
    holds: Mapping[str, int | None] = {}
    # Moves every skill that is not held to what is approved now.
    update: bool = False
    # Accepts what lies beside the skills now, and is none.
    accept_others: bool = False

    @property
    def asks_for_a_change(self) -> bool:
        return self.update or bool(self.holds) or self.selectors is not None


class PinnedFolder:
    """One pinned folder, for one piece of work. Raises if its lock is damaged."""

    def __init__(self, library: Library, root: RootFolder) -> None:
        self._library, self._views, self._folders = library, library.store.views, library.folders
        # What one person's agent has learned is not for the repository.
        self._root = root._replace(scopes=tuple(it for it in root.scopes if not is_agent(it)), names=None)
        self._contents = library.contents()
        self._erased = erased_blobs(self._views)
        found = read_lock(root.path)
        self.has_lock, self.lock = found is not None, found or Lock()

    @cached_property
    def is_foreign(self) -> bool:
        """Whether the lock is from another history, whose skills this one lacks."""
        return self.lock.history != history_id(self._views) and not all(
            self._revision_with(name, pin.digest) for name, pin in self.lock.pins.items()
        )

    def state(self) -> list[Notice]:
        """What a person should know of the folder as it is."""
        root = self._root
        if not self.has_lock:
            return [notices.unlocked(root.folder(LOCK_FILE))]
        first = {it.name: it for it in reversed(self._differences())}
        told = [notices.unreviewed(root.folder(name), *first[name]) for name in sorted(first)]
        if self.is_foreign:
            return [*told, notices.foreign(root.folder(LOCK_FILE))]
        unsound = objections(self._views, self.lock.pins.values())
        return told + [notices.unapproved(it.name, root.folder(it.name), it.problem) for it in unsound]

    def behind(self) -> list[str]:
        """The skills that an update would add, change or take out."""
        if self.is_foreign:
            return []
        pinned = {name: (pin.key, pin.revision) for name, pin in self.lock.pins.items()}
        wanted = self._wanted(self._followed(self.lock.selectors), PinRequest(update=True))
        now = {name: (entry.key, entry.revision) for name, entry in wanted.items()}
        return sorted(name for name in {*pinned, *now} if pinned.get(name) != now.get(name))

    def check_request(self, request: PinRequest) -> None:
        """Raises unless the request can be carried out."""
        if self.is_foreign:
            raise ConflictError(notices.foreign(self._root.folder(LOCK_FILE)).message)
        for name, revision in request.holds.items():
            if revision is not None:
                self._held(name, revision)

    def propose_edits(self) -> list[Notice]:
        """Proposes each copy that is not as the lock says, or as the history knows it. Its files stay."""
        if self.is_foreign or not self.has_lock:
            return []
        names = {it.name for it in self._differences()} - self.lock.links
        names.update(name for name, pin in self.lock.pins.items() if not entry_of(self._views, pin))
        told = (self._look_at(name, self._latest(name))[1] for name in sorted(names) if is_name(name))
        return list(filter(None, told))

    def write(self, request: PinRequest) -> list[Notice]:
        """Writes the copies, then the lock. A copy with an edit that is still undecided keeps its pin."""
        self.check_request(request)
        root, lock = self._root, self.lock
        selectors = lock.selectors if request.selectors is None else request.selectors
        selectors = self._followed((*selectors, *request.holds) if selectors else ())
        wanted = self._wanted(selectors, request)
        moved = [self._move(name, wanted.get(name), request) for name in sorted({*lock.pins, *wanted})]
        pins = {pin.key.name: pin for pin, _ in moved if pin}
        self.lock = self._with_neighbours(Lock(history_id(self._views), pins, selectors), request)
        write_lock(root.path, self.lock)
        self.has_lock = True
        return [notice for _, notice in moved if notice]

    def _move(
        self, name: str, wanted: HistoryEntry | None, request: PinRequest
    ) -> tuple[Pin | None, Notice | None]:
        """Brings one copy to a revision, or takes it out. Returns its pin now, and why if it stayed."""
        old = self.lock.pins.get(name)
        new = wanted and self._pin(wanted, held=self._hold(name, request) is not None)
        files, notice = self._look_at(name, wanted)
        if not (request.update or name in request.holds):
            if old and new and old.digest == new.digest:
                return new, notice
            if files and not old:
                # What git tracks changes only on request, so it is pinned at the revision that it is.
                found = self._revision_with(name, digest_of_files(files))
                return self._pin(found, held=False) if found else new, None
        if files is not None:
            try:
                self._folders.inspector.replace(self._root, name, tree_of(files), new and new.digest)
                return new, None
            except OSError as error:
                notice = notices.failed(name, self._root.folder(name), error)
        return old or new, notice._replace(kind="failed") if notice and request.update else notice

    def _with_neighbours(self, lock: Lock, request: PinRequest) -> Lock:
        """With the links and the files that are no skills. A link whose skill was taken out goes too."""
        folder = self._root.path
        for name in self.lock.links:
            if is_shared_link(folder, name) and not os.path.exists(self._root.folder(name)):
                os.unlink(self._root.folder(name))
        present = unlisted(folder, lock)
        accepted = present if request.accept_others or not self.has_lock else self.lock.others
        return lock._replace(
            links=frozenset(name for name in present if is_name(name) and is_shared_link(folder, name)),
            others=frozenset(
                it for it in present if it in accepted and it.isprintable() and holds_no_skill(folder, it)
            ),
        )

    def _wanted(self, selectors: Collection[str], request: PinRequest) -> dict[str, HistoryEntry]:
        """The revision that each selected skill should be at."""
        wanted = {}
        for name in self._selected(selectors, request):
            pin, entry = self.lock.pins.get(name), None
            if name == LOCK_FILE or is_shared_link(self._root.path, name):
                continue
            if (revision := self._hold(name, request)) is not None:
                entry = self._held(name, revision)
            elif pin and not request.update and name not in request.holds:
                entry = None if objection_to(self._views, pin, self._erased) else entry_of(self._views, pin)
            if entry := entry or self._latest(name):
                wanted[name] = entry
        return wanted

    def _selected(self, selectors: Collection[str], request: PinRequest) -> set[str]:
        if self.has_lock and not request.update and request.selectors is None:
            return {*self.lock.pins, *request.holds}
        if not selectors:
            active = (it.name for scope in self._root.scopes for it in self._views.skills.active(scope))
            return {*active, *self.lock.pins}
        has_bundles = any(it.startswith(MARKER) for it in selectors)
        folders = [*self._library.discovery.bundle_folders(), self._root.path] if has_bundles else []
        choice = choose(selectors, find_bundles(folders).by_name)
        # A bundle that this machine lacks takes no skill away.
        return {*filter(is_name, choice.skills), *(self.lock.pins if choice.unknown else ())}

    def _followed(self, selectors: Collection[str]) -> tuple[str, ...]:
        """The selectors, with the new name of each skill that was moved."""

        def follow(name: str) -> str:
            key, met = self.lock.pins[name].key if name in self.lock.pins else None, set()
            while key and key not in met and (entry := self._views.audit.landed(key)):
                met.add(key)
                if destination := (entry.details or {}).get("destination"):
                    key = SkillKey.parse(destination)
            return key.name if key else name

        return tuple(sorted({name if self._skill(name) else follow(name) for name in selectors}))

    def _skill(self, name: str) -> SkillView | None:
        """The active skill that belongs under a name. Whoever pinned it may have had more scopes in reach."""
        root, pin = self._root, self.lock.pins.get(name)
        if (
            pin
            and pin.key.scope not in root.scopes
            and not is_agent(pin.key.scope)
            and entry_of(self._views, pin)
        ):
            root = root._replace(scopes=(pin.key.scope, *root.scopes))
        return self._folders.plan.wanted(root, name)

    def _latest(self, name: str) -> HistoryEntry | None:
        skill = self._skill(name)
        return skill and landed_revision(self._views, skill.key, skill.revision)

    def _hold(self, name: str, request: PinRequest) -> int | None:
        """A hold ends with a new selection, and once the history no longer stands behind its revision."""
        if name in request.holds or request.selectors is not None:
            return request.holds.get(name)
        pin, skill = self.lock.pins.get(name), self._skill(name)
        is_held = pin and pin.held and skill and skill.key == pin.key
        return pin.revision if pin and is_held and not objection_to(self._views, pin, self._erased) else None

    def _held(self, name: str, revision: int) -> HistoryEntry:
        skill = self._skill(name)
        entry = skill and landed_revision(self._views, skill.key, revision)
        if not entry:
            raise NotFoundError(
                f"'{name}' has no approved revision {revision} for this folder; see `skilltrail log {name}`."
            )
        self._contents.files(entry.digest)  # Raises if any of it was purged.
        return entry

    def _pin(self, entry: HistoryEntry, *, held: bool) -> Pin:
        digest = str(entry.digest)
        return Pin(
            entry.key, entry.revision or 0, digest, entry.approved_by, self._contents.tree(digest), held
        )

    def _revision_with(self, name: str, digest: str) -> HistoryEntry | None:
        entries = (self._views.audit.revision_with(SkillKey(it, name), digest) for it in self._root.scopes)
        return next((it for it in entries if it and it.name == name and digest not in self._erased), None)

    def _differences(self) -> list[Difference]:
        return differences(self._root.path, self.lock, self._library.workspace.cache_folder)

    def _look_at(self, name: str, wanted: HistoryEntry | None) -> tuple[Files | None, Notice | None]:
        """A copy's files, if replacing them loses nothing. If not, a notice of how proposing them went."""
        folder, pin = self._root.folder(name), self.lock.pins.get(name)
        target = self._contents.tree(wanted and wanted.digest)
        try:
            files = read_copy(folder, pin.files if pin else target, self._folders.targets.tracked(self._root))
            key = pin.key if pin and entry_of(self._views, pin) else wanted and wanted.key
            key = key or SkillKey(self._root.scopes[0], name)
            base = landed_revision(self._views, key, pin.revision) if pin else None
            if self._is_settled(key, files, base, target):
                return files, None
            if not (pin or wanted or find_document(files)):
                return None, None  # It is no skill.
            return None, self._propose(key, files, base or wanted)
        except StoreError:
            raise
        except (SkillError, OSError) as error:
            return None, notices.not_proposed(name, folder, error)

    def _is_settled(self, key: SkillKey, files: Files, base: HistoryEntry | None, target: Tree) -> bool:
        """Whether the history holds these bytes, and nobody has yet to decide on them."""
        seen, digest = tree_of(files), digest_of_files(files)
        if not files or seen == target or (base and digest == base.digest):
            return True
        if not all(self._views.erasures.accounts_for(entry.digest) for entry in seen.values()):
            return False
        pinned = self._contents.tree(base.digest) if base and base.digest not in self._erased else target
        paths = {*seen, *pinned, *target}
        if not find_document(seen) or all(seen.get(it) in (pinned.get(it), target.get(it)) for it in paths):
            return True  # It is being deleted, or an update was cut short.
        return any(
            self._is_decided(it) for it in self._entries_with(key, digest, base.position if base else 0)
        )

    def _entries_with(self, key: SkillKey, digest: str, after: int) -> Iterator[HistoryEntry]:
        entries = self._views.audit.stream(Selection(name=key.name, scope=key.scope, after=after))
        return (entry for entry in entries if entry.digest == digest)

    def _is_decided(self, entry: HistoryEntry) -> bool:
        verdict = entry.id and self._views.audit.verdict(entry.id)
        return entry.event in LANDING or bool(verdict and verdict.event != "superseded")

    def _propose(self, key: SkillKey, files: Files, base: HistoryEntry | None) -> Notice:
        folder, skill = self._root.folder(key.name), self._views.skills.get(key)
        if base and skill and skill.status != "active":
            raise ConflictError(f"Its skill is {skill.status}.")
        known = self._contents.tree(base and base.digest)  # Raises if it was erased.
        if not self._erased.isdisjoint(it.digest for it in (*known.values(), *tree_of(files).values())):
            raise InvalidInputError("It may hold content that was purged.")
        offers = self._entries_with(key, digest_of_files(files), 0)
        waiting = next((it.id for it in offers if it.id and self._views.proposals.get(it.id)), None)
        if not waiting:
            commit, is_clean = last_commit(folder)
            when = f", in commit {commit}" if is_clean else f", and not committed since {commit}"
            reason = f"Edited in a pinned folder{when if commit else ''}."
            waiting = self._folders.propose(DiskEdit(key, files, base and base.digest), reason).id
        return notices.pending(key.name, folder, str(waiting))
