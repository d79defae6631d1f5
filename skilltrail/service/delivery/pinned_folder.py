"""Pinned folders: proposing what was edited in one, and moving it to other revisions."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from skilltrail.domain.actors import DISK, is_agent
from skilltrail.domain.bundles import MARKER, choose
from skilltrail.domain.errors import (
    ConflictError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
    SkillError,
    StoreError,
)
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.names import is_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import visible
from skilltrail.domain.tree import File, Files, Tree, digest_of, digest_of_files, find_document, tree_of
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.folders import notices
from skilltrail.projections.folders.git import committed_versions, converted_paths, last_commit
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
from skilltrail.projections.folders.markers import OWNER_FILE, replace_if_changed
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.pin_history import (
    entry_of,
    erased_blobs,
    history_id,
    is_name_reused,
    landed_revision,
    objection_to,
    objections,
    recorded_entry,
)
from skilltrail.projections.folders.pinned import (
    contested_holds,
    differences,
    holds_no_skill,
    read_copy,
    unlisted,
    with_line_endings_of,
)
from skilltrail.projections.folders.plan import DiskEdit
from skilltrail.projections.folders.sources import find_bundles
from skilltrail.projections.rolled_back import is_rolled_back
from skilltrail.projections.skills import SkillView
from skilltrail.service.delivery.pin_edits import EditBase, edit_bases, entries_with, landings_of
from skilltrail.service.library import Library
from skilltrail.service.review.precedents import with_words

_MAX_AUTHOR = 120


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
    # The channel to follow from now on, or `latest`. None keeps the folder's.
    channel: str | None = None

    @property
    def asks_for_a_change(self) -> bool:
        return self.update or bool(self.holds) or self.selectors is not None


class PinChange(NamedTuple):
    """What was done to one copy in a folder that already had a lock."""

    name: str
    # Its pinned revision. None where the lock does not have it.
    before: int | None
    after: int | None
    # Whether the copy held an edit, which other files took the place of.
    replaced_edit: bool
    # The skill of another scope that has taken the name, as `SCOPE/NAME`.
    successor: str | None = None


class PinnedFolder:
    """One pinned folder, for one piece of work. Raises if its lock is damaged."""

    def __init__(self, library: Library, root: RootFolder, *, is_switching: bool = False) -> None:
        """It follows its lock's channel, unless it `is_switching` to the root's."""
        self._library, self._views, self._folders = library, library.store.views, library.folders
        # What one person's agent has learned is not for the repository.
        self._root = root._replace(scopes=tuple(it for it in root.scopes if not is_agent(it)), names=None)
        self._contents = library.contents()
        self._erased = erased_blobs(self._views)
        found = read_lock(root.path)
        self.has_lock, self.lock = found is not None, found or Lock()
        if found and not is_switching:
            self._root = self._root._replace(channel=found.channel)
        self._committed: dict[str, list[Files]] = {}
        # What `write` did.
        self.changes: list[PinChange] = []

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
        told = [
            self.fate_of_edit(name) or notices.unreviewed(root.folder(name), *first[name])
            for name in sorted(first)
        ]
        if self.is_foreign:
            return [*told, notices.foreign(root.folder(LOCK_FILE))]
        unsound = objections(self._views, self.lock.pins.values())
        return told + [notices.unapproved(it.name, root.folder(it.name), it.problem) for it in unsound]

    def fate_of_edit(self, name: str) -> Notice | None:
        """What became of the proposal that has a copy's files. None if there was none since its pin."""
        if self.is_foreign or not is_name(name):
            return None
        folder, trail, wanted = self._root.folder(name), self._library.trail, self._latest(name)
        try:
            files = self._read(name, self._contents.tree(wanted and wanted.digest))
            *_, (key, edit, base) = self._edits(name, files, wanted)
        except StoreError:
            raise
        except (SkillError, OSError):
            return None
        offers = entries_with(self._views, key, digest_of_files(edit))
        if not (proposal_id := next(reversed([it.id for it in offers if it.id and it.seen_by]), None)):
            return None
        if not (verdict := trail.verdict(proposal_id)):
            return notices.pending(name, folder, proposal_id)
        pin = self.lock.pins.get(name)
        pinned = pin and recorded_entry(self._views, pin)
        if verdict.event == "superseded" or (pinned and verdict.position < pinned.position):
            return None
        story = f"{proposal_id}, which was {verdict.event} by {verdict.actor}{with_words(verdict)}"
        return notices.decided(
            name, folder, story, is_kept=verdict.event == "approved", is_new=not (base or wanted)
        )

    def behind(self) -> list[str]:
        """The skills that an update would add, change or take out."""
        if self.is_foreign:
            return []
        pinned = {name: (pin.key, pin.revision) for name, pin in self.lock.pins.items()}
        wanted = self._wanted(self._followed(self._joined()), PinRequest(update=True))
        now = {name: (entry.key, entry.revision) for name, entry in wanted.items()}
        return sorted(name for name in {*pinned, *now} if pinned.get(name) != now.get(name))

    def check_request(self, request: PinRequest) -> None:
        """Raises unless the request can be carried out."""
        if self.is_foreign:
            raise ConflictError(notices.foreign(self._root.folder(LOCK_FILE)).message)
        for name, revision in request.holds.items():
            if revision is not None:
                held, bound = self._held(name, revision), self._library.actor.channel
                if bound and held != self._latest(name):
                    raise NotAllowedError(
                        f"This token is bound to the channel {bound}, and cannot choose a revision."
                    )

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
        kept = self._joined() if request.update else lock.selectors
        selectors = kept if request.selectors is None else request.selectors
        selectors = self._followed((*selectors, *request.holds) if selectors else ())
        wanted = self._wanted(selectors, request)
        contested = {it.name: it for it in contested_holds(lock) if it.name not in request.holds}
        names = sorted({*lock.pins, *wanted}.difference(contested))
        moved = [self._move(name, wanted.get(name), request) for name in names]
        for name, (_, path, problem) in contested.items():
            notice = notices.unreviewed(root.folder(name), name, path, problem)
            moved.append((lock.pins[name], notice._replace(kind="failed") if request.update else notice))
        pins = {pin.key.name: pin for pin, _ in moved if pin}
        rivals = tuple(pin for pin in lock.rivals if pin.key.name in contested)
        self.lock = self._with_neighbours(
            Lock(history_id(self._views), pins, selectors, rivals=rivals, channel=root.channel), request
        )
        write_lock(root.path, self.lock)
        if not self.has_lock and OWNER_FILE in self._folders.targets.tracked(root):
            replace_if_changed(root.folder(OWNER_FILE), b"")  # It holds a path of the machine that wrote it.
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
        if files and old and new and new.held and name not in request.holds and self._has_landed(old, files):
            return old, notices.held_back(name, self._root.folder(name), old.revision)
        if files is not None:
            try:
                self._folders.inspector.replace(self._root, name, tree_of(files), new and new.digest)
                if not self._erased.isdisjoint(it.digest for it in tree_of(files).values()):
                    self._folders.drop_spare_copies()
                self._note_change(name, old, new, files)
                return new, None
            except OSError as error:
                notice = notices.failed(name, self._root.folder(name), error)
        return old or new, notice._replace(kind="failed") if notice and request.update else notice

    def _note_change(self, name: str, old: Pin | None, new: Pin | None, files: Files) -> None:
        replaced_edit = bool(files) and digest_of_files(files) not in (old and old.digest, new and new.digest)
        before, after = (pin.revision if pin else None for pin in (old, new))
        successor = str(new.key) if old and new and old.key != new.key else None
        if self.has_lock and (before != after or successor or replaced_edit or (new and not files)):
            self.changes.append(PinChange(name, before, after, replaced_edit, successor))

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
            return {*self._folders.plan.served(self._root).trees(self._root.scopes), *self.lock.pins}
        has_bundles = any(it.startswith(MARKER) for it in selectors)
        folders = [*self._library.discovery.bundle_folders(), self._root.path] if has_bundles else []
        choice = choose(selectors, find_bundles(folders).by_name)
        # A bundle that this machine lacks takes no skill away.
        return {*filter(is_name, choice.skills), *(self.lock.pins if choice.unknown else ())}

    def _joined(self) -> tuple[str, ...]:
        """The lock's selectors, with each approved skill that someone has added to the folder."""
        folder, lock = self._root.path, self.lock
        added = (
            name
            for name in (unlisted(folder, lock) if lock.selectors else ())
            if is_name(name) and self._skill(name) and not os.path.islink(self._root.folder(name))
            if not holds_no_skill(folder, name)
        )
        return (*lock.selectors, *added)

    def _followed(self, selectors: Collection[str]) -> tuple[str, ...]:
        """The selectors, with the new name of each skill that was moved."""

        def follow(name: str) -> str:
            pin = self.lock.pins.get(name)
            is_chosen_anew = name not in self.lock.selectors and self._skill(name)
            entry = recorded_entry(self._views, pin) if pin and not is_chosen_anew else None
            return self._views.audit.last_arrival(entry).name if entry else name

        return tuple(sorted(set(map(follow, selectors))))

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
        if not skill and (why := self._folders.plan.served(self._root).why_not(name, self._root.scopes)):
            raise NotFoundError(f"'{name}' {why}, so no revision of it can be pinned.")
        if not entry:
            raise NotFoundError(
                f"'{name}' has no approved revision {revision} for this folder; see `skilltrail log {name}`."
            )
        self._contents.files(entry.digest)  # Raises if any of it was purged.
        if skill and is_rolled_back(self._views.audit, skill.key, entry):
            raise ConflictError(f"Revision {revision} of '{name}' was rolled back; pin another.")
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
            files = self._read(name, target)
            rivals = (it.files for it in self.lock.rivals if it.key.name == name)
            if not files or tree_of(files) in (target, *rivals):
                return files, None
            for key, edit, base in self._edits(name, files, wanted):
                if self._is_settled(key, edit, base, target):
                    return files, None
            if not (pin or wanted or find_document(files)):
                return None, None  # It is no skill.
            after = base.position if base and base != self._pinned_entry(name, wanted) else 0
            return None, self._propose(name, key, edit, base or wanted, after)
        except StoreError:
            raise
        except (SkillError, OSError) as error:
            return None, notices.not_proposed(name, folder, error)

    def _read(self, name: str, target: Tree) -> Files:
        pin, tracked = self.lock.pins.get(name), self._folders.targets.tracked(self._root)
        copy = read_copy(self._root.folder(name), pin.files if pin else target, tracked)
        return self._unconverted(name, copy, target)

    def _key_for(self, name: str, wanted: HistoryEntry | None) -> SkillKey:
        return wanted.key if wanted else SkillKey(self._root.scopes[0], name)

    def _pinned_entry(self, name: str, wanted: HistoryEntry | None) -> HistoryEntry | None:
        pin, key = self.lock.pins.get(name), self._key_for(name, wanted)
        return pin and (recorded_entry(self._views, pin) or landed_revision(self._views, key, pin.revision))

    def _edits(
        self, name: str, files: Files, wanted: HistoryEntry | None
    ) -> Iterator[tuple[SkillKey, Files, HistoryEntry | None]]:
        """A copy as an edit, with its base, under each name that its skill has had since the pin."""
        if not (pinned := self._pinned_entry(name, wanted)):
            yield self._key_for(name, wanted), files, None
            return
        for base in self._bases(name, pinned):
            edit = base.rebased(files, self._contents) if find_document(files) else files
            yield base.entry.key, edit, base.entry

    def _unconverted(self, name: str, files: Files, target: Tree) -> Files:
        """A copy's files, with the line endings that its edited and its new files have in git."""
        pin = self.lock.pins.get(name)
        known = pin.files if pin else target
        converted = cache(lambda: converted_paths(self._root.folder(name)))

        def restored(path: str, file: File) -> File:
            if digest_of(file.content) in (tree[path].digest for tree in (known, target) if path in tree):
                return file
            if path in known:
                return with_line_endings_of(self._contents.find(known[path].digest) or b"", file)
            is_converted = b"\r\n" in file.content and path in converted()
            return with_line_endings_of(b"\n", file) if is_converted else file

        return {path: restored(path, file) for path, file in files.items()}

    def _commits_of(self, name: str) -> list[Files]:
        """A copy as of each commit since it was pinned, oldest first."""
        if name not in self._committed:
            pin, folder = self.lock.pins.get(name), self._root.folder
            versions = committed_versions(folder(name), folder(LOCK_FILE), pin.digest if pin else None)
            self._committed[name] = [self._unconverted(name, files, {}) for files in versions]
        return self._committed[name]

    def _bases(self, name: str, pinned: HistoryEntry) -> Iterator[EditBase]:
        """Git is asked only if an edit on disk has landed since the pin, or the skill has moved."""
        later = self._views.audit.stream(Selection(name=name, scope=pinned.scope, after=pinned.position))
        is_asked = any(it.event in LANDING and (it.seen_by or it.event == "moved_away") for it in later)
        return edit_bases(self._views, self._contents, pinned, self._commits_of(name) if is_asked else ())

    def _has_landed(self, pin: Pin, files: Files) -> bool:
        """Whether a copy has an edit that was approved since it was pinned."""
        digest, pinned = digest_of_files(files), entry_of(self._views, pin)
        if not pinned or digest == pin.digest:
            return False
        is_base = next(self._bases(pin.key.name, pinned)).tree == digest
        return is_base or any(landings_of(self._views, pin.key, digest, pinned.position))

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
        after = base.position if base else 0
        return any(self._decided_at(it) > after for it in entries_with(self._views, key, digest))

    def _decided_at(self, entry: HistoryEntry) -> int:
        """The position at which an entry's tree landed or was turned down, or 0."""
        if entry.event in LANDING:
            return entry.position
        verdict = entry.id and self._views.audit.verdict(entry.id)
        return verdict.position if verdict and verdict.event != "superseded" else 0

    def _propose(
        self, name: str, key: SkillKey, files: Files, base: HistoryEntry | None, after: int
    ) -> Notice:
        """Proposes the copy `name` as an edit of `key`. A proposal from before `after` has an older base."""
        folder, skill = self._root.folder(name), self._views.skills.get(key)
        if base and is_name_reused(self._views, base):
            raise ConflictError(
                f"Its skill is gone, and another is called '{key.name}' now; move the copy away."
            )
        if base and skill and skill.status != "active":
            raise ConflictError(f"Its skill is {skill.status}.")
        known = self._contents.tree(base and base.digest)  # Raises if it was erased.
        if not self._erased.isdisjoint(it.digest for it in (*known.values(), *tree_of(files).values())):
            raise InvalidInputError(
                "It may hold content that was purged; delete the copy, run `skilltrail sync --update`, "
                "and make the edit anew."
            )
        offers = entries_with(self._views, key, digest_of_files(files), after)
        waiting = next((it.id for it in offers if it.id and self._views.proposals.get(it.id)), None)
        if not waiting:
            earlier = self._followed_proposals(name, key)
            reason = _reason(folder) + "".join(f" It follows {it}." for it in earlier)
            waiting = self._folders.propose(DiskEdit(key, files, base and base.digest), reason).id
            for proposal_id in earlier:
                if waiting and proposal_id != waiting and self._views.proposals.get(proposal_id):
                    self._folders.withdraw(proposal_id, f"The same copy was edited further, in {waiting}.")
        return notices.pending(name, folder, str(waiting))

    def _followed_proposals(self, name: str, key: SkillKey) -> list[str]:
        """The pending edits on disk that are this copy as of one of its commits."""
        pending = [it for it in self._views.proposals.all(key.name) if it.key == key and it.actor == DISK]
        versions = self._commits_of(name) if pending else []
        digests, pin = set(map(digest_of_files, versions)), self.lock.pins.get(name)
        if versions and pin and (pinned := recorded_entry(self._views, pin)):
            *_, base = self._bases(name, pinned)
            for files in versions:
                with suppress(SkillError):
                    digests.add(digest_of_files(base.rebased(files, self._contents)))
        return [it.id for it in pending if it.tree in digests and not (pin and it.tree == pin.digest)]


def _reason(folder: str) -> str:
    commit, author, is_clean = last_commit(folder)
    if not commit:
        return "Edited in a pinned folder."
    if not is_clean:
        return f"Edited in a pinned folder, and not committed since {commit}."
    author = visible(os.fsencode(author).decode(errors="replace"))[:_MAX_AUTHOR]
    return f"Edited in a pinned folder, in commit {commit} by {author}."
