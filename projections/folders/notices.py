"""What people are told about their folders."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from skilltrail.domain.results import Outcome
from skilltrail.logs import log


class Notice(NamedTuple):
    """Something that happened to a skill's folder, or that keeps it from being written."""

    kind: Literal["edited", "set_aside", "occupied", "tracked", "left_out", "unreviewed", "lock", "failed"]
    name: str
    folder: str
    message: str


def saved(outcome: Outcome, folder: str) -> Notice | None:
    """An edit is a proposal now. It is logged too: it happens once, so whoever is there must hear of it."""
    if outcome.status != "pending":
        return None
    message = (
        f"{folder} was edited on disk. The edit is saved as {outcome.id} and the approved files are back; "
        f"it waits for review, and `skilltrail diff {outcome.id}` shows it."
    )
    log.warning("%s", message)
    return Notice("edited", outcome.name, folder, message)


def proposed(outcome: Outcome, folder: str) -> Notice:
    """A skill was found in a write path."""
    message = (
        f"{folder} is in a folder that Skilltrail writes, and is not served until someone approves it; "
        f"it is saved as {outcome.id}."
    )
    log.warning("%s", message)
    return Notice("edited", outcome.name, folder, message)


def set_aside(name: str, folder: str, place: str, problem: str) -> Notice:
    """An edit was moved to `place`."""
    message = (
        f"{folder} was edited on disk, and the edit is now in {place}, as it cannot be a proposal: {problem}"
    )
    log.warning("%s", message)
    return Notice("set_aside", name, folder, message)


def deferred(name: str, folder: str, place: str) -> Notice:
    """An edit waits in `place` for a store that is down."""
    message = (
        f"{folder} was edited on disk while the store is down. The approved files are back; "
        f"the edit waits in {place}, and is saved once the store is up."
    )
    log.warning("%s", message)
    return Notice("edited", name, folder, message)


def occupied(name: str, folder: str) -> Notice:
    """Someone else's folder is in a skill's place."""
    message = (
        f"{folder} is someone else's folder, so '{name}' was not written there; move it away or import it."
    )
    return Notice("occupied", name, folder, message)


def tracked(name: str, folder: str) -> Notice:
    """Git tracks a skill's folder."""
    message = (
        f"{folder} is tracked by git, so it is left as it is and approvals do not reach it; "
        "pin its folder with `skilltrail sync --to DIR --pin`, or make it live with `git rm -r --cached`."
    )
    return Notice("tracked", name, folder, message)


def left_out(name: str, folder: str, harnesses: Sequence[str]) -> Notice:
    """A skill for people only is not in a synced folder."""
    message = (
        f"'{name}' is for people only, and is left out of {os.path.dirname(folder)}, "
        f"as {' and '.join(harnesses)} would let a model start it."
    )
    return Notice("left_out", name, folder, message)


def unreviewed(folder: str, name: str, path: str, problem: str) -> Notice:
    """A pinned folder has something that its lock does not."""
    return Notice("unreviewed", name, folder, f"{os.path.join(os.path.dirname(folder), path)} {problem}.")


def pending(name: str, folder: str, proposal_id: str) -> Notice:
    """An edit in a pinned folder waits for a decision."""
    message = (
        f"{folder} has an unreviewed edit, which stays where it is and is proposed as {proposal_id}; "
        "once that is decided, run `skilltrail sync --update`."
    )
    return Notice("unreviewed", name, folder, message)


def decided(name: str, folder: str, story: str, *, is_kept: bool, is_new: bool) -> Notice:
    """An edit in a pinned folder was decided. `story` says how, as the end of a sentence."""
    way_on = "`skilltrail sync --update` puts the approved files back."
    if is_kept:
        way_on = "Run `skilltrail sync --update`, and commit the folder."
    elif is_new:
        way_on = "Delete its folder."
    return Notice("unreviewed", name, folder, f"{folder} has an edit, {story} {way_on}")


def held_back(name: str, folder: str, revision: int) -> Notice:
    """An edit of a held skill was approved."""
    message = (
        f"{folder} has an approved edit, but is held at revision {revision}, so it is left as it is; "
        f"keep the edit with `skilltrail sync --to DIR --skill {name}@latest`, "
        f"or undo it there with {name}@{revision}."
    )
    return Notice("failed", name, folder, message)


def not_proposed(name: str, folder: str, cause: Exception) -> Notice:
    """An edit in a pinned folder cannot go into the history."""
    message = f"{folder} has an unreviewed edit, which stays where it is and cannot be proposed: {cause}"
    return Notice("unreviewed", name, folder, message)


def unapproved(name: str, folder: str, problem: str) -> Notice:
    """The history does not stand behind a pin."""
    return Notice("lock", name, folder, f"{folder} {problem}; run `skilltrail sync --update`.")


def unlocked(lock_file: str) -> Notice:
    """A pinned folder has no lock, as on a branch from before it was pinned."""
    message = (
        f"{lock_file} is missing, so its folder is left as it is; `skilltrail sync --update` writes it anew."
    )
    return Notice("lock", os.path.basename(lock_file), lock_file, message)


def foreign(lock_file: str) -> Notice:
    """A lock is from a history that this store does not have."""
    message = (
        f"{lock_file} was made with another store, so its folder is left as it is; "
        "set SKILLTRAIL_STORE to that store, or import the folder into this one."
    )
    return Notice("lock", os.path.basename(lock_file), lock_file, message)


def failed(name: str, folder: str, cause: Exception | str) -> Notice:
    """A folder could not be compared or written."""
    why = cause.strerror or cause if isinstance(cause, OSError) else cause
    return Notice("failed", name, folder, f"{folder} cannot be kept in step with the history: {why}")


def any_failed(notices: Sequence[Notice]) -> bool:
    """Whether any folder is left behind the history."""
    return any(notice.kind == "failed" for notice in notices)
