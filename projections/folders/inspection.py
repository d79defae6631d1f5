"""Comparing one skill's folder with what it should hold."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.traits import decode_traits
from skilltrail.domain.tree import (
    Entry,
    File,
    Files,
    Tree,
    digest_of,
    encode_tree,
    find_document,
    tree_of,
)
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.folders.manifest import Manifest, Placement, RootFolder
from skilltrail.projections.folders.private_files import PrivateFiles
from skilltrail.projections.folders.survey import HAS_EXECUTABLE_BIT, NO_FINGERPRINT, Fingerprint, survey
from skilltrail.projections.folders.targets import Targets
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views


class DiskEdit(NamedTuple):
    key: SkillKey
    files: Files
    base: str | None
    # Found only after its file was moved aside, so a newer edit may already be on record.
    late: bool = False
    # The folder of a skill that is new to the history, and was put in a write path.
    found_at: str | None = None


class Comparison(NamedTuple):
    """The verdict is one of:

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


class Inspector(NamedTuple):
    views: Views
    trail: AuditTrail
    manifest: Manifest
    targets: Targets
    # Whether a write that was cut short has moved this path of this skill aside.
    is_displaced: Callable[[RootFolder, str, str], bool]

    def wanted(self, root: RootFolder, name: str) -> SkillView | None:
        """The skill that a root should hold under this name."""
        skill = self._winner(root, name)
        return None if skill and self._ignored_by(root, skill) else skill

    def left_out(self, root: RootFolder) -> dict[str, list[str]]:
        """The people-only skills that a root must not hold, each with the harnesses at fault."""
        # Only the traits of a people-only skill start with a letter.
        query = "SELECT DISTINCT name FROM skills WHERE traits > char(32) AND status = 'active' ORDER BY name"
        rows = self.views.database.rows(query) if self.targets.readers(root) else []
        skills = filter(None, (self._winner(root, name) for (name,) in rows))
        return {skill.name: harnesses for skill in skills if (harnesses := self._ignored_by(root, skill))}

    def is_tracked(self, root: RootFolder, name: str) -> bool:
        is_checkout = root.kind != "source" and os.path.lexists(f"{root.folder(name)}/.git")
        return is_checkout or name in self.targets.tracked(root)

    def private_files(self, root: RootFolder, name: str, contents: Contents) -> PrivateFiles:
        """The rules of the revision that was placed, and of the latest one, be it archived."""
        placed = self.manifest.placed(root, name)
        latest = self._winner(root, name) or next(iter(self._skills(root, name)), None)
        trees = [_tree_unless_erased(it.tree, contents) for it in (latest, placed) if it and it.tree]
        was_stored = self.views.erasures.accounts_for if placed and trees[-1] is None else None
        generated = root.kind != "source"
        return PrivateFiles(
            root.folder(name), filter(None, trees), contents, generated=generated, was_stored=was_stored
        )

    def revision_in(self, root: RootFolder, name: str, seen: Tree) -> Placement | None:
        """The revision that has exactly these files, of a skill of this name in the root's scopes."""
        digest = digest_of(encode_tree(seen))
        keys = (SkillKey(scope, name) for scope in root.scopes)
        return next(
            (Placement(k.scope, digest, NO_FINGERPRINT) for k in keys if self.trail.was_revision(k, digest)),
            None,
        )

    def may_be_a_copy(self, root: RootFolder, name: str) -> bool:
        """Whether a folder that is not on record may be ours all the same: copied, or back from a stash."""
        if root.kind == "target" and not self.targets.has_made(root, name):
            return False
        return bool(self._skills(root, name)) and os.path.isdir(root.folder(name))

    def compare(
        self, root: RootFolder, name: str, wanted: SkillView | None, contents: Contents
    ) -> Comparison:
        placed, folder = self.manifest.placed(root, name), root.folder(name)
        if root.kind != "source":
            if not placed and not wanted and not self.may_be_a_copy(root, name):
                return Comparison("current")
            if self.is_tracked(root, name):
                return Comparison("tracked", placed)
            if _is_no_plain_folder(folder) or os.path.islink(root.path):
                return Comparison("occupied" if placed or wanted else "current", placed)
        base = _tree_unless_erased(placed.tree, contents) if placed else None
        target = contents.tree(wanted.tree) if wanted else {}
        _check_spelling([*(base or ()), *target])
        if placed and base and placed.fingerprint.holds(folder):
            return Comparison(
                "current" if _is_up_to_date(placed, wanted) else "outdated", placed, base, placed.fingerprint
            )
        private = self.private_files(root, name, contents)
        try:
            found = survey(folder, private)
            if base and root.kind != "source":
                found = found.without_unfinished(known=base)
            files = found.read()
        except (InvalidInputError, PermissionError) as error:
            if placed or root.kind == "source":
                return Comparison("edited", placed, problem=str(error), private=private)
            return Comparison("occupied" if wanted else "current")
        files = _with_known_modes(files, {**target, **(base or {})})
        comparison = Comparison(
            "outdated", placed, tree_of(files), found.fingerprint, found.unfollowed, private=private
        )
        if not placed:
            return self._without_record(comparison, root, name, wanted, files)
        return self._against_record(comparison, placed, root, name, wanted, files, contents)

    def _against_record(
        self,
        comparison: Comparison,
        placed: Placement,
        root: RootFolder,
        name: str,
        wanted: SkillView | None,
        files: Files,
        contents: Contents,
    ) -> Comparison:
        base, target = _tree_unless_erased(placed.tree, contents), contents.tree(wanted and wanted.tree)
        if _is_up_to_date(placed, wanted):
            if comparison.seen == target and comparison.fingerprint == placed.fingerprint:
                return comparison._replace(verdict="current")
            if root.kind == "source" and not find_document(files):
                return Comparison("current")  # Moved away or deleted by its owner, whose folder it is.
        if comparison.seen in (target, base) or not files:
            return comparison
        key = SkillKey(placed.scope, name)
        if base is None:
            held = all(self.views.erasures.accounts_for(entry.digest) for entry in comparison.seen.values())
            return (
                comparison if held else comparison._replace(verdict="edited", problem="its skill was erased")
            )
        ours = [base, target, *self._passed_over(key, placed.tree, contents)]
        edited = self._edited_tree(root, name, comparison.seen, ours)
        if edited == base:
            return comparison
        unchanged = contents.files(
            placed.tree, (path for path in edited if edited[path] != comparison.seen.get(path))
        )
        edit = DiskEdit(key, {path: unchanged.get(path) or files[path] for path in edited}, placed.tree)
        return comparison._replace(verdict="edited", edit=edit)

    def _without_record(
        self, comparison: Comparison, root: RootFolder, name: str, wanted: SkillView | None, files: Files
    ) -> Comparison:
        if not files or (wanted and digest_of(encode_tree(comparison.seen)) == wanted.tree):
            return comparison
        if root.kind == "source" and not find_document(files):
            # Its owner's files stayed when the skill was taken away, and stay when it is restored.
            target = self.views.contents().tree(wanted and wanted.tree)
            theirs = {path: target[path] for path in files if path in target}
            return comparison._replace(seen=theirs) if wanted else Comparison("current")
        if root.kind == "source":
            return comparison._replace(
                verdict="edited", edit=DiskEdit(SkillKey(root.scopes[0], name), files, None)
            )
        marker = self.targets.marker(root.path)
        is_listed = marker is not None and name in marker.names
        revision = self.revision_in(root, name, comparison.seen)
        # The last copy of an erased revision is taken away only if it is known to be ours.
        if revision and (wanted or is_listed or self.views.has_blob(revision.tree)):
            return comparison._replace(placed=revision)
        if wanted and is_listed:
            # A copy of our folder, edited before it was found.
            edit = DiskEdit(wanted.key, files, wanted.tree)
            return comparison._replace(verdict="edited", edit=edit)
        return Comparison("occupied" if wanted else "current")

    def _skills(self, root: RootFolder, name: str) -> list[SkillView]:
        return list(filter(None, (self.views.skills.get(SkillKey(scope, name)) for scope in root.scopes)))

    def _winner(self, root: RootFolder, name: str) -> SkillView | None:
        return next(
            (it for it in self._skills(root, name) if it.status == "active" and root.takes(*it.key)), None
        )

    def _ignored_by(self, root: RootFolder, skill: SkillView) -> list[str]:
        traits = decode_traits(skill.traits)
        return traits.ignored_by(self.targets.readers(root)) if traits.hidden else []

    def _passed_over(self, key: SkillKey, placed: str, contents: Contents) -> list[Tree]:
        """The revisions since the one that was placed. A write of any of them may have been cut short."""
        skill = self.views.skills.get(key)
        if key.is_source or not skill or (skill.tree, skill.status) == (placed, "active"):
            return []
        newest_first = (str(entry.digest) for entry in reversed(self.trail.revisions(key)))
        trees = (_tree_unless_erased(tree, contents) for tree in takewhile(placed.__ne__, newest_first))
        return list(filter(None, trees))

    def _edited_tree(self, root: RootFolder, name: str, seen: Tree, ours: Sequence[Tree]) -> dict[str, Entry]:
        """The first of `ours` with what a person changed, leaving out what a half-finished write did."""
        base = ours[0]
        edited = dict(base)
        being_deleted = not find_document(seen)
        for path in seen.keys() | base.keys():
            entry = seen.get(path)
            if any(entry == tree.get(path) for tree in ours):
                continue
            if entry:
                edited[path] = entry
            elif not being_deleted and not self.is_displaced(root, name, path):
                del edited[path]
        return edited


def _is_up_to_date(placed: Placement, wanted: SkillView | None) -> bool:
    return wanted is not None and (placed.scope, placed.tree) == (wanted.scope, wanted.tree)


def _check_spelling(paths: Sequence[str]) -> None:
    """This process would give such a file another name than others do, and take theirs for an edit."""
    if sys.getfilesystemencoding() != "utf-8" and not all(map(str.isascii, paths)):
        raise OSError(errno.EILSEQ, "a file's name needs UTF-8, which this locale lacks; set PYTHONUTF8=1")


def _is_no_plain_folder(path: str) -> bool:
    """Writing through a link would change a folder that lies somewhere else."""
    return os.path.islink(path) or os.path.isfile(path)


def _tree_unless_erased(digest: str, contents: Contents) -> Tree | None:
    try:
        return contents.tree(digest)
    except ErasedError:
        return None


def _with_known_modes(files: dict[str, File], known: Tree) -> dict[str, File]:
    if HAS_EXECUTABLE_BIT:
        return files
    return {
        path: File(file.content, path in known and known[path].executable) for path, file in files.items()
    }
