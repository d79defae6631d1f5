"""Comparing a skill's folder with what it should hold."""

import errno
import os
import stat
import sys
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import (
    Files,
    Tree,
    TreeEntry,
    digest_of,
    encode_tree,
    find_document,
    tree_of,
)
from skilltrail.projections.folders import atomic
from skilltrail.projections.folders.lock import is_shared_link, shared_folder
from skilltrail.projections.folders.manifest import Placement, RootFolder
from skilltrail.projections.folders.plan import DiskEdit, FolderPlan
from skilltrail.projections.folders.scan import (
    NO_FINGERPRINT,
    Fingerprint,
    PrivateFiles,
    scan_folder,
)
from skilltrail.projections.skills import SkillView


class Comparison(NamedTuple):
    """What a folder holds, against what it should. The verdict is one of:

    - current: nothing to do.
    - outdated: the history holds all that is there, so the folder can be written.
    - edited: there are bytes to save first, in `edit`, or that cannot be read, as `problem` says.
    - occupied: the folder is someone else's.
    - tracked: git tracks the folder, so it is left as it is.
    """

    verdict: Literal["current", "outdated", "edited", "occupied", "tracked"]
    placed: Placement | None = None
    seen: Tree = {}
    fingerprint: Fingerprint = NO_FINGERPRINT
    unfollowed: Collection[str] = ()
    edit: DiskEdit | None = None
    problem: str | None = None
    private: PrivateFiles | None = None


