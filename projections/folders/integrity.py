"""The generated folders against the history, byte for byte, with nothing written."""

import os

from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.integrity import IntegrityError
from skilltrail.domain.tree import Tree, TreeEntry, changed_paths, tree_of
from skilltrail.projections.folders.inspector import Inspector
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.scan import HAS_EXECUTABLE_BIT, scan_folder


def compare_folders(inspector: Inspector, root: RootFolder) -> int:
    """Returns the number of folders that were compared, and raises for the first that differs."""
    if inspector.targets.is_pinned(root):
        return 0  # It follows its lock, which `sync --check` compares it with.
    differing, fingerprints = inspector.plan.compare(root)
    names = sorted((*differing, *(name for name, *_ in fingerprints)))
    for name in names:
        if _difference(inspector, root, name):
            # Folders are written under this lock, so a second look cannot catch one half done.
            with inspector.views.database.write(durable=False):
                if difference := _difference(inspector, root, name):
                    raise IntegrityError(
                        "folder",
                        f"The folder {root.folder(name)} differs from the history: {difference}. "
                        "`skilltrail reload` keeps any edit as a proposal and puts the approved files back.",
                    )
    return len(names)


def _difference(inspector: Inspector, root: RootFolder, name: str) -> str | None:
    wanted, placed = inspector.plan.wanted(root, name), inspector.manifest.placed(root, name)
    folder = root.folder(name)
    if not placed and (not wanted or (root.kind == "target" and os.path.lexists(folder))):
        return None  # Someone else's.
    contents = inspector.views.contents()
    try:
        if inspector.is_tracked(root, name):
            return None
        if os.path.islink(folder):
            return "it is a link"
        found = scan_folder(folder, inspector.private_files(root, name, contents))
        if found.unfollowed:
            return f"{found.unfollowed[0]} is a link that was added"
        seen = _comparable(tree_of(found.read()))
    except (InvalidInputError, OSError) as error:
        return f"it cannot be read ({str(error).rstrip('.')})"
    target = _comparable(contents.tree(wanted and wanted.tree))
    if seen == target:
        return None
    if _is_undelivered(inspector, root, name):
        try:
            if seen == _comparable(contents.tree(placed and placed.tree)):
                return None
        except ErasedError:
            return None
    path = changed_paths(seen, target)[0]
    return f"{path} was {'added' if path not in target else 'changed' if path in seen else 'removed'}"


def _is_undelivered(inspector: Inspector, root: RootFolder, name: str) -> bool:
    """Whether a change is committed whose writer has not got to the folders yet, or the root is new."""
    if root in inspector.manifest.unchecked() and not inspector.manifest.placed(root, name):
        return True
    delivered = inspector.manifest.position()
    return any(s.position > delivered and s.scope in root.scopes for s in inspector.views.skills.named(name))


def _comparable(tree: Tree) -> Tree:
    return tree if HAS_EXECUTABLE_BIT else {path: TreeEntry(entry.digest) for path, entry in tree.items()}
