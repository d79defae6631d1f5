"""What a change would do to a skill as it stands now."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Protocol

from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, InvalidInputError, StaleError
from skilltrail.domain.text.merge import merge
from skilltrail.domain.tree import Entry, File, Tree, changed_paths
from skilltrail.domain.validation import check_shape

Action = Literal[
    "create",
    "import",
    "edit",
    "patch",
    "write_file",
    "remove_file",
    "rollback",
    "archive",
    "delete",
    "restore",
]
Status = Literal["absent", "active", "archived", "deleted"]

REMOVALS = ("archive", "delete")
# These change whether a skill is live, and make no revision.
STATUS_CHANGES = (*REMOVALS, "restore")
# These bring no text of their own, so there is nothing in them to merge or to edit.
TEXTLESS = (*STATUS_CHANGES, "rollback")


class Standing(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def tree(self) -> str | None: ...


class Intent(Protocol):
    @property
    def action(self) -> Action: ...
    @property
    def base(self) -> str | None: ...
    @property
    def tree(self) -> str: ...
    @property
    def permanent(self) -> bool: ...


def landing(skill: Standing, change: Intent, contents: Contents) -> str:
    """The tree that approving now would leave (for a removal, the one that it would remove).

    Raises StaleError where the skill has moved on in a way that cannot be merged.
    """
    name = skill.name
    if change.base is None:
        if skill.status == "active":
            raise StaleError(f"'{name}' was created by someone else meanwhile")
        return change.tree
    wanted = ("archived",) if change.action == "restore" else ("active",)
    if skill.status not in wanted and not (change.permanent and skill.status == "archived"):
        state = "not approved yet" if skill.status == "absent" else f"{skill.status} now"
        raise StaleError(f"'{name}' is {state}")
    if skill.tree == change.base:
        return change.tree
    if change.action in TEXTLESS:
        raise StaleError(f"'{name}' has changed since")
    try:
        return _merged(skill, change, contents)
    except (InvalidInputError, ErasedError) as error:
        raise StaleError(f"it cannot be merged with later changes ({str(error).rstrip('.')})") from None


def merged_tree(skill: Standing, change: Intent, contents: Contents) -> tuple[Tree, list[str]]:
    """The three-way merge, and the paths where the two sides overlap. Those hold conflict markers."""
    tree, conflicts = dict(contents.tree(skill.tree)), []
    for path, file, clean in _merge_files(skill, change, contents):
        if not clean:
            conflicts.append(path)
        if file is None:
            del tree[path]
        else:
            tree[path] = contents.add_file(file)
    return tree, conflicts


def _merged(skill: Standing, change: Intent, contents: Contents) -> str:
    current = contents.tree(skill.tree)
    tree, conflicts = merged_tree(skill, change, contents)
    if conflicts:
        raise StaleError(f"it overlaps a later change to {conflicts[0]}")
    if tree == current and change.action != "import":
        raise StaleError(f"'{skill.name}' already has this change")
    check_shape(skill.name, current, tree, contents)
    return contents.add_tree(tree)


def _merge_files(
    skill: Standing, change: Intent, contents: Contents
) -> Iterator[tuple[str, File | None, bool]]:
    """For each path that the change would alter: its merged file (None: removed), and whether cleanly."""
    base, ours, theirs = map(contents.tree, (change.base, skill.tree, change.tree))
    for path in changed_paths(base, theirs):
        was, now, wanted = base.get(path), ours.get(path), theirs.get(path)
        if now == wanted:
            continue
        if now == was or now is None or wanted is None:
            yield path, wanted and File(contents.read(wanted.digest), wanted.executable), now == was
        else:
            yield path, *_merge_file(was, now, wanted, contents)


def _merge_file(was: Entry | None, now: Entry, wanted: Entry, contents: Contents) -> tuple[File, bool]:
    # With its base erased, a merge is an ordinary conflict that a reviewer can resolve.
    original = (was and contents.find(was.digest)) or b""
    merged = merge(original, contents.read(now.digest), contents.read(wanted.digest))
    executable = wanted.executable if was and was.executable == now.executable else now.executable
    return File(merged.content, executable), not merged.conflicts
