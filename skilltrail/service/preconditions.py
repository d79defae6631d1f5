"""Ties a command to what its actor last saw, unless the command says so itself."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import TypeVar, cast

from skilltrail.domain import commands
from skilltrail.domain.errors import ErasedError, SkillError, StaleError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, document_path, is_document
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.proposals import ProposalView
from skilltrail.service.channel_bases import with_channel_base
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library
from skilltrail.service.ports import Receipt, Request
from skilltrail.service.previews import content_version

C = TypeVar("C", bound=commands.Command)
R = TypeVar("R", bound=commands.ReviewCommand)


def submit_from_client(
    library: Library, batch: Sequence[commands.AnyCommand], request: Request | None
) -> Receipt:
    """Runs commands as a server got them. A client that keeps no record is held to what it read here."""
    bound = []
    for command in batch:
        if isinstance(command, commands.ReviewCommand):
            with suppress(SkillError):  # The handler says what is wrong with the id.
                command = with_shown(library, command, library.views.proposals.find(command.id))
        bound.append(with_base(library, command))
    receipt = library.submit(bound, request)
    for command, result in zip(batch, receipt.results, strict=True):
        if isinstance(command, commands.ChangeCommand) and isinstance(result, Outcome):
            library.seen.note_change(result)
    return receipt


def with_base(library: Library, command: C) -> C:
    """A change to a whole file, starting from the revision in which its author last read that file."""
    command = with_channel_base(library, command)
    if not isinstance(command, commands.FileCommand) or command.base is not None or command.revises:
        return command
    read, own = _bases(library, command.key, getattr(command, "file_path", DOCUMENT))
    if read != own:
        # The author may have built on their own later changes, or not. Keeping those loses nothing.
        trial = DryRun(library).run(cast("commands.AnyChange", command.model_copy(update={"base": read})))
        if isinstance(trial, SkillError) or trial.status == "unchanged" or trial.digest is None:
            read = own
    return command.model_copy(update={"base": read})


def with_shown(library: Library, command: R, view: ProposalView) -> R:
    """A reviewer's command on this proposal, for the version that they were last shown."""
    shown = command.shown
    # A remark on the whole proposal holds for any version of it.
    if shown is None and not (isinstance(command, commands.Comment) and command.line is None):
        shown = _shown(library, view, command) or _as_first_proposed(library, view, command)
    return command.resolved(view.id, view.key).model_copy(update={"shown": shown})


def _shown(library: Library, view: ProposalView, command: commands.ReviewCommand) -> str | None:
    """A version or, where the person means another proposal than this one, its id, which matches none."""
    actor, audit = library.actor, library.store.views.audit
    shown = library.seen.proposal(actor, view.id)
    if command.expect:
        return shown.version if shown and shown.digest == command.expect else None
    if command.id == view.id or view.actor == actor.name:
        return shown and shown.version
    # A name means the proposal that the person last read under it, until they have decided that one.
    if (named := library.seen.proposal_of_skill(actor, view.name)) and named.id != view.id:
        own = audit.entries(Selection(id=named.id, actor=actor.name))
        if not any(entry.event in ("approved", "rejected") for entry in own):
            return named.id
    if shown:
        return shown.version
    before = audit.last(Selection(name=view.name, scope=view.scope, before=view.position))
    return before.id if before and before.event == "superseded" else None


def _as_first_proposed(library: Library, view: ProposalView, command: commands.ReviewCommand) -> str | None:
    """An approver who was shown nothing cannot mean what its author has revised since."""
    if not isinstance(command, commands.Approve) or command.expect or view.proposer == library.actor.name:
        return None
    is_revised = view.content_position != view.position and library.store.views.audit.entries(
        Selection(id=view.id, event="revised"), limit=1
    )
    return content_version(view.id, view.position) if is_revised else None


def _bases(library: Library, key: SkillKey, path: str) -> tuple[int | None, int | None]:
    """The revision that the actor was last handed, and the last one that only their own changes led to."""
    actor, views = library.actor, library.store.views
    read, skill = library.seen.file(actor, key, path), views.skills.get(key)
    if not skill or skill.status != "active" or not (read or actor.is_agent):
        return None, None
    if read and read.digest == skill.tree:
        return skill.revision, skill.revision
    document = library.seen.file(actor, key, DOCUMENT)

    def is_known(entry: HistoryEntry) -> bool:
        if read is None:  # An agent that was handed nothing knows the skill as it last wrote it.
            return entry.actor == actor.name and entry.action in ("create", "edit")
        if key.is_source:
            return read.digest == _digest_of_file(library, entry, path)
        # A file that is gone cannot be read again, so reading the skill without it counts instead.
        is_read = document is not None and document.digest == entry.digest
        return read.digest == entry.digest or (is_read and not _digest_of_file(library, entry, path))

    def is_own(entry: HistoryEntry) -> bool:
        if entry.actor != actor.name or entry.edited_by or entry.action in ("rollback", "import"):
            return False
        return not (read and read.in_session) or library.seen.made(entry)

    revisions = views.audit.revisions(key)
    known = (index for index in reversed(range(len(revisions))) if is_known(revisions[index]))
    if (index := next(known, None)) is None:
        if read and key.is_source:
            raise StaleError(f"{path} of '{key.name}' has changed since you read it; read it again first.")
        if read or (located := library.seen.located_at(actor)) is None:
            return None, None
        # It may have read the file itself, at any time since it learned where that is.
        index = max(0, sum(entry.position <= located for entry in revisions) - 1)
    own = [revisions[index], *takewhile(is_own, revisions[index + 1 :])]
    return own[0].revision, own[-1].revision


def _digest_of_file(library: Library, revision: HistoryEntry, path: str) -> str | None:
    with suppress(ErasedError):
        tree = library.contents().tree(revision.digest)
        entry = tree.get(document_path(tree) if is_document(path) else path.removeprefix("./"))
        return entry and entry.digest
    return None
