"""Runs commands against the history: lock, load, decide, append."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial

from skilltrail.domain import commands, events
from skilltrail.domain.actors import Actor
from skilltrail.domain.amending import amended_change
from skilltrail.domain.clock import now, timestamp
from skilltrail.domain.contents import Contents
from skilltrail.domain.drafting import Drafter
from skilltrail.domain.errors import NotAllowedError, QueueFullError, SkillError, StoreError
from skilltrail.domain.gate import Decision, Gate
from skilltrail.domain.names import check_name
from skilltrail.domain.policy import Policy
from skilltrail.domain.records import Fact, Head, sealed
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import LIBRARY, SkillKey
from skilltrail.domain.skill import Skill
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.queue import find_proposal
from skilltrail.projections.views import Views
from skilltrail.service.erasure import check_not_in_use, used_only_by
from skilltrail.service.ports import Ledger, Receipt

_NO_POLICY = Policy()


class Writer:
    def __init__(self, ledger: Ledger, views: Views, max_pending: int) -> None:
        self._ledger = ledger
        self._views = views
        self._trail = AuditTrail(views.database, views.blob)
        self._max_pending = max_pending

    def execute(self, batch: Sequence[commands.AnyCommand], actor: Actor) -> Receipt:
        results: list[Outcome | SkillError] = []
        erased = False
        with self._ledger.transaction():
            start = head = self._checked_head()
            for command in batch:
                contents = Contents(self._views.blob)
                try:
                    skill, decision = self._decide(command, actor, contents)
                except StoreError:
                    raise
                except SkillError as error:
                    results.append(error)
                    continue
                results.append(decision.result)
                if decision.facts:
                    head = self._append(skill, decision.facts, head, contents)
                    erased |= any(fact.event.erasures() for fact in decision.facts)
        return Receipt(results, range(start.position + 1, head.position + 1), erased)

    def new_id(self) -> str:
        while self._trail.knows_id(proposal_id := f"skl-{os.urandom(4).hex()}"):
            pass
        return proposal_id

    def check_room(self) -> None:
        if self._views.count_capped() >= self._max_pending:
            raise QueueFullError(
                f"The queue is full (max pending reached: {self._max_pending}); "
                "approve or reject some proposals, or raise SKILL_MAX_PENDING."
            )

    def used_only_by(self, key: SkillKey) -> set[str]:
        return used_only_by(key, self._ledger)

    def _checked_head(self) -> Head:
        head = self._ledger.head()
        if (seen := self._views.position()) != head.position:
            raise StoreError(
                f"The history ends at {head.position} but its views at {seen}; run `skilltrail verify`."
            )
        return head

    def _append(self, skill: Skill, facts: Sequence[Fact], head: Head, contents: Contents) -> Head:
        batch, moment = [], now()
        named: set[str] = set()
        for version, fact in enumerate(facts, skill.version + 1):
            batch.append(sealed(fact, skill.key, version, head, moment))
            head = batch[-1].record.head
            named |= batch[-1].record.blobs(contents)
        # What no record names could never be found again to be erased.
        self._ledger.append(
            batch, {digest: blob for digest, blob in contents.added.items() if digest in named}
        )
        return head

    def _decide(
        self, command: commands.AnyCommand, actor: Actor, contents: Contents
    ) -> tuple[Skill, Decision]:
        reason = contents.add_text(command.reason) if command.reason else None
        key = self._key_of(command)
        if key.is_source and actor.authenticated:
            raise NotAllowedError("A server keeps no history of source folders; import the skill first.")
        skill = self._ledger.load(key)
        gate = Gate(skill, actor, reason, self._policy(contents), contents, self)
        if isinstance(command, commands.AnyChange):
            return skill, self._decide_change(command, gate)
        if isinstance(command, commands.AnyVerdict):
            return skill, self._decide_proposal(command, gate)
        event = self._library_event(command, actor, contents)
        outcome = Outcome("applied" if event else "unchanged", command.type, *key)
        return skill, Decision(outcome, (Fact(event, actor, reason),) if event else ())

    def _key_of(self, command: commands.AnyCommand) -> SkillKey:
        if isinstance(command, commands.SkillCommand):
            return command.key
        if isinstance(command, commands.ProposalCommand):
            return find_proposal(self._views, self._trail, command.id).key
        return SkillKey(command.scope, "") if isinstance(command, commands.DeclareTools) else LIBRARY

    def _decide_change(self, command: commands.AnyChange, gate: Gate) -> Decision:
        if command.allow_secrets:
            gate.actor.must_be_person("allow a credential")
        revision = partial(self._trail.revision, command.key)
        change = Drafter(gate.skill, gate.contents, revision, allow_secrets=command.allow_secrets).draft(
            command
        )
        if isinstance(command, commands.RecordDiskEdit):
            return gate.record_disk_edit(change, command.mode, supersede=command.supersede)
        if isinstance(command, commands.Create) and command.candidate:
            return gate.submit(change, "propose", candidate=gate.contents.add_text(command.candidate))
        return gate.submit(change, command.mode)

    def _decide_proposal(self, command: commands.AnyVerdict, gate: Gate) -> Decision:
        # A name gets this far only if its skill has just one proposal.
        proposal = gate.skill.pending.get(command.id) or next(iter(gate.skill.pending.values()), None)
        if proposal is None or command.id not in (proposal.id, gate.skill.name):
            raise StoreError(
                f"The views list {command.id}, and the history does not; run `skilltrail verify`."
            )
        match command:
            case commands.Approve():
                return gate.approve(proposal, command.expect, command.obstacle)
            case commands.Reject():
                return gate.reject(proposal)
            case commands.Supersede():
                return gate.supersede(proposal)
            case commands.Amend():
                return gate.amend(proposal, amended_change(gate.skill, proposal, command, gate.contents))

    def _library_event(
        self, command: commands.AnyLibraryCommand, actor: Actor, contents: Contents
    ) -> events.AnyEvent | None:
        if isinstance(command, commands.DeclareTools):
            if actor.is_agent and actor.name != command.scope:
                raise NotAllowedError(f"{actor.name} can declare only its own tools.")
            tools = contents.add_text(command.tools)
            unchanged = tools == self._views.setting("tools_declared", command.scope)
            return None if unchanged else events.ToolsDeclared(value=tools)
        actor.must_be_person(command.type.replace("_", " "))
        match command:
            case commands.Purge():
                check_not_in_use(command.digests, self._views)
                return events.Purged(erased=tuple(sorted(set(command.digests))))
            case commands.SetPolicy():
                policy = contents.add(command.policy.model_dump_json().encode())
                return None if policy == self._views.setting("policy_set") else events.PolicySet(value=policy)
            case commands.ImportEntry():
                check_name(command.name)
                occurred_at = timestamp(command.occurred_at)
                return events.EntryImported(
                    event=command.event, occurred_at=occurred_at, id=command.id, action=command.action
                )

    def _policy(self, contents: Contents) -> Policy:
        digest = self._views.setting("policy_set")
        return Policy.model_validate_json(contents.read(digest)) if digest else _NO_POLICY
