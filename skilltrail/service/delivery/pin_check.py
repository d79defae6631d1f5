"""`sync --check`: a pinned folder against its lock, and the lock against the history. It changes nothing."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from skilltrail.domain.channels import is_taken_back
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.tree import is_document
from skilltrail.projections.folders.lock import (
    LOCK_FILE,
    Difference,
    Lock,
    has_lock,
    pinned_near,
    read_lock,
    shared_folder,
)
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.pin_history import history_id, objections
from skilltrail.projections.folders.pinned import contested_holds, differences, holds_no_skill
from skilltrail.projections.views import Views
from skilltrail.service.delivery.pinned_folder import PinnedFolder
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library


class PinCheck(NamedTuple):
    """What the check of one pinned folder found. It passes if there are no differences."""

    folder: str
    skills: list[str]
    differences: list[Difference]
    # False if no store could answer for the pins, so that only the files were compared.
    approval_checked: bool
    # What to do about the differences, in sentences.
    advice: Sequence[str] = ()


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
        _check(folder, lock, library if is_shared or lock.history == history_id(views) else None)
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


def _check(folder: str, lock: Lock, library: Library | None = None) -> PinCheck:
    in_files, in_history = differences(folder, lock), list[Difference]()
    if library:
        in_history += objections(library.store.views, lock.pins.values())
        known = {it.path for it in (*in_files, *in_history)}
        in_history += [it for it in _ahead_of_channel(library.store.views, lock) if it.path not in known]
    advice = list(_advice_on_files(folder, lock, in_files, library))
    if in_history:
        advice.append("Run `skilltrail sync --update` to have only what is approved now, and commit that.")
    skills = sorted({*lock.pins, *lock.links})
    return PinCheck(folder, skills, in_files + in_history, library is not None, advice)


def _advice_on_files(
    folder: str, lock: Lock, found: list[Difference], library: Library | None
) -> Iterator[str]:
    """A sentence for each skill whose copy differs. A contested hold has its own way out."""
    pinned = None
    if library and found:
        scopes = tuple(library.workspace.layout().libraries)
        pinned = PinnedFolder(library, RootFolder(0, folder, "target", scopes, None))
    deleted = {
        name
        for name, path, problem in found
        if problem == "is missing" and is_document(path[len(name) + 1 :])
    }
    for name in sorted({it.name for it in set(found).difference(contested_holds(lock))} - lock.links):
        if name in deleted:
            yield (
                f"Deleting a copy proposes nothing. To take '{name}' out, run `skilltrail archive {name}` "
                "and update, or select the other skills with `skilltrail sync --to DIR --skill NAME`."
            )
        elif name not in lock.pins and holds_no_skill(folder, name):
            yield f"'{name}' is no skill. Remove it, or accept it with `skilltrail sync --to DIR --pin`."
        elif notice := pinned and pinned.fate_of_edit(name):
            yield notice.message
        else:
            yield f"`skilltrail sync` proposes the edit of '{name}'."


def _ahead_of_channel(views: Views, lock: Lock) -> Iterator[Difference]:
    """Pins may lag behind their channel, but not hold what was taken back from it."""
    for name, pin in lock.pins.items() if lock.channel else ():
        pointer = (skill := views.skills.get(pin.key)) and skill.pointers.get(str(lock.channel))
        if not pointer or is_taken_back(pin.revision, pin.digest, pointer):
            yield Difference(
                name, name, f"is pinned at revision {pin.revision}, which {lock.channel} does not serve"
            )