class Inspector:
    """Compares folders with the plan. It writes nothing."""

    def __init__(self, plan: FolderPlan) -> None:
        self.plan = plan
        self.views, self.manifest, self.targets = plan.views, plan.manifest, plan.targets

    def is_tracked(self, root: RootFolder, name: str) -> bool:
        """Whether git tracks any of a skill's files, or its folder is a checkout."""
        folder = root.folder(name)
        is_checkout = root.kind != "source" and os.path.lexists(f"{folder}/.git")
        return (is_checkout and not os.path.islink(folder)) or name in self.targets.tracked(root)

    def private_files(self, root: RootFolder, name: str, contents: Contents) -> PrivateFiles:
        """The rules of the revision that was placed, and of the latest one, be it archived."""
        return self._private_files(root, name, self.manifest.placed(root, name), None, contents)

    def _private_files(
        self,
        root: RootFolder,
        name: str,
        placed: Placement | None,
        wanted: SkillView | None,
        contents: Contents,
    ) -> PrivateFiles:
        latest = wanted or self.plan.winner(root, name) or next(iter(self.plan.skills(root, name)), None)
        trees = [_tree_unless_erased(it.tree, contents) for it in (latest, placed) if it and it.tree]
        private = PrivateFiles(
            root.folder(name), filter(None, trees), contents, generated=root.kind != "source"
        )
        if placed and private.generated and trees[-1] is None:
            private.note_erased(placed.fingerprint.files(), self.views.erasures.accounts_for)
        return private

    def compare(
        self,
        root: RootFolder,
        name: str,
        placed: Placement | None,
        wanted: SkillView | None,
        contents: Contents,
    ) -> Comparison:
        """Raises OSError if the folder cannot be compared just now."""
        folder = root.folder(name)
        if root.kind != "source":
            if not placed and not wanted and not self.plan.may_be_a_copy(root, name):
                return Comparison("current")
            if (
                not placed
                and is_shared_link(root.path, name)
                and self.manifest.root_at(shared_folder(root.path))
            ):
                return Comparison("current")  # It is kept in the folder that the link leads to.
            if self.is_tracked(root, name):
                return Comparison("tracked", placed)
            if (is_elsewhere := os.path.islink(root.path)) or is_no_plain_folder(folder):
                if wanted and root.is_served and not is_elsewhere:
                    return Comparison("edited", placed, problem="it is a link or a file, and not a folder.")
                return Comparison("occupied" if placed or wanted else "current", placed)
        base = _tree_unless_erased(placed.tree, contents) if placed else None
        target = contents.tree(wanted.tree) if wanted else {}
        check_spelling([*(base or ()), *target])
        atomic.check_writable(folder, target)
        if placed and base and placed.fingerprint.holds(folder):
            return Comparison(
                "current" if _is_up_to_date(placed, wanted) else "outdated", placed, base, placed.fingerprint
            )
        private = self._private_files(root, name, placed, wanted, contents)
        try:
            listing = scan_folder(folder, private)
            if base and root.kind != "source":
                listing = listing.without_unfinished(known=base)
            files = listing.read()
        except (InvalidInputError, PermissionError) as error:
            if placed or root.kind == "source" or (wanted and root.is_served):
                return Comparison("edited", placed, problem=str(error), private=private)
            return Comparison("occupied" if wanted else "current")
        found = Comparison(
            "outdated", placed, tree_of(files), listing.fingerprint, listing.unfollowed, private=private
        )
        if not placed:
            return self._without_record(found, root, name, wanted, files)
        return self._against_record(found, placed, root, name, wanted, files, contents)

    def _against_record(
        self,
        found: Comparison,
        placed: Placement,
        root: RootFolder,
        name: str,
        wanted: SkillView | None,
        files: Files,
        contents: Contents,
    ) -> Comparison:
        base, target = _tree_unless_erased(placed.tree, contents), contents.tree(wanted and wanted.tree)
        if _is_up_to_date(placed, wanted):
            if found.seen == target and found.fingerprint.stamp == placed.fingerprint.stamp:
                return found._replace(verdict="current")
            if root.kind == "source" and not find_document(files):
                return Comparison("current")  # Moved away or deleted by its owner, whose folder it is.
        if found.seen in (target, base) or not files:
            return found
        key = SkillKey(placed.scope, name)
        if base is None:
            held = all(self.views.erasures.accounts_for(entry.digest) for entry in found.seen.values())
            return found if held else found._replace(verdict="edited", problem="its skill was erased")
        ours = [base, target, *self._passed_over(key, placed.tree, contents)]
        edited = self._edited_tree(root, name, found.seen, ours)
        if edited == base:
            return found
        unchanged = contents.files(
            placed.tree, (path for path in edited if edited[path] != found.seen.get(path))
        )
        edit = DiskEdit(key, {path: unchanged.get(path) or files[path] for path in edited}, placed.tree)
        return found._replace(verdict="edited", edit=edit)

    def _without_record(
        self, found: Comparison, root: RootFolder, name: str, wanted: SkillView | None, files: Files
    ) -> Comparison:
        digest = digest_of(encode_tree(found.seen))
        if not files or (wanted and digest == wanted.tree):
            return found
        if root.kind == "source" and not find_document(files):
            # Its owner's files stayed when the skill was taken away, and stay when it is restored.
            target = self.views.contents().tree(wanted and wanted.tree)
            theirs = {path: target[path] for path in files if path in target}
            return found._replace(seen=theirs) if wanted else Comparison("current")
        if root.kind == "source":
            return found._replace(verdict="edited", edit=DiskEdit(SkillKey(root.scopes[0], name), files))
        marker = self.targets.marker(root.path)
        is_listed = marker is not None and name in marker.names
        revision = self._revision_in(root, name, digest)
        # The last copy of an erased revision is taken away only if it is known to be ours.
        if revision and (wanted or is_listed or self.views.has_blob(revision.tree)):
            return found._replace(placed=revision)
        if wanted and root.is_served:
            # The approved files that are not there were never written, so nobody removed them.
            approved = self.views.contents().files(wanted.tree)
            if (merged := {**approved, **files}) == approved:
                return found
            edit = DiskEdit(wanted.key, merged, wanted.tree, is_blind=True)
            return found._replace(verdict="edited", edit=edit)
        if wanted and is_listed:
            # A copy of our folder, edited before it was found.
            return found._replace(verdict="edited", edit=DiskEdit(wanted.key, files, wanted.tree))
        return Comparison("occupied" if wanted else "current")

    def _revision_in(self, root: RootFolder, name: str, digest: str) -> Placement | None:
        """The revision with this tree, of a skill of this name in the root's scopes."""
        scopes = (it for it in root.scopes if self.views.audit.was_revision(SkillKey(it, name), digest))
        return next((Placement(scope, digest, NO_FINGERPRINT) for scope in scopes), None)

    def _passed_over(self, key: SkillKey, placed: str, contents: Contents) -> list[Tree]:
        """The revisions since the one that was placed. A write of any of them may have been cut short."""
        skill = self.views.skills.get(key)
        if key.is_source or not skill or (skill.tree, skill.status) == (placed, "active"):
            return []
        newest_first = (str(entry.digest) for entry in reversed(self.views.audit.revisions(key)))
        trees = (_tree_unless_erased(tree, contents) for tree in takewhile(placed.__ne__, newest_first))
        return list(filter(None, trees))

    def _edited_tree(
        self, root: RootFolder, name: str, seen: Tree, ours: Sequence[Tree]
    ) -> dict[str, TreeEntry]:
        """The first of `ours` with what a person changed, leaving out what a half-finished write did."""
        base, digest = ours[0], digest_of(encode_tree(ours[0]))
        edited = dict(base)
        being_deleted = not find_document(seen)
        for path in seen.keys() | base.keys():
            entry = seen.get(path)
            if any(entry == tree.get(path) for tree in ours):
                continue
            if entry:
                edited[path] = entry
            elif not being_deleted and not self.plan.staging.is_displaced(root, name, digest, path):
                del edited[path]
        return edited


def _is_up_to_date(placed: Placement, wanted: SkillView | None) -> bool:
    return wanted is not None and (placed.scope, placed.tree) == (wanted.scope, wanted.tree)


def check_spelling(paths: Sequence[str]) -> None:
    """Refuses a path that this process would spell otherwise than others, taking theirs for an edit."""
    if sys.getfilesystemencoding() != "utf-8" and not all(map(str.isascii, paths)):
        raise OSError(errno.EILSEQ, "a file's name needs UTF-8, which this locale lacks; set PYTHONUTF8=1")


def is_no_plain_folder(path: str) -> bool:
    """Writing through a link would change a folder that lies somewhere else."""
    try:
        return stat.S_IFMT(os.lstat(path).st_mode) in (stat.S_IFLNK, stat.S_IFREG)
    except OSError:
        return False


def _tree_unless_erased(digest: str, contents: Contents) -> Tree | None:
    try:
        return contents.tree(digest)
    except ErasedError:
        return None
