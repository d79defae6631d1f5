"""Handlers of the commands that answer a proposal."""

from skilltrail.domain import commands, feedback
from skilltrail.domain.amendments import amended_change
from skilltrail.domain.errors import ConflictError, NotAllowedError
from skilltrail.domain.gate import Decision
from skilltrail.domain.skill import Proposal
from skilltrail.service.disclosure import check_may_see
from skilltrail.service.handlers.unit_of_work import UnitOfWork
from skilltrail.service.previews import learned_skill_in, unseen


def approve(command: commands.Approve, unit: UnitOfWork) -> Decision:
    """Approves a proposal, unless something stands in its way or it is not what was shown."""
    proposal = unit.proposal(command.id)
    learned = learned_skill_in(unit.views, unit.gate.skill.key, proposal.id, proposal.change)
    obstacle = command.obstacle or (learned and learned.obstacle) or _unseen(command.shown, proposal, unit)
    return unit.gate_for(proposal.change).approve(proposal, command.expect, obstacle)


def reject(command: commands.Reject, unit: UnitOfWork) -> Decision:
    """Rejects a proposal."""
    return unit.gate.reject(_as_shown(command, unit), command.expect)


def request_changes(command: commands.RequestChanges, unit: UnitOfWork) -> Decision:
    """Holds a proposal until it is revised."""
    return feedback.request_changes(unit.gate, _as_shown(command, unit), command.expect)


def comment(command: commands.Comment, unit: UnitOfWork) -> Decision:
    """Adds to a proposal's thread. An agent can do that only on its own."""
    actor, proposal = unit.gate.actor, _as_shown(command, unit)
    check_may_see(actor, unit.views, proposal.id)
    if actor.is_agent and actor.name != proposal.proposer:
        raise NotAllowedError(f"{proposal.id} is someone else's proposal; an agent comments only on its own.")
    return feedback.comment(unit.gate, proposal, command.path, command.line)


def record_check(command: commands.RecordCheck, unit: UnitOfWork) -> Decision:
    """Records a check's verdict."""
    return feedback.record_check(
        unit.gate, unit.proposal(command.id), command.check, command.verdict, command.digest, command.report
    )


def amend(command: commands.Amend, unit: UnitOfWork) -> Decision:
    """Replaces some of a proposal's files. By an author who is no reviewer, that is a revision."""
    gate, proposal = unit.gate, unit.proposal(command.id)
    is_reviewer = gate.actor.may("decide")
    if not is_reviewer:
        gate.check_is_author(proposal)
    if command.allow_secrets:
        gate.actor.require("decide", "allow a credential")
    if refusal := _unseen(command.shown, proposal, unit):
        raise ConflictError(refusal)
    change = amended_change(gate.skill, proposal, command, gate.contents)
    return gate.amend(proposal, change) if is_reviewer else gate.revise(proposal, change)


def supersede(command: commands.Supersede, unit: UnitOfWork) -> Decision:
    """Closes a candidate in favour of a better one."""
    return unit.gate.supersede(unit.proposal(command.id))


def withdraw(command: commands.Withdraw, unit: UnitOfWork) -> Decision:
    """Takes a proposal back for its author."""
    return unit.gate.withdraw(unit.proposal(command.id))


def _as_shown(command: commands.ReviewCommand, unit: UnitOfWork) -> Proposal:
    """The proposal, if its content is as it was shown. What a learned skill may do does not matter here."""
    proposal = unit.proposal(command.id)
    if refusal := _unseen(command.shown and command.shown.partition(".")[0], proposal, unit):
        raise ConflictError(refusal)
    return proposal


def _unseen(shown: str | None, proposal: Proposal, unit: UnitOfWork) -> str | None:
    return unseen(unit.views, unit.views.proposals.find(proposal.id), shown) if shown else None
