"""Handlers of the commands that change a skill."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from skilltrail.domain import commands
from skilltrail.domain.drafts import Drafter
from skilltrail.domain.errors import CredentialError, NotAllowedError, NotFoundError
from skilltrail.domain.events import Change
from skilltrail.domain.gate import Decision
from skilltrail.service.handlers.unit_of_work import UnitOfWork

C = TypeVar("C", bound=commands.ChangeCommand)


def submitting(draft: Callable[[Drafter, C], Change]) -> Callable[[C, UnitOfWork], Decision]:
    """The handler that drafts a change, and hands it to the gate."""

    def handle(command: C, unit: UnitOfWork) -> Decision:
        return unit.gate.submit(draft(_drafter(command, unit), command), command.mode, urgent=command.urgent)

    return handle


def create(command: commands.Create, unit: UnitOfWork) -> Decision:
    """Proposes a new skill, which may be a learned one."""
    gate, change = unit.gate, _drafter(command, unit).create(command)
    if not command.candidate:
        return gate.submit(change, command.mode)
    if gate.actor.is_agent and gate.actor.name != gate.skill.scope:
        raise NotAllowedError(f"{gate.actor.name} can propose candidates only for itself.")
    decision = gate.submit(change, "propose", candidate=gate.contents.add_text(command.candidate))
    if decision.events:
        from skilltrail.service.learning.learned_skills import (
            check_new_candidate,  # Learning is seldom in use.
        )

        check_new_candidate(unit.views, gate.skill.key, change.tree, gate.contents)
    return decision


def delete(command: commands.Delete, unit: UnitOfWork) -> Decision:
    """Archives a skill, or removes it for good."""
    change = _drafter(command, unit).delete(command)
    return (unit.erasing_gate() if command.hard else unit.gate).submit(change, command.mode)


def import_files(command: commands.Import, unit: UnitOfWork) -> Decision:
    """Brings in a source's version, unless that would undo a purge."""
    change = _drafter(command, unit).import_files(command)
    for path, entry in unit.gate.contents.tree(change.tree).items():
        if not command.allow_secrets and unit.views.erasures.is_purged(entry.digest):
            raise CredentialError(
                f"{path} was purged here; take it out of the source, or use --allow-secrets."
            )
    return unit.gate.submit(change, command.mode)


def record_disk_edit(command: commands.RecordDiskEdit, unit: UnitOfWork) -> Decision:
    """Puts on record what was found in a skill's folder."""
    # Any other base would disguise the diff, and hand its files to whoever named it.
    if command.base and not unit.views.audit.was_revision(command.key, command.base):
        raise NotFoundError(
            f"The edit starts from no revision of {command.name[:80]!r}; make it anew on the current one."
        )
    return unit.gate.record_disk_edit(_drafter(command, unit).disk_edit(command), command.mode)


def _drafter(command: commands.ChangeCommand, unit: UnitOfWork) -> Drafter:
    gate = unit.gate
    if command.allow_secrets:
        gate.actor.require("decide", "allow a credential")
    if command.after:
        gate.actor.require("review", "build on a proposal, which shows its text")
    skill = gate.skill.as_if_approved(command.after) if command.after else gate.skill
    revision = partial(unit.views.audit.revision, command.key)
    return Drafter(skill, gate.contents, revision, allow_secrets=command.allow_secrets)
