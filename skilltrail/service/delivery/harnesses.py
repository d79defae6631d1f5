"""Connecting a harness, and recording the skills that it takes from a folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from skilltrail.domain.channels import LATEST
from skilltrail.domain.errors import ConflictError, SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of_files
from skilltrail.projections.folders.atomic import write_whole
from skilltrail.projections.folders.git import work_tree_of
from skilltrail.projections.folders.lock import shared_folder, sound_lock
from skilltrail.projections.folders.markers import keep_out_of_git
from skilltrail.projections.folders.pin_history import entry_of
from skilltrail.projections.folders.pinned import read_copy
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.folders.targets import BY_HAND
from skilltrail.service.delivery.pinned_folder import PinRequest
from skilltrail.service.delivery.syncing import (
    Synced,
    check_target,
    stop_syncing,
    sync_folder,
    target_at,
)
from skilltrail.service.library import Library
from skilltrail.service.tracing import Use, record_use

# The new content of a harness's settings files, by path. None removes a file.
SettingsFiles = Mapping[str, bytes | None]
# One person's own settings, which are not for the repository.
_PERSONAL = "settings.local.json"


def is_connected(library: Library, harness: str, folder: str, *, check: bool = False) -> bool:
    """Whether the folder is synced for the harness. With `check`, it raises if it could not be."""
    if check:
        check_target(library, folder)
    root = target_at(library, folder)
    return bool(root and harness in library.folders.targets.settings(root).wanted_by)


def check_channel(library: Library, harness: str, folder: str, channel: str | None) -> None:
    """Raises if giving a harness this channel would move the folder of another."""
    if not (root := target_at(library, folder)):
        return
    others = sorted(set(library.folders.targets.settings(root).wanted_by) - {harness, BY_HAND})
    present, asked = (sound_lock(root.path) or root).channel or LATEST, channel or LATEST
    if others and present != asked:
        raise ConflictError(
            f"{folder} follows {present} for {', '.join(others)}, so {harness} cannot have {asked}. "
            f"To move them all, run `skilltrail sync --to {folder} --channel {asked}`, then connect each."
        )


def connect(
    library: Library,
    harness: str,
    folder: str,
    files: SettingsFiles,
    agents: Sequence[str],
    channel: str | None = None,
) -> Synced:
    """Syncs the folder, with what `agents` have learned, then writes the settings."""
    if channel:
        check_channel(library, harness, folder, channel)
    synced, *_ = sync_folder(library, folder, harness, PinRequest(channel=channel), agents)
    _write(files)
    _ignore_personal(library, files, [_PERSONAL])
    return synced


def disconnect(library: Library, harness: str, folder: str, files: SettingsFiles) -> Synced | None:
    """Undoes `connect`, and removes the folders that this leaves empty."""
    synced = stop_syncing(library, folder, harness) if is_connected(library, harness, folder) else None
    if is_connected(library, harness, shared := shared_folder(os.path.realpath(folder))):
        stop_syncing(library, shared, harness)  # It was synced for the links that lead there.
    _write(files)
    _ignore_personal(library, files, [])
    for path in (folder, *files):
        with suppress(OSError):
            os.removedirs(os.path.dirname(os.path.relpath(path)))
    return synced


def digest_of_folder(library: Library, folder: str) -> str | None:
    """That of a skill's files on the disk, without the private ones. None if they can be no revision."""
    parent, name = os.path.split(folder)
    library.ensure_views()
    with suppress(SkillError, OSError):
        if (lock := sound_lock(parent)) and (pin := lock.pins.get(name)):
            return digest_of_files(read_copy(folder, pin.files))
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
    lock = sound_lock(parent)
    channel = lock.channel if lock else root.channel if root else None
    record = partial(record_use, library, channel=channel, run_id=run_id)
    # A later revision may have the same files as the one that is pinned or promoted.
    if lock and (pin := lock.pins.get(name)) and entry_of(library.views, pin):
        if digest == pin.digest:
            return record(pin.key, pin.revision, digest)
        key = pin.key
    if root and (served := library.folders.plan.winner(root, name)) and served.tree == digest:
        return record(served.key, served.revision, digest)
    for scope in (key.scope, *(root.scopes if root else ())):
        if digest and (entry := library.trail.revision_with(SkillKey(scope, name), digest)):
            return record(entry.key, entry.revision, digest)
    return record(key, None, None)


def _ignore_personal(library: Library, files: SettingsFiles, names: Sequence[str]) -> None:
    for folder, name in map(os.path.split, files):
        if name == _PERSONAL and work_tree_of(folder := os.path.realpath(folder)):
            with suppress(OSError):  # The settings work all the same.
                keep_out_of_git(folder, names, library.workspace.cache_folder)


def _write(files: SettingsFiles) -> None:
    for path, content in files.items():
        if content is None:
            os.unlink(path)
        else:
            write_whole(path, content)
