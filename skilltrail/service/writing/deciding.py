"""Takes one command to its skill's gate, with what the gate must know of the rest of the history."""

from __future__ import annotations

import os
from functools import partial

from skilltrail.domain import commands, events
from skilltrail.domain.actors import AGENT_PREFIX, Actor, is_agent
from skilltrail.domain.amending import amended_change
from skilltrail.domain.clock import timestamp
from skilltrail.domain.contents import Contents
from skilltrail.domain.drafting import Drafter
from skilltrail.domain.errors import (
    ConflictError,
    NotAllowedError,
    NotFoundError,
    QueueFullError,
    StoreError,
)
from skilltrail.domain.gate import Decision, Gate
from skilltrail.domain.names import check_name
from skilltrail.domain.permissions import check_command, check_scope
from skilltrail.domain.records import Fact
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import LIBRARY, SkillKey
from skilltrail.domain.skill import Proposal, Skill
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.queue import find_proposal
from skilltrail.projections.views import Views
from skilltrail.service.ports import Ledger
from skilltrail.service.previews import version_of
from skilltrail.service.writing.erasure import Holders, check_not_in_use
from skilltrail.service.writing.governing import policy_in


class Decider:
    """It appends nothing, and is used under the writer's lock."""

    def __init__(self, ledger: Ledger, views: Views, holders: Holders, max_pending: int) -> None:
        self._ledger = ledger
        self._views = views
        self._holders = holders
        self._trail = AuditTrail(views.database, views.blob)
        self._max_pending = max_pending

    def decide(
        self, command: commands.AnyCommand, actor: Actor, contents: Contents
    ) -> tuple[Skill, Decision]:
        check_command(actor, command)
        reason = contents.add_text(command.reason) if command.reason else None
        key = self._key_of(command)
        check_scope(actor, key)
        skill = self._ledger.load(key)
        gate = Gate(skill, actor, reason, policy_in(self._views), contents, self)
        if isinstance(command, commands.AnyChange):
            return skill, self._decide_change(command, gate)
        if isinstance(command, commands.AnyVerdict):
            return skill, self._decide_proposal(command, gate)
        event = self._library_event(command, actor, contents)
        outcome = Outcome("applied" if event else "unchanged", command.type, *key)
        return skill, Decision(outcome, (Fact(event, actor, reason),) if event else ())

    def new_id(self) -> str:
        while self._trail.knows_id(proposal_id := f"skl-{os.urandom(4).hex()}"):
            pass
        return proposal_id

    def check_room(self, author: Actor) -> None:
        """Through a server the cap is each author's own, so that none can fill the queue for the rest."""
        views = self._views
        if (
            views.count_pending(author.name) if author.authenticated else views.count_capped()
        ) >= self._max_pending:
            whose = (
                f"{author.name} has too many proposals waiting"
                if author.authenticated
                else "The queue is full"
            )
            raise QueueFullError(
                f"{whose} (max pending reached: {self._max_pending}); "
                "approve or reject some proposals, or raise SKILL_MAX_PENDING."
            )

    def used_only_by(self, key: SkillKey) -> set[str]:
        return self._holders.content_of(key)

    def _key_of(self, command: commands.AnyCommand) -> SkillKey:
        if isinstance(command, commands.SkillCommand):
            return command.key
        if isinstance(command, commands.ProposalCommand):
            return find_proposal(self._views, self._trail, command.id).key
        return SkillKey(command.scope, "") if isinstance(command, commands.DeclareTools) else LIBRARY

    def _decide_change(self, command: commands.AnyChange, gate: Gate) -> Decision:
        if command.allow_secrets:
            gate.actor.must_be_person("allow a credential")
        if isinstance(command, commands.RecordDiskEdit):
            self._check_base(command)
        revision = partial(self._trail.revision, command.key)
        change = Drafter(gate.skill, gate.contents, revision, allow_secrets=command.allow_secrets).draft(
            command
        )
        if isinstance(command, commands.RecordDiskEdit):
            return gate.record_disk_edit(change, command.mode)
        if isinstance(command, commands.Create) and command.candidate:
            return self._decide_candidate(change, command.candidate, gate)
        return gate.submit(
            change, command.mode, urgent=isinstance(command, commands.WriteFile) and command.purging
        )

    def _check_base(self, command: commands.RecordDiskEdit) -> None:
        # Any other base would disguise the diff, and hand its files to whoever named it.
        if command.base and not self._trail.was_revision(command.key, command.base):
            raise NotFoundError(
                f"The edit starts from no revision of {command.name[:80]!r}; make it anew on the current one."
            )

    def _decide_candidate(self, change: events.Change, candidate: str, gate: Gate) -> Decision:
        from skilltrail.service.learning.candidacy import check_new_candidate

        if is_agent(gate.actor.name) and gate.actor.name != gate.skill.scope:
            raise NotAllowedError(f"{gate.actor.name} can propose candidates only for itself.")
        decision = gate.submit(change, "propose", candidate=gate.contents.add_text(candidate))
        if decision.facts:
            check_new_candidate(self._views, self._trail, gate.skill.key, change.tree, gate.contents)
        return decision

    def _obstacle_to(self, proposal: Proposal, skill: Skill) -> str | None:
        if not skill.scope.startswith(AGENT_PREFIX):
            return None
        from skilltrail.service.learning.candidacy import as_candidate

        candidate = as_candidate(self._views, find_proposal(self._views, self._trail, proposal.id))
        return candidate.obstacle if candidate else None

    def _decide_proposal(self, command: commands.AnyVerdict, gate: Gate) -> Decision:
        # A name gets this far only if its skill has just one proposal.
        proposal = gate.skill.pending.get(command.id) or next(iter(gate.skill.pending.values()), None)
        if proposal is None or command.id not in (proposal.id, gate.skill.name):
            raise StoreError(
                f"The views list {command.id}, and the history does not; run `skilltrail verify`."
            )
        unseen = None
        if isinstance(command, commands.ReviewCommand) and command.shown:
            now = version_of(find_proposal(self._views, self._trail, proposal.id), self._views).split(".")
            # What a learned skill may do does not matter to rejecting it.
            then = command.shown.split(".")[: 1 if isinstance(command, commands.Reject) else None]
            if now[: len(then)] != then:
                unseen = (
                    f"{proposal.id} is not what you were last shown of '{gate.skill.name}', or it replaced "
                    f"another proposal; read it with `skilltrail diff {proposal.id}`, then decide."
                )
        if unseen and not isinstance(command, commands.Approve):
            raise ConflictError(unseen)
        match command:
            case commands.Approve():
                obstacle = command.obstacle or self._obstacle_to(proposal, gate.skill) or unseen
                return gate.approve(proposal, command.expect, obstacle)
            case commands.Reject():
                return gate.reject(proposal, command.expect)
            case commands.Supersede():
                return gate.supersede(proposal)
            case commands.Amend():
                gate.actor.must_be_person("edit a proposal")
                return gate.amend(proposal, amended_change(gate.skill, proposal, command, gate.contents))

    def _library_event(
        self, command: commands.AnyLibraryCommand, actor: Actor, contents: Contents
    ) -> events.AnyEvent | None:
        if isinstance(command, commands.DeclareTools):
            if is_agent(actor.name) and actor.name != command.scope:
                raise NotAllowedError(f"{actor.name} can declare only its own tools.")
            tools = contents.add_text(command.tools)
            _check_readable(contents.read(tools))
            unchanged = tools == self._views.setting("tools_declared", command.scope)
            return None if unchanged else events.ToolsDeclared(value=tools)
        actor.must_be_person(command.type.replace("_", " "))
        match command:
            case commands.Purge():
                check_not_in_use(command.digests, self._views)
                return events.Purged(erased=tuple(sorted(set(command.digests))))
            case commands.SetPolicy():
                current = self._views.setting("policy_set") or ""
                if command.replaces not in (None, current):
                    raise ConflictError("The policy was changed meanwhile; look at it, then try again.")
                policy = contents.add(command.policy.model_dump_json().encode())
                return None if policy == current else events.PolicySet(value=policy)
            case commands.ImportEntry():
                check_name(command.name)
                occurred_at = timestamp(command.occurred_at)
                return events.EntryImported(
                    event=command.event, occurred_at=occurred_at, id=command.id, action=command.action
                )


def _check_readable(tools: bytes) -> None:
    """Everyone's list of candidates reads each agent's tools, so one bad declaration would spoil it."""
    from skilltrail.domain.learning.toolbox import Toolbox

    Toolbox.from_json(tools)
