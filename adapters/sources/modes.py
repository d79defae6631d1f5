"""Which files of a source are executable, where the disk does not say."""

import os
from contextlib import suppress
from functools import lru_cache

from skilltrail.adapters.sources.git import EXECUTABLE, Git
from skilltrail.adapters.sources.git_address import local_address
from skilltrail.adapters.sources.scratch_files import was_executable
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.tree import Tree
from skilltrail.projections.folders import scan
from skilltrail.projections.folders.git import WorkTree, work_tree_of


def with_modes_of_source(found: scan.FolderScan, known: Tree) -> scan.FolderScan:
    """An archive or a commit says. Any other file stays as it is in `known`, the source's last version."""
    if scan.HAS_EXECUTABLE_BIT:
        return found
    if scan.is_unpacked(found.folder):
        return found._replace(executables={path for path, it in found.files.items() if was_executable(it)})
    work_tree = work_tree_of(os.path.realpath(found.folder))
    committed = _committed_modes(work_tree, work_tree.index_stamp()) if work_tree else {}

    def is_executable(path: str) -> bool:
        was = path in known and known[path].executable
        return committed.get(os.path.realpath(f"{found.folder}/{path}"), was)

    return found._replace(executables=set(filter(is_executable, found.files)))


@lru_cache(maxsize=1)
def _committed_modes(work_tree: WorkTree, _index_stamp: str | None) -> dict[str, bool]:
    """Whether each file of a checkout's commit is executable, by its full path."""
    with suppress(NotFoundError):
        blobs = Git(local_address(work_tree.top), work_tree.git_dir).blobs("HEAD")
        return {os.path.normpath(f"{work_tree.top}/{it.path}"): it.mode == EXECUTABLE for it in blobs}
    return {}
