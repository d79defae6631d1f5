"""Connecting a harness, and recording the skills that it takes from a folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of_files
from skilltrail.projections.folders.atomic import write_whole
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import source_key
from skilltrail.service.delivery.syncing import (
    Synced,
    add_target,
    check_target,
    stop_syncing,
    sync_targets,
    target_at,
)
from skilltrail.service.library import Library
from skilltrail.service.tracing import Use, record_use

# The new content of a harness's settings files, by path. None removes a file.
SettingsFiles = Mapping[str, bytes | None]


def is_connected(library: Library, harness: str, folder: str, *, check: bool = False) -> bool:
    """Whether the folder is synced for the harness. With `check`, it raises if it could not be."""
    if check:
        check_target(library, folder)
    root = target_at(library, folder)
    return bool(root and harness in library.folders.targets.terms(root).wanted_by)


def connect(
    library: Library, harness: str, folder: str, files: SettingsFiles, agents: Sequence[str]
) -> Synced:
    """Syncs the folder, with what `agents` have learned, then writes the settings."""
    (synced,) = sync_targets(library, [add_target(library, folder, harness, agent_scopes=agents)])
    _write(files)
    return synced


def disconnect(library: Library, harness: str, folder: str, files: SettingsFiles) -> Synced | None:
    """Undoes `connect`, and removes the folders that this leaves empty."""
    synced = stop_syncing(library, folder, harness) if is_connected(library, harness, folder) else None
    _write(files)
    for path in (folder, *files):
        with suppress(OSError):
            os.rmdir(os.path.dirname(path))
    return synced


def digest_of_folder(library: Library, folder: str) -> str | None:
    """That of a skill's files on the disk, without the private ones. None if they can be no revision."""
    parent, name = os.path.split(folder)
    with suppress(SkillError, OSError):
        root = library.folders.manifest.root_at(parent)
        private = library.folders.inspector.private_files(root, name, library.contents()) if root else None
        return digest_of_files(scan_folder(folder, private).read())
    return None


def record_folder_use(library: Library, folder: str, digest: str | None, run_id: str | None) -> Use:
    """Records a use of the revision with exactly that digest. An edit that nobody approved is no revision."""
    parent, name = os.path.split(folder)
    root = library.folders.manifest.root_at(parent)
    placed = root and library.folders.manifest.placed(root, name)
    key = SkillKey(placed.scope, name) if placed else source_key(folder, name)
    for scope in (key.scope, *(root.scopes if root else ())):
        if digest and (entry := library.trail.revision_with(SkillKey(scope, name), digest)):
            return record_use(library, entry.key, entry.revision, digest, run_id=run_id)
    return record_use(library, key, None, None, run_id=run_id)


def _write(files: SettingsFiles) -> None:
    for path, content in files.items():
        if content is None:
            os.unlink(path)
        else:
            write_whole(path, content)
