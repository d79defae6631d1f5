"""The generated folders against the history, byte for byte, with nothing written."""

import os
from collections import Counter
from contextlib import suppress
from typing import Literal

from skilltrail.domain.actors import is_agent
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.integrity import IntegrityError
from skilltrail.domain.scopes import USER
from skilltrail.domain.tree import Tree, TreeEntry, changed_paths, tree_of
from skilltrail.projections.folders.atomic import check_writable
from skilltrail.projections.folders.inspector import Inspector
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.scan import HAS_EXECUTABLE_BIT, scan_folder

# "unwritten": its approved files are yet to come. "skipped": it is someone else's, git's, or gone.
FolderState = Literal["sound", "unwritten", "skipped"]


def count_folders(inspector: Inspector, root: RootFolder) -> Counter[FolderState]:
    """How many of a root's folders are in each state. Raises for the first that differs."""
    if inspector.targets.is_pinned(root):
        return Counter()  # It follows its lock, which `sync --check` compares it with.
    differing, fingerprints = inspector.plan.compare(root)
    names = sorted((*differing, *(name for name, *_ in fingerprints)))
    return Counter(_settled_state(inspector, root, name) for name in names)


def _settled_state(inspector: Inspector, root: RootFolder, name: str) -> FolderState:
    with suppress(IntegrityError):
        return _state(inspector, root, name)
    # Folders are written under this lock, so a second look cannot catch one half done.
    with inspector.views.database.write(durable=False):
        return _state(inspector, root, name)


def _state(inspector: Inspector, root: RootFolder, name: str) -> FolderState:
    wanted, placed = inspector.plan.wanted(root, name), inspector.manifest.placed(root, name)
    folder = root.folder(name)
    if not placed and (not wanted or (root.kind == "target" and os.path.lexists(folder))):
        return "skipped"
    contents = inspector.views.contents()
    try:
        if inspector.is_tracked(root, name):
            return "skipped"
        if os.path.islink(folder):
            raise _differs(root, name, "it is a link")
        check_writable(folder, contents.tree(wanted and wanted.tree))
        found = scan_folder(folder, inspector.private_files(root, name, contents))
        if found.unfollowed:
            raise _differs(root, name, f"{found.unfollowed[0]} is a link that was added")
        seen = _comparable(tree_of(found.read()))
    except (InvalidInputError, OSError) as error:
        raise _differs(root, name, f"it cannot be read ({str(error).rstrip('.')})") from error
    target = _comparable(contents.tree(wanted and wanted.tree))
    if seen == target:
        return "sound" if wanted else "skipped"
    if _is_undelivered(inspector, root, name):
        try:
            if seen == _comparable(contents.tree(placed and placed.tree)):
                return "unwritten"
        except ErasedError:
            return "unwritten"
    path = next((it for it in changed_paths(seen, target) if placed or it in seen), None)
    if path is None:
        raise _differs(root, name, "its files were not written")
    change = "added" if path not in target else "changed" if path in seen else "removed"
    raise _differs(root, name, f"{path} was {change}")


def _differs(root: RootFolder, name: str, difference: str) -> IntegrityError:
    is_a_projects = root.is_served and root.scopes[0] != USER and not is_agent(root.scopes[0])
    where = ", run in its project," if is_a_projects else ""
    return IntegrityError(
        "folder",
        f"The folder {root.folder(name)} differs from the history: {difference}. "
        f"`skilltrail reload`{where} keeps any edit as a proposal and puts the approved files back.",
    )


def _is_undelivered(inspector: Inspector, root: RootFolder, name: str) -> bool:
    """Whether a change is committed whose writer has not got to the folders yet, or the root is new."""
    if root in inspector.manifest.unchecked() and not inspector.manifest.placed(root, name):
        return True
    delivered = inspector.manifest.position()
    return any(s.position > delivered and s.scope in root.scopes for s in inspector.views.skills.named(name))


def _comparable(tree: Tree) -> Tree:
    return tree if HAS_EXECUTABLE_BIT else {path: TreeEntry(entry.digest) for path, entry in tree.items()}
