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
from skilltrail.domain.tree import Entry, File, Files, Tree, digest_of, encode_tree, find_document, tree_of
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.folders.manifest import Manifest, Placed, Root
from skilltrail.projections.folders.survey import HAS_EXECUTABLE_BIT, UNWATCHED, Watch, survey
from skilltrail.projections.views import SkillView, Views


class DiskEdit(NamedTuple):
    key: SkillKey
    files: Files
    base: str | None
    # Found only after its file was moved aside, so a newer edit may already be on record.
    late: bool = False


class Look(NamedTuple):
    """The verdict is one of:

    - current: nothing to do.
    - outdated: the history holds all that is there, so the folder can be written.
    - edited: there are bytes to save first, in `edit`, or that cannot be read, as `problem` says.
    - occupied: the folder is someone else's.
    """

    verdict: Literal["current", "outdated", "edited", "occupied"]
    placed: Placed | None = None
    seen: Tree = {}
    watch: Watch = UNWATCHED
    unfollowed: Collection[str] = ()
    edit: DiskEdit | None = None
    problem: str | None = None


class Inspector(NamedTuple):
    views: Views
    trail: AuditTrail
    manifest: Manifest
    # Whether a write that was cut short has moved this path of this skill aside.
    is_aside: Callable[[Root, str, str], bool]

    def wanted(self, root: Root, name: str) -> SkillView | None:
        for scope in root.scopes:
            skill = self.views.skill(SkillKey(scope, name))
            if skill and skill.status == "active" and root.takes(scope, name):
                return skill
        return None

    def look(self, root: Root, name: str, wanted: SkillView | None, contents: Contents) -> Look:
        placed = self.manifest.placed(root, name)
        if not placed and not wanted and root.kind != "source":
            return Look("current")
        if root.kind == "target" and _is_no_plain_folder(root.folder(name)):
            return Look("occupied", placed)
        up_to_date = bool(placed and wanted and (placed.scope, placed.tree) == (wanted.scope, wanted.tree))
        base = _tree_unless_erased(placed.tree, contents) if placed else None
        target = contents.tree(wanted.tree) if wanted else {}
        _check_spelling([*(base or ()), *target])
        if placed and base and placed.watch.holds(root.folder(name)):
            return Look("current" if up_to_date else "outdated", placed, base, placed.watch, ())
        try:
            found = survey(root.folder(name))
            if base and root.kind != "source":
                found = found.without_unfinished(known=base)
            files = found.read()
        except (InvalidInputError, PermissionError) as error:
            return Look(
                "edited" if placed or root.kind == "source" else "occupied", placed, problem=str(error)
            )
        files = _with_known_modes(files, {**target, **(base or {})})
        look = Look("outdated", placed, tree_of(files), found.watch, found.unfollowed)
        if up_to_date and placed and look.seen == target and look.watch == placed.watch:
            return look._replace(verdict="current")
        if root.kind == "source" and up_to_date and not find_document(files):
            return Look("current")  # Moved away or deleted by its owner, whose folder it is.
        if look.seen in (target, base) or not files:
            return look
        if not placed:
            return self._without_record(look, root, name, wanted, files)
        key = SkillKey(placed.scope, name)
        if base is None:
            held = all(self.views.accounts_for(entry.digest) for entry in look.seen.values())
            return look if held else look._replace(verdict="edited", problem="its skill was erased")
        ours = [base, target, *self._passed_over(key, placed.tree, contents)]
        edited = self._edited_tree(root, name, look.seen, ours)
        if edited == base:
            return look
        unchanged = contents.files(
            placed.tree, (path for path in edited if edited[path] != look.seen.get(path))
        )
        edit = DiskEdit(key, {path: unchanged.get(path) or files[path] for path in edited}, placed.tree)
        return look._replace(verdict="edited", edit=edit)

    def _without_record(
        self, look: Look, root: Root, name: str, wanted: SkillView | None, files: Files
    ) -> Look:
        if root.kind == "source":
            return look._replace(verdict="edited", edit=DiskEdit(SkillKey(root.scopes[0], name), files, None))
        if wanted and self.trail.was_revision(wanted.key, digest_of(encode_tree(look.seen))):
            return look
        return look._replace(verdict="occupied")

    def _passed_over(self, key: SkillKey, placed: str, contents: Contents) -> list[Tree]:
        """The revisions since the one that was placed. A write of any of them may have been cut short."""
        skill = self.views.skill(key)
        if key.is_source or not skill or (skill.tree, skill.status) == (placed, "active"):
            return []
        newest_first = (str(entry.digest) for entry in reversed(self.trail.revisions(key)))
        trees = (_tree_unless_erased(tree, contents) for tree in takewhile(placed.__ne__, newest_first))
        return list(filter(None, trees))

    def _edited_tree(self, root: Root, name: str, seen: Tree, ours: Sequence[Tree]) -> dict[str, Entry]:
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
            elif not being_deleted and not self.is_aside(root, name, path):
                del edited[path]
        return edited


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
