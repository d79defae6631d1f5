"""Makes the skill folders equal to the history, and never destroys bytes that the history lacks."""

import errno
import os
import time
from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import NotFoundError, SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import (
    File,
    Tree,
    changed_paths,
    digest_of,
    find_document,
)
from skilltrail.projections.folders import atomic, notices
from skilltrail.projections.folders.inspector import Comparison, Inspector, check_spelling, is_no_plain_folder
from skilltrail.projections.folders.manifest import Placement, RootFolder
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.pinned import line_ending_forms
from skilltrail.projections.folders.plan import DiskEdit, Slot
from skilltrail.projections.folders.scan import (
    Fingerprint,
    FolderScan,
    NoPrivateFiles,
    PrivateFiles,
    is_being_saved,
    leads_to_folder,
    scan_folder,
)
from skilltrail.projections.folders.staging import DisplacedFiles
from skilltrail.projections.skills import SkillView

# Folders written under one hold of the store's lock, so that other writers get their turn.
_BATCH = 200

# By root, the skills whose folders were made, and None for any other change to what it holds.
_Listed = defaultdict[RootFolder, list[str | None]]


class FolderProjection(Inspector):
    """Writes the folders that hold nothing new, and reports the others. It issues no command."""

    def needs_work(self, root: RootFolder, name: str) -> bool:
        """Whether a folder differs from the plan. It takes no lock."""
        placed, wanted = self.manifest.placed(root, name), self.plan.wanted(root, name)
        try:
            return self.compare(root, name, placed, wanted, self.views.contents()).verdict != "current"
        except OSError:
            return True

    def reconcile(
        self, slots: Sequence[Slot], advance_to: int | None = None
    ) -> tuple[list[Notice], list[tuple[RootFolder, str, Comparison]]]:
        """Writes these folders, but for the edited ones. If none is left behind, the position advances."""
        told: list[Notice] = []
        edited: list[tuple[RootFolder, str, Comparison]] = []
        self.targets.note_made(slots)
        for start in range(0, len(slots) or 1, _BATCH):
            listed: _Listed = defaultdict(list)
            with self.views.database.write(durable=False):
                for root, name in slots[start : start + _BATCH]:
                    try:
                        found = self._bring_up_to_date(root, name, None, listed)
                    except OSError as error:
                        told.append(notices.failed(name, root.folder(name), error))
                        continue
                    if found.verdict == "edited":
                        edited.append((root, name, found))
                    elif found.verdict in ("occupied", "tracked"):
                        notice = notices.occupied if found.verdict == "occupied" else notices.tracked
                        told.append(notice(name, root.folder(name)))
                if (
                    advance_to
                    and start + _BATCH >= len(slots)
                    and not edited
                    and not notices.any_failed(told)
                ):
                    self.manifest.advance(advance_to)
                for root, names in listed.items():
                    told += self.targets.mark(root, names)
        return told, edited

    def restore(self, root: RootFolder, name: str, saved: Comparison | None = None) -> Comparison:
        """Writes one folder if that loses nothing. `saved` is a comparison whose edit is on record by now."""
        listed: _Listed = defaultdict(list)
        with self.views.database.write(durable=False):
            found = self._bring_up_to_date(root, name, saved, listed)
            for changed, names in listed.items():
                self.targets.mark(changed, names)
        return found

    def pin(self, root: RootFolder, keep: Container[str]) -> None:
        """Ends a root's time as a live one. Its unedited copies go, but for those to `keep`."""
        with self.views.database.write(durable=False):
            for name in (it for it in self.manifest.names(root) if it not in keep):
                found = self.compare(
                    root, name, self.manifest.placed(root, name), None, self.views.contents()
                )
                if found.verdict == "outdated":
                    self.replace(root, name, found.seen, None)
            self.targets.pin(root)

    def replace(self, root: RootFolder, name: str, seen: Tree, tree: str | None) -> None:
        """Makes a pinned copy, which was `seen` to hold nothing new, hold another tree or none."""
        contents, folder = self.views.contents(), root.folder(name)
        target = contents.tree(tree)
        if seen == target:
            return
        check_spelling([*seen, *target])
        for path in target.keys() - seen.keys():
            place = os.path.normpath(f"{folder}/{path}")
            if os.path.isfile(place) or os.path.realpath(place) != place:
                raise OSError(errno.EEXIST, f"a private file or a link is in the way of {path}; move it")
        found = Comparison("outdated", seen=seen)
        with self.views.database.write(durable=False):
            self.plan.staging.on_device_of(root, lambda work: _write(root, name, found, tree, contents, work))
        if not tree:
            atomic.remove_if_hollow(folder)

    def set_aside(self, root: RootFolder, name: str, found: Comparison, *, defer: bool = False) -> str | None:
        """Moves an edit out of a folder, and restores that. Returns where the edit is, if there was one.

        With `defer` it stays in the work folder, from which a later sweep saves it.
        """
        folder, base = root.folder(name), found.placed.tree if found.placed else ""

        def move(work: str) -> DisplacedFiles:
            aside = DisplacedFiles(work, time.time_ns(), root.id, name, base, defer)
            os.makedirs(aside.path)
            if is_no_plain_folder(folder):
                os.rename(folder, f"{aside.path}/{name}")
            else:
                _move_out(found.private or PrivateFiles(folder, generated=True), "", aside.path)
            return aside

        with self.views.database.write(durable=False):
            if self.restore(root, name).verdict != "edited":
                return None  # Another process was here first.
            aside = self.plan.staging.on_device_of(root, move)
            place = None if defer else self.plan.staging.set_aside(aside)
            self.restore(root, name)
            finished = aside.finish()
        return place or finished.path

    def unaccounted(self, aside: DisplacedFiles) -> list[str]:
        """The displaced files whose bytes exist nowhere else. A deferred edit needs all of its own."""
        found, root = _scan_of(aside), self.manifest.root(aside.root)
        is_checked_out = root and self.targets.is_pinned(root)

        def is_held(content: bytes) -> bool:
            forms = line_ending_forms(content) if is_checked_out else [content]
            return any(self.views.erasures.accounts_for(digest_of(form)) for form in forms)

        try:
            files = found.read().items()
            paths = [
                path for path, it in files if aside.is_deferred or (it.content and not is_held(it.content))
            ]
        except SkillError:
            paths = list(found.files)
        return [path for path in paths if not self.plan.staging.has_set_aside(aside, path)]

    def late_edit(self, aside: DisplacedFiles, paths: Sequence[str]) -> DiskEdit:
        """What an editor wrote to these files once displaced, or a deferred edit. Raises if unreadable."""
        root = self.manifest.root(aside.root)
        placed = root and (self.manifest.placed(root, aside.name) or self._suspended_in(root, aside.name))
        if not placed:
            raise NotFoundError("its skill is pinned, or gone from there")
        files = self.views.contents().files(base := aside.tree or placed.tree)
        found = _scan_of(aside).with_modes_of(files)
        late = {path: found.read_file(path) for path in paths if path in found.files}
        is_whole = aside.is_deferred and aside.tree and find_document(late)
        key = SkillKey(placed.scope, aside.name)
        return DiskEdit(key, late if is_whole else files | late, base, is_blind=not aside.tree)

    def _suspended_in(self, root: RootFolder, name: str) -> SkillView | None:
        """The skill that a live folder lacks because it is suspended. It can still be changed."""
        scopes = () if self.targets.is_pinned(root) else root.scopes
        skills = (self.views.skills.get(SkillKey(scope, name)) for scope in scopes)
        return next((it for it in skills if it and it.suspended), None)

    def _bring_up_to_date(
        self, root: RootFolder, name: str, saved: Comparison | None, listed: _Listed
    ) -> Comparison:
        """The caller holds the store's lock."""
        # Another process may have narrowed or removed a target since it was read.
        if (current := self.manifest.root(root.id) if root.kind == "target" else root) is None:
            return Comparison("current")
        root, contents = current, self.views.contents()
        wanted = self.plan.wanted(root, name)
        recorded = self.manifest.placed(root, name)
        if saved and (saved.placed and saved.placed.tree) != (recorded and recorded.tree):
            saved = None  # Another process has written the folder since.
        found = saved or self.compare(root, name, recorded, wanted, contents)
        if found.verdict == "occupied" and found.placed:
            self.manifest.place(root, name, None)
            listed[root].append(None)
        if not saved and found.verdict != "outdated":
            return found
        tree, fingerprint = wanted.tree if wanted else None, found.fingerprint
        if is_written := bool(changed_paths(found.seen, contents.tree(tree))):
            self.plan.staging.on_device_of(root, lambda work: _write(root, name, found, tree, contents, work))
        # One that was taken under another revision's ignore rules is not trusted either.
        if is_written or fingerprint.stamp is None or not found.placed or found.placed.tree != tree:
            fingerprint = Fingerprint.of_written(contents.tree(tree))
        if not wanted and (found.placed or found.seen):
            atomic.remove_if_hollow(root.folder(name))
        if not (wanted and found.seen and recorded) and (wanted or found.placed):
            listed[root].append(name if wanted and not found.seen and not recorded else None)
        self.manifest.place(root, name, wanted and Placement(wanted.scope, wanted.tree, fingerprint))
        return found


