"""Erasing content from everywhere that Skilltrail keeps it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, InvalidInputError, SkillError
from skilltrail.domain.leaks import Leak
from skilltrail.domain.results import Outcome
from skilltrail.domain.tree import digest_of
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.leftovers import files_holding, leftovers_holding, rewrite
from skilltrail.projections.folders.lock import has_lock
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.folders.sources import skill_folders
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.delivery.source_tracker import Tracker
from skilltrail.service.library import Library, takes_repository
from skilltrail.service.previews import preview_of
from skilltrail.service.review.threads import state_of
from skilltrail.service.upkeep.purge_plans import ChannelCleanup, Cleanup, PurgePlan, Target, plan_purge

DEFAULT_REASON = "Purging leaked content."
_PINNED = "pinned; run `skilltrail sync --update` there. Its earlier commits keep it"
_THEIRS = "tracked by git or is someone else's"


class PurgeResult(NamedTuple):
    """What a purge did."""

    # How many of each.
    erased: int
    mended: int
    rejected: int
    usage_events: int
    set_aside: int
    # What stays, and why.
    kept: list[str]
    # The git repositories that the content was published to. `kept` has a line for each.
    published: Sequence[str] = ()


@takes_repository
def purge(
    library: Library, target: Target, *, reason: str | None = None, confirmed: PurgePlan | None = None
) -> PurgeResult:
    """Carries out what `plan_purge` describes. Changes and rejections are recorded as the actor's own.

    With `confirmed`, it refuses if it would now change or reject anything that that plan did not.
    """
    plan = plan_purge(library, target)
    if confirmed is not None and not _steps_of(plan) <= _steps_of(confirmed):
        raise ConflictError("More holds that content than was confirmed; run the purge again to see what.")
    leak = target if isinstance(target, Leak) else None
    reason = reason or DEFAULT_REASON
    reason = leak.erase_from_json(reason) if leak else reason
    if any(cleanup.path is None for cleanup in plan.cleanups):
        # Deleting for good would wait for these.
        library.execute([commands.Reject(id=view.id, reason=reason, shown="") for view in plan.rejections])
    _take_out_of_service(library, plan, reason)
    if leak:
        for view in plan.rewrites:
            _rewrite(library, view, leak, reason)
        _keep_other_sources(library, leak)
    # Saving an edit that was made on disk meanwhile can have added to what holds the text.
    rest = plan_purge(library, target) if leak and (plan.cleanups or plan.channels or plan.rewrites) else plan
    digests = plan.digests | rest.digests
    # The text is kept nowhere, so what needs it comes before the commit. The next open can do the rest.
    if leak:
        library.store.usage.rewrite(plan.usage)
        Tallies(library.store.usage).forget(leak.spellings)
    _clean_files(library, plan, leak)
    rejections = [*rest.rejections, *rest.rewrites]
    if not plan.is_empty:
        pending = [view.id for view in rejections if library.views.proposals.get(view.id)]
        batch: list[commands.AnyCommand] = [
            commands.Reject(id=id_, reason=reason, shown="") for id_ in pending
        ]
        batch.append(commands.Purge(digests=tuple(digests), reason=reason))
        for result in library.execute(batch):
            if isinstance(result, SkillError):
                raise result
    library.scrub_erased()
    others = files_holding(library.workspace.home, leak.is_in) if leak else []
    kept = [*plan.kept, *(f"{path} has it, and is not a file that this store keeps." for path in others)]
    kept += _copies_left(library, leak.is_in if leak else lambda content: digest_of(content) in digests)
    counts = len(digests), len(plan.cleanups), len(rejections), len(plan.usage), len(plan.strays)
    return PurgeResult(*counts, kept, plan.published)


def _copies_left(library: Library, holds: Callable[[bytes], bool]) -> Iterator[str]:
    """What cannot be written: folders that are gone, skills that git tracks, and copies in a clone."""
    folders, home = library.folders, library.workspace.home
    roots = [
        root
        for root in folders.manifest.roots()
        if root.kind != "source" and not is_or_holds(home, root.path)
    ]
    written: set[str] = set()
    for root in roots:
        if not folders.keeps(root):
            yield f"{root.path} has moved or is gone; if it still exists, run `skilltrail sync` there."
            continue
        with suppress(OSError):
            written.update(map(root.folder, folders.manifest.names(root) - folders.targets.tracked(root)))
    defaults = (os.path.realpath(default.path) for default in library.layout().defaults)
    for parent in dict.fromkeys((*(root.path for root in roots), *defaults)):
        for folder in () if is_or_holds(home, parent) else skill_folders(parent, [], exclude=written):
            with suppress(SkillError, OSError):
                for path in [
                    path for path, file in scan_folder(folder).read().items() if holds(file.content)
                ]:
                    place = os.path.normpath(f"{folder}/{path}")
                    yield f"{place} has it, and is {_PINNED if has_lock(parent) else _THEIRS}."


def _steps_of(plan: PurgePlan) -> set[object]:
    proposals = (view.id for view in (*plan.rejections, *plan.rewrites))
    return {*(it[:2] for it in plan.cleanups), *plan.channels, *proposals}


def _move_channel(library: Library, cleanup: ChannelCleanup, reason: str) -> Outcome:
    (scope, name), channel, follows = cleanup
    command: commands.AnyChange = (
        commands.Promote(scope=scope, name=name, channel=channel)
        if follows
        else commands.Demote(scope=scope, name=name, channel=channel, entirely=True)
    )
    return library.run(command.model_copy(update={"mode": "approve", "reason": reason, "urgent": True}))


def _clean_up(library: Library, cleanup: Cleanup, reason: str) -> Outcome:
    command: commands.AnyChange
    scope, name = cleanup.key
    if cleanup.path is None:
        command = commands.Delete(scope=scope, name=name, hard=True)
    elif cleanup.content is None:
        command = commands.RemoveFile(scope=scope, name=name, file_path=cleanup.path)
    else:
        content = commands.Binary(base64=cleanup.content)
        # It only takes text out, so any other credential on that line was allowed before.
        command = commands.WriteFile(
            scope=scope, name=name, file_path=cleanup.path, content=content, allow_secrets=True
        )
    # Not the revision that this actor happens to have read last.
    base = {"base": library.find(str(cleanup.key)).revision} if cleanup.path else {}
    return library.run(
        command.model_copy(update={"mode": "approve", "reason": reason, "urgent": True, **base})
    )


def _rewrite(library: Library, view: ProposalView, leak: Leak, reason: str) -> None:
    """Takes the text out of a pending edit. One that this fails for still holds it, and is rejected."""
    with suppress(ConflictError, InvalidInputError):
        shown = preview_of(view, library.views)
        paths = [*shown.conflicts, *(path for path, file in shown.after.items() if leak.is_in(file.content))]
        files = {path: leak.erase_from(shown.after[path].content) for path in paths if path in shown.after}
        library.run(commands.Amend(id=view.id, files=files, reason=reason, shown="", allow_secrets=True))


def _keep_other_sources(library: Library, leak: Leak) -> None:
    """One blob lists all of a scope's sources. Without it, each would lose its version and its selection."""
    for scope in {entry.scope for entry in library.trail.stream(Selection(event="sources_tracked"))}:
        Tracker(library, scope).change(
            lambda sources: [it for it in sources if not leak.is_in(it.model_dump_json().encode())]
        )


