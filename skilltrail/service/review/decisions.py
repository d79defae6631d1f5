"""Deciding a proposal from this machine."""

import os
from collections.abc import Iterator, Mapping

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotAllowedError, SkillError
from skilltrail.domain.landing import brings_in
from skilltrail.domain.results import REMOVALS, Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.projections.proposals import ProposalView
from skilltrail.service.changes import link_in_the_way, occupant
from skilltrail.service.dry_run import DryRun
from skilltrail.service.handlers import HANDLERS
from skilltrail.service.library import Library, optimistic
from skilltrail.service.preconditions import with_shown
from skilltrail.service.previews import note_own_version, unseen
from skilltrail.service.review.suspended_text import SuspendedTexts
from skilltrail.service.review.threads import review_of

_BATCH = 200

ApproveOrReject = commands.Approve | commands.Reject
AnyReviewCommand = ApproveOrReject | commands.RequestChanges | commands.Comment | commands.Amend


@optimistic
def decide(library: Library, command: AnyReviewCommand) -> Outcome:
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


def decide_each(
    library: Library, kind: type[ApproveOrReject], versions: Mapping[str, str], reason: str | None
) -> dict[str, Outcome | SkillError]:
    """Decides proposals in order, each for the version given, in few commits. A refusal stops no other."""
    library.actor.require("decide", kind.__name__.lower())
    results: dict[str, Outcome | SkillError] = {}
    suspended = SuspendedTexts(library.store.views)
    for ids in _batches(library, versions):
        batch = []
        for proposal_id in ids:
            try:
                command = kind(id=proposal_id, shown=versions[proposal_id], reason=reason)
                batch.append(_prepared(library, command, suspended))
            except SkillError as error:
                results[proposal_id] = error
        try:
            results |= zip((it.id for it in batch), library.execute(batch), strict=True)
        except SkillError as error:  # The earlier batches stand, and must still be reported.
            results |= {it.id: error for it in batch}
    return {proposal_id: results[proposal_id] for proposal_id in versions}


def approval_refusal(library: Library, proposal: str, among_many: bool = False) -> str | None:
    """Why the actor's approval would fail now, by the real gate and with nothing written."""
    view = library.views.proposals.find(proposal)
    unread = _needs_reading(library, view, SuspendedTexts(library.store.views)) if among_many else None
    obstacle = unread or _in_the_way(library, view)
    result = DryRun(library).run(commands.Approve(id=proposal, obstacle=obstacle))
    return str(result) if isinstance(result, SkillError) else None


def amend_and_approve(library: Library, amend: commands.Amend) -> Outcome:
    """If approving fails, the edit stays in the queue, and the outcome's note says why."""
    saved = decide(library, amend)
    try:
        return decide(library, commands.Approve(id=str(saved.id), reason=amend.reason, expect=saved.digest))
    except (ConflictError, NotAllowedError) as error:
        return saved._replace(note=f"Your edit is saved. {error}")


def _batches(library: Library, versions: Mapping[str, str]) -> Iterator[list[str]]:
    """No batch has two proposals for one skill, since whether the second can land depends on the first."""
    batch: list[str] = []
    keys: set[str | None] = set()
    views = library.views
    for proposal_id in versions:
        view = views.proposals.get(proposal_id)
        touched = {str(view.key), view.destination} - {None} if view else set()
        if len(batch) == _BATCH or touched & keys:
            yield batch
            batch, keys = [], set()
        batch.append(proposal_id)
        keys |= touched
    yield batch


def _prepared(library: Library, command: ApproveOrReject, suspended: SuspendedTexts) -> ApproveOrReject:
    """The command for its very proposal. An approval that must fail raises here, and is not recorded."""
    view = library.store.views.proposals.find(command.id)
    if view.id != command.id or not command.shown:
        raise InvalidInputError("To decide many at once, give each proposal's id and its version.")
    command = command.resolved(view.id, view.key)
    if isinstance(command, commands.Approve):
        obstacle = _needs_reading(library, view, suspended) or _obstacle_to(library, view)
        command = command.model_copy(update={"obstacle": obstacle})
        if isinstance(trial := DryRun(library).run(command), SkillError):
            raise trial
    return command


def _needs_reading(library: Library, view: ProposalView, suspended: SuspendedTexts) -> str | None:
    """Why a proposal is not approved among many. A list shows no content, so it counts as no reading."""
    views = library.store.views
    if library.actor.name in review_of(views, view.id).objectors(view.tree):
        return f"You asked for changes to {view.id} ({view.name}); to lift that, approve it by itself."
    if original := suspended.original_in(view.id):
        return (
            f"{view.id} has the text of {original}, which is suspended; reject it, or approve it by itself."
        )
    return unseen(views, view, with_shown(library, commands.Approve(id=view.id), view).shown)


def _obstacle_to(library: Library, view: ProposalView) -> str | None:
    """What on this machine keeps a proposal from landing."""
    try:
        # Elsewhere an edit on disk changes no revision, and writing the folder will find it anyway.
        if view.key.is_source or not library.write_approval or view.action in (*REMOVALS, "move"):
            library.folders.check_skill(view.key)
    except ConflictError as error:
        return str(error)
    return _in_the_way(library, view)


def _in_the_way(library: Library, view: ProposalView) -> str | None:
    """The obstacles that can be seen without putting an edit on disk on record."""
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
