"""Synced folders, as people read of them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from skilltrail.adapters.cli.output import say
from skilltrail.domain.text.display import counted

if TYPE_CHECKING:
    from skilltrail.types import PinCheck, Synced


def short_path(path: str) -> str:
    """A path from the working folder or from ~, if it is in either."""
    for folder, spelling in ((os.getcwd(), ""), (os.path.expanduser("~"), f"~{os.sep}")):
        if len(folder) > 1 and path.startswith(folder + os.sep):
            return spelling + path[len(folder) + 1 :]
    return path


def summary_of(target: Synced) -> str:
    """One line on what a synced folder holds, and for whom."""
    if not target.is_kept:
        return f"{short_path(target.folder)}: not kept now, as it is gone or another store has it"
    selection = f" of {', '.join(target.selectors)}" if target.selectors else ""
    harnesses = ", ".join(who for who in target.wanted_by if who != "sync")
    readers = f", for {harnesses}" if harnesses else ""
    channel = f", channel {target.channel}" if target.channel else ""
    pinned = ", pinned" if target.pinned else ""
    behind = f", {len(target.behind):,} to move with `skilltrail sync --update`" if target.behind else ""
    skills = counted(len(target.skills), "skill")
    return f"{short_path(target.folder)}: {skills}{selection}{readers}{channel}{pinned}{behind}"


def without_edits(target: Synced) -> Synced:
    """A synced folder's state as it stays, once the edits that were just found have been told."""
    return target._replace(notices=[it for it in target.notices if it.kind not in ("edited", "set_aside")])


def problems_of(target: Synced) -> Iterator[str]:
    """A synced folder's lasting problems. An edit is logged once, when it is saved."""
    yield from (notice.message for notice in without_edits(target).notices)
    if target.missing:
        why = f"not served in {target.channel}" if target.channel else "suspended or not approved"
        yield f"Selected for {short_path(target.folder)}, but {why}: {', '.join(target.missing)}."


def say_synced(target: Synced) -> None:
    """Prints a synced folder's summary, what was done to its pins, and its problems."""
    say(f"{summary_of(target)}.")
    for name, before, after, replaced_edit, successor in target.changes:
        deed = "taken out" if not after else f"back at revision {after}"
        if successor:
            deed = f"now another skill, {successor}@{after}"
        elif after and before != after:
            deed = f"revision {before} to {after}" if before else f"added at revision {after}"
        say(f"  {name}: {deed}{'; the edited copy is in the history, and no longer here' * replaced_edit}")
    for problem in problems_of(target):
        say(problem, colour="yellow", err=True)


def say_stopped(target: Synced) -> None:
    """Prints what became of a folder that was to be synced no longer."""
    if target.is_kept:
        say(f"{short_path(target.folder)} stays, for {', '.join(target.wanted_by)}.")
        return
    if target.pinned:
        say(
            f"{short_path(target.folder)} is no longer synced. It is pinned, so its skills and its lock stay."
        )
        return
    stay = (
        f" These were there before or are tracked by git, and stay: {', '.join(target.skills)}."
        if target.skills
        else ""
    )
    say(f"{short_path(target.folder)} is no longer synced.{stay}")


def say_checked(check: PinCheck) -> None:
    """Prints each difference in a pinned folder, and then the verdict."""
    folder = short_path(check.folder)
    for difference in check.differences:
        say(f"{os.path.normpath(os.path.join(folder, difference.path))} {difference.problem}.", colour="red")
    verdict = (
        f"{counted(len(check.skills), 'skill')} as in the lock{', and approved' * check.approval_checked}"
    )
    say(f"{folder}: {counted(len(check.differences), 'problem') if check.differences else verdict}.")
    for sentence in check.advice:
        say(sentence)
    if not check.approval_checked:
        say("Approval was not checked, as no store is set and none here made the lock.", colour="yellow")


def check_as_dict(check: PinCheck) -> dict[str, object]:
    """The check of a pinned folder, as --json prints it."""
    return check._asdict() | {"differences": [difference._asdict() for difference in check.differences]}


def synced_as_dict(target: Synced) -> dict[str, object]:
    """A synced folder, as --json prints it."""
    return target._asdict() | {
        "notices": [notice._asdict() for notice in target.notices],
        "changes": [change._asdict() for change in target.changes],
    }