def _take_out_of_service(library: Library, plan: PurgePlan, reason: str) -> None:
    """Cleans the live skills and their channels. It raises if any of that waits for approval."""
    outcomes = [_clean_up(library, cleanup, reason) for cleanup in plan.cleanups]
    # A cleaned revision can be promoted only once it has landed.
    uncleaned = {it.key for it, done in zip(plan.cleanups, outcomes, strict=True) if done.status == "pending"}
    later = [it for it in plan.channels if it.follows and it.key in uncleaned]
    outcomes += [_move_channel(library, it, reason) for it in plan.channels if it not in later]
    if waiting := {str(it.id): it.note for it in outcomes if it.status == "pending"}:
        needs = {id_: f"{id_} needs {', and '.join(state_of(library, id_).needs)}." for id_ in waiting}
        causes = dict.fromkeys(it for id_, note in waiting.items() for it in (note, needs[id_]) if it)
        channels = " and ".join(sorted({it.channel for it in later}))
        then = f", which will propose the cleaned revision for {channels}" if later else ""
        raise ConflictError(
            "Nothing is erased yet: taking the content out of live skills must be approved. "
            f"{' '.join(causes)} Purge again after the approval of {' and '.join(waiting)}{then}. "
            "`skilltrail suspend` stops serving a skill meanwhile."
        )


def _clean_files(library: Library, plan: PurgePlan, leak: Leak | None) -> None:
    if leak is None:
        for path in plan.strays:
            os.unlink(path)
        return
    library.folders.drop_spare_copies()
    for path in (*plan.strays, *leftovers_holding(library.workspace, leak.is_in)):
        rewrite(path, leak.erase_from)
