"""Handlers of the commands that answer a proposal."""

from skilltrail.domain import commands
from skilltrail.domain.amendments import amended_change
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.gate import Decision
from skilltrail.domain.skill import Proposal
from skilltrail.service.handlers.unit_of_work import UnitOfWork
from skilltrail.service.previews import learned_skill_in, version_of


def approve(command: commands.Approve, unit: UnitOfWork) -> Decision:
    """Approves a proposal, unless something stands in its way or it is not what was shown."""
    proposal = unit.proposal(command.id)
    learned = learned_skill_in(unit.views, unit.gate.skill.key, proposal.id, proposal.change)
    obstacle = command.obstacle or (learned and learned.obstacle) or _unseen(command.shown, proposal, unit)
    return unit.gate_for(proposal.change).approve(proposal, command.expect, obstacle)


def reject(command: commands.Reject, unit: UnitOfWork) -> Decision:
    """Rejects a proposal. Only its content must be as shown: what a learned skill may do does not matter."""
    proposal = unit.proposal(command.id)
    if unseen := _unseen(command.shown and command.shown.partition(".")[0], proposal, unit):
        raise ConflictError(unseen)
    return unit.gate.reject(proposal, command.expect)


def amend(command: commands.Amend, unit: UnitOfWork) -> Decision:
    """Replaces some of a proposal's files with a reviewer's own."""
    gate, proposal = unit.gate, unit.proposal(command.id)
    if unseen := _unseen(command.shown, proposal, unit):
        raise ConflictError(unseen)
    return gate.amend(proposal, amended_change(gate.skill, proposal, command, gate.contents))


def supersede(command: commands.Supersede, unit: UnitOfWork) -> Decision:
    """Closes a candidate in favour of a better one."""
    return unit.gate.supersede(unit.proposal(command.id))


def withdraw(command: commands.Withdraw, unit: UnitOfWork) -> Decision:
    """Takes a proposal back for its author."""
    return unit.gate.withdraw(unit.proposal(command.id))


def _unseen(shown: str | None, proposal: Proposal, unit: UnitOfWork) -> str | None:
    """The refusal for a decision that was made on another version."""
    key = unit.gate.skill.key
    if not shown or f"{version_of(unit.views, key, proposal.id, proposal.change)}.".startswith(f"{shown}."):
        return None
    return (
        f"{proposal.id} is not what you were last shown of '{key.name}', or it replaced another proposal; "
        f"read it with `skilltrail diff {proposal.id}`, then decide."
    )
