"""Handlers of the commands that change a skill."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from skilltrail.domain import commands
from skilltrail.domain.amendments import revised_change
from skilltrail.domain.clock import timestamp
from skilltrail.domain.drafts import Drafter
from skilltrail.domain.errors import (
    ConflictError,
    CredentialError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
)
from skilltrail.domain.events import Change, CommitImported
from skilltrail.domain.gate import Decision
from skilltrail.domain.skill import Skill
from skilltrail.service.disclosure import is_withheld, suspended_error, trail_for
from skilltrail.service.handlers.unit_of_work import UnitOfWork
from skilltrail.service.review.resubmissions import with_earlier_answer

C = TypeVar("C", bound=commands.ChangeCommand)


def submitting(draft: Callable[[Drafter, C], Change]) -> Callable[[C, UnitOfWork], Decision]:
    """The handler that drafts a change, and hands it to the gate."""

    def handle(command: C, unit: UnitOfWork) -> Decision:
        def drafted(skill: Skill | None = None) -> Change:
            with _quoting_nothing_withheld(command, unit):
                return draft(_drafter(command, unit, skill), command)

        if command.revises is None:
            change = drafted()
            decision = unit.gate_for(change).submit(change, command.mode, urgent=command.urgent)
            return with_earlier_answer(decision, change, unit.gate, unit.views)
        gate, proposal = unit.gate, unit.proposal(unit.views.proposals.find(command.revises).id)
        gate.check_is_author(proposal)  # Drafting would quote its text.
        change = revised_change(gate.skill, proposal, command, drafted, gate.contents)
        decision = unit.gate_for(change).revise(proposal, change, command.mode)
        return with_earlier_answer(decision, change, gate, unit.views)

    return handle


def suspend(_: commands.Suspend, unit: UnitOfWork) -> Decision:
    """Stops serving a skill."""
    return unit.gate.suspend()


def create(command: commands.Create, unit: UnitOfWork) -> Decision:
    """Proposes a new skill, which may be a learned one."""
    if command.revises or not command.candidate:
        return submitting(Drafter.create)(command, unit)
    gate, change = unit.gate, _drafter(command, unit).create(command)
    if gate.actor.is_agent and gate.actor.name != gate.skill.scope:
        raise NotAllowedError(f"{gate.actor.name} can propose candidates only for itself.")
    decision = gate.submit(change, "propose", candidate=gate.contents.add_text(command.candidate))
    if decision.events:
        # Learning is seldom in use.
        from skilltrail.service.learning.learned_skills import check_new_candidate

        check_new_candidate(unit.views, gate.skill.key, change.tree, gate.contents)
    return decision


def import_files(command: commands.Import, unit: UnitOfWork) -> Decision:
    """Brings in a source's version."""
    if command.revises:
        raise InvalidInputError(
            "An import revises nothing: importing a source again replaces its pending proposal; "
            "leave `revises` out."
        )

    def draft(drafter: Drafter, _: commands.Import) -> Change:
        change = drafter.import_files(command)
        if not command.allow_secrets:
            _check_undoes_no_purge(change.tree, unit)
        return change

    return submitting(draft)(command, unit)


def import_commit(command: commands.ImportCommit, unit: UnitOfWork) -> Decision:
    """Adds a commit to a skill's past, once."""
    skill, contents, audit = unit.gate.skill, unit.gate.contents, unit.views.audit
    if audit.has_commit(skill.key, command.commit):
        return unit.record(command.type, None)
    tree = Drafter(skill, contents, partial(audit.revision, skill.key), allow_secrets=False).commit(command)
    _check_undoes_no_purge(tree, unit)
    event = CommitImported(
        revision=skill.revision + 1,
        base=skill.tree,
        tree=tree,
        source=contents.add_text(command.source),
        commit=command.commit,
        commit_author=contents.add_text(command.author),
        committed_at=timestamp(command.committed_at),
    )
    return unit.record(command.type, None if tree == skill.tree else event)


def record_disk_edit(command: commands.RecordDiskEdit, unit: UnitOfWork) -> Decision:
    """Puts on record what was found in a skill's folder."""
    if command.revises:
        raise InvalidInputError("An edit on disk is a proposal of its own; leave `revises` out.")
    # Any other base would disguise the diff, and hand its files to whoever named it.
    if command.base and not unit.views.audit.was_revision(command.key, command.base):
        raise NotFoundError(
            f"The edit starts from no revision of {command.name[:80]!r}; make it anew on the current one."
        )
    return unit.gate.record_disk_edit(_drafter(command, unit).disk_edit(command), command.mode)


@contextmanager
def _quoting_nothing_withheld(command: commands.ChangeCommand, unit: UnitOfWork) -> Iterator[None]:
    """The refusal of a change to a file may quote the skill, as a patch's does with the nearest line."""
    try:
        yield
    except (ConflictError, InvalidInputError, NotFoundError):
        reads_files = isinstance(command, commands.Patch | commands.FileCommand)
        if reads_files and is_withheld(unit.gate.actor, unit.views, command.key):
            raise suspended_error(command.name) from None
        raise


def _check_undoes_no_purge(tree: str, unit: UnitOfWork) -> None:
    for path, entry in unit.gate.contents.tree(tree).items():
        if unit.views.erasures.is_purged(entry.digest):
            raise CredentialError(
                f"{path} was purged here; take it out of the source, or use --allow-secrets."
            )


def _drafter(command: commands.ChangeCommand, unit: UnitOfWork, skill: Skill | None = None) -> Drafter:
    gate = unit.gate
    if command.allow_secrets:
        gate.actor.require("decide", "allow a credential")
    if command.after:
        gate.actor.require("review", "build on a proposal, which shows its text")
    skill = skill or (gate.skill.as_if_approved(command.after) if command.after else gate.skill)
    # Nobody approved an imported commit, so not even a reviewer can promote one.
    is_pointing = isinstance(command, commands.Promote | commands.Demote)
    revision = partial(
        (unit.views.audit if is_pointing else trail_for(gate.actor, unit.views)).revision, command.key
    )
    return Drafter(skill, gate.contents, revision, allow_secrets=command.allow_secrets)
