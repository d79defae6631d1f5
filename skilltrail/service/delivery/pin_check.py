"""`sync --check`: a pinned folder against its lock, and the lock against the history. It changes nothing."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilltrail.domain.channels import Pointer, is_taken_back
from skilltrail.domain.errors import NotFoundError
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.lock import (
    LOCK_FILE,
    Difference,
    Lock,
    Pin,
    has_lock,
    pinned_near,
    read_lock,
    shared_folder,
)
from skilltrail.projections.folders.pin_history import history_id, objections
from skilltrail.projections.folders.pinned import differences
from skilltrail.projections.views import Views
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library


class PinCheck(NamedTuple):
    """What the check of one pinned folder found. It passes if there are no differences."""

    folder: str
    skills: list[str]
    differences: list[Difference]
    # False if no store could answer for the pins, so that only the files were compared.
    approval_checked: bool
    # The skills whose pinned revision a rollback has since taken back. They were approved, so they pass.
    rolled_back: Sequence[str] = ()


def check_files(to: PathLike | None = None) -> list[PinCheck]:
    """Compares the folder `to`, or else each pinned folder of this checkout, with its lock."""
    return [_check(folder, lock) for folder, lock in _locks(_folders(to))]


def check_pins(library: Library, to: PathLike | None = None) -> list[PinCheck]:
    """The same, and each pin with the history, if the store is shared or made the lock."""
    remembered = (root.path for root in library.folders.targets.roots() if has_lock(root.path))
    locks = _locks(_folders(to) or list(remembered))
    library.ensure_views()
    library.store.sync_or_raise()
    views, is_shared = library.store.views, library.workspace.store_folder != library.workspace.home
    return [
        _check(folder, lock, views if is_shared or lock.history == history_id(views) else None)
        for folder, lock in locks
    ]


def _folders(to: PathLike | None) -> list[str]:
    return pinned_near(os.path.realpath(".")) if to is None else [os.path.realpath(absolute(to))]


def _locks(folders: list[str]) -> list[tuple[str, Lock]]:
    """With the shared folder of each that has links into it."""
    if not folders:
        raise NotFoundError(f"There is no {LOCK_FILE} here; name a pinned folder with --to DIR.")
    locks = {}
    for folder in folders:
        if not (lock := read_lock(folder)):
            raise NotFoundError(f"{folder} has no {LOCK_FILE}; pin it with `skilltrail sync --to DIR --pin`.")
        locks[folder] = lock
        if lock.links and (shared := read_lock(shared_folder(folder))):
            locks[shared_folder(folder)] = shared
    return list(locks.items())


def _check(folder: str, lock: Lock, views: Views | None = None) -> PinCheck:
    found = list(differences(folder, lock))
    if views:
        found += objections(views, lock.pins.values())
        found += [
            it for it in _ahead_of_channel(views, lock) if it.path not in {other.path for other in found}
        ]
    rolled_back = [name for name, pin in lock.pins.items() if views and _is_rolled_back(views, pin)]
    return PinCheck(folder, sorted({*lock.pins, *lock.links}), found, views is not None, rolled_back)


def _is_rolled_back(views: Views, pin: Pin) -> bool:
    skill = views.skills.get(pin.key)
    if not skill or skill.tree == pin.digest:
        return False
    return any(
        pin.revision < (it.revision or 0)
        and is_taken_back(pin.revision, pin.digest, Pointer(it.detail("to"), str(it.digest)))
        for it in views.audit.entries(Selection(pin.key.name, pin.key.scope, event="rolled_back"))
    )


def _ahead_of_channel(views: Views, lock: Lock) -> Iterator[Difference]:
    """Pins may lag behind their channel, but not hold what was taken back from it."""
    for name, pin in lock.pins.items() if lock.channel else ():
        pointer = (skill := views.skills.get(pin.key)) and skill.pointers.get(str(lock.channel))
        if not pointer or is_taken_back(pin.revision, pin.digest, pointer):
            yield Difference(
                name, name, f"is pinned at revision {pin.revision}, which {lock.channel} does not serve"
            )
