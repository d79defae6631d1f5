"""Deciding a proposal from this machine."""

import os
import sys

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, NotAllowedError, SkillError
from skilltrail.domain.landing import brings_in
from skilltrail.domain.results import REMOVALS, Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.projections.proposals import ProposalView
from skilltrail.service.changes import link_in_the_way, occupant
from skilltrail.service.dry_run import DryRun
from skilltrail.service.handlers import HANDLERS
from skilltrail.service.library import Library
from skilltrail.service.preconditions import with_shown
from skilltrail.service.previews import note_own_version

Deciding = commands.Approve | commands.Reject | commands.RequestChanges | commands.Comment | commands.Amend


def decide(library: Library, command: Deciding) -> Outcome:
    """Runs a reviewer's command on the proposal that they mean, as they were last shown it."""
    library.actor.require(HANDLERS[type(command)].permission, command.type.replace("_", " "))
    view = library.retry_after_sync(lambda: library.views.proposals.find(command.id))
    command = with_shown(library, command, view)
    if isinstance(command, commands.Approve):
        command = command.model_copy(update={"obstacle": _obstacle_to(library, view)})
    outcome = library.run(command)
    if isinstance(command, commands.Amend):
        note_own_version(library, outcome)
    return outcome


def approval_refusal(library: Library, proposal: str) -> str | None:
    """Why the actor's approval would fail now, by the real gate and with nothing written."""
    result = DryRun(library, sys.maxsize).run(commands.Approve(id=proposal))
    return str(result) if isinstance(result, SkillError) else None


def amend_and_approve(library: Library, amend: commands.Amend) -> Outcome:
    """If approving fails, the edit stays in the queue, and the outcome's note says why."""
    saved = decide(library, amend)
    try:
        return decide(library, commands.Approve(id=str(saved.id), reason=amend.reason, expect=saved.digest))
    except (ConflictError, NotAllowedError) as error:
        return saved._replace(note=f"Your edit is saved. {error}")


def _obstacle_to(library: Library, view: ProposalView) -> str | None:
    """What on this machine keeps a proposal from landing."""
    try:
        # Elsewhere an edit on disk changes no revision, and writing the folder will find it anyway.
        if view.key.is_source or not library.write_approval or view.action in (*REMOVALS, "move"):
            library.folders.check_skill(view.key)
    except ConflictError as error:
        return str(error)
    if view.key.is_source and view.base and view.action != "restore" and not view.permanent:
        folder = library.folder_of(view.key)
        if not folder or not os.path.isdir(folder):
            return f"The folder of '{view.name}' is not on this machine any more; reject {view.id}."
        if link := link_in_the_way(library, view.key, library.contents().tree(view.tree)):
            return link
    arrives = brings_in(view) or view.action in ("restore", "move")
    holder = (
        occupant(library, SkillKey.parse(view.destination) if view.destination else view.key)
        if arrives
        else None
    )
    if holder and not has_exactly(holder, library.contents().files(view.tree)):
        return f"{holder} is in the way of '{view.name}'; move it away, then approve again."
    return None