def _scan_of(aside: DisplacedFiles) -> FolderScan:
    return scan_folder(aside.path, NoPrivateFiles(aside.path, generated=True))


def _move_out(private: PrivateFiles, inner: str, destination: str) -> None:
    for entry in list(os.scandir(f"{private.folder}/{inner}")):
        path = inner + entry.name
        if private.include(path, is_folder=leads_to_folder(entry)):
            continue
        if entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK | os.X_OK):
            _move_out(private, f"{path}/", destination)
            atomic.remove_if_hollow(entry.path)
            continue
        with suppress(FileNotFoundError):
            is_new_file = path not in private.approved and entry.is_file(follow_symlinks=False)
            if not (is_new_file and is_being_saved(entry.path, entry.stat())):
                os.makedirs(f"{destination}/{inner}", exist_ok=True)
                os.rename(entry.path, f"{destination}/{path}")


def _write(
    root: RootFolder, name: str, found: Comparison, tree: str | None, contents: Contents, work: str
) -> None:
    folder = root.folder(name)
    if not found.seen and not os.path.lexists(folder):
        if tree:
            atomic.create_folder(folder, contents.files(tree), work)
        return
    target = contents.tree(tree)
    # Removals go first, since a file may be making way for a folder of its name.
    paths = sorted(changed_paths(found.seen, target), key=target.__contains__)
    if root.kind == "source":
        # A private file that got into a revision was its owner's first, and stays when it leaves the skill.
        private = PrivateFiles(folder)
        paths = [path for path in paths if path in target or not private.include(path)]
    aside = DisplacedFiles(
        work, time.time_ns(), root.id, name, found.placed.tree if found.placed else tree or ""
    )
    for path in paths:
        file = File(contents.read(target[path].digest), target[path].executable) if path in target else None
        place = _place_of(root, folder, path, found, removing=file is None)
        # Where someone saves at this very moment their file stays, and the next look finds it.
        with suppress(FileExistsError):
            atomic.replace_file(place, file, f"{aside.path}/{path}", work)
        if file is None:
            _prune_empty_folders(folder, path)
    aside.finish()


def _prune_empty_folders(folder: str, path: str) -> None:
    with suppress(OSError):
        while path := path.rpartition("/")[0]:
            os.rmdir(f"{folder}/{path}")


def _place_of(root: RootFolder, folder: str, path: str, found: Comparison, *, removing: bool) -> str:
    for link in found.unfollowed:
        if f"{path}/".startswith(f"{link}/"):
            raise OSError(errno.ELOOP, f"{link} is a link that leads outside the skill; remove it")
    place = f"{folder}/{path}"
    if os.path.isdir(place) and scan_folder(place, NoPrivateFiles(place)).files:
        raise OSError(
            errno.EISDIR, f"the folder {path} has private files, and a file needs its name; move it"
        )
    # In someone's own folder, a link stays a link.
    return os.path.realpath(place) if root.kind == "source" and not removing else place
