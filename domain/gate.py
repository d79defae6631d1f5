"""The approval gate: which events a change or a verdict leads to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from skilltrail.domain import events
from skilltrail.domain.actors import DISK, Actor, is_agent
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import (
    ConflictError,
    ErasedError,
    NotAllowedError,
    QueueFullError,
    SkillError,
    StaleError,
)
from skilltrail.domain.events import Change, Digest
from skilltrail.domain.landing import REMOVALS, STATUS_CHANGES, holds, landing
from skilltrail.domain.limits import MAX_DISK_EDITS
from skilltrail.domain.policy import Policy
from skilltrail.domain.records import Fact
from skilltrail.domain.results import Mode, Outcome, Progress
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import Proposal, Skill


class Decision(NamedTuple):
    """A refusal can have facts too: a failed approval is part of the history."""

    result: Outcome | SkillError
    facts: tuple[Fact, ...] = ()


class Surroundings(Protocol):
    """What the gate must know that one skill's events do not tell."""

    def new_id(self) -> str: ...

    def check_room(self, author: Actor) -> None:
        """Raises QueueFullError if this author may not add to the queue."""

    def used_only_by(self, key: SkillKey) -> Iterable[Digest]: ...


_NO_DIRECT_WRITES = "This store's policy allows no direct write here, so the change waits for review."
_TAKING_BACK = (*REMOVALS, "rollback", "remove_file")
_REVISED: dict[
    str, type[events.Created | events.Edited | events.Patched | events.FileWritten | events.FileRemoved]
] = {
    "create": events.Created,
    "edit": events.Edited,
    "patch": events.Patched,
    "write_file": events.FileWritten,
    "remove_file": events.FileRemoved,
}


class Gate(NamedTuple):
    """The gate of one skill, for one request."""

    skill: Skill
    actor: Actor
    reason: Digest | None
    policy: Policy
    contents: Contents
    surroundings: Surroundings

    def submit(
        self, change: Change, mode: Mode, *, candidate: Digest | None = None, urgent: bool = False
    ) -> Decision:
        """`urgent` takes something back, like a rollback. A full queue does not stop a person's."""
        self._check_not_locked()
        if mode == "approve":
            self.actor.must_be_person("approve")
        replaced = self._replacing(self.actor, lambda other: _is_earlier_version(other, change))
        if self._changes_nothing(change):
            is_held = self.skill.status == "archived" and change.tree != change.base
            note = (
                f"'{self.skill.name}' is archived here; restore it to take the update." if is_held else None
            )
            return Decision(self._outcome("unchanged", change, note=note), replaced)
        if mode == "direct" and (decision := self._write_directly(change, self.actor)):
            return decision._replace(facts=(*replaced, *decision.facts))
        proposal, proposed = self._propose(change, self.actor, candidate=candidate)
        note = _NO_DIRECT_WRITES if mode == "direct" and not self._may_write_directly() else None
        decision = self._approve_at_once(proposal) if mode == "approve" else self._waiting(proposal, note)
        is_exempt = (urgent or change.action in _TAKING_BACK) and not self.actor.is_agent
        # A candidate has a bound of its own, but a client of a server can call anything by that name.
        is_exempt |= bool(replaced or (candidate and not self.actor.authenticated))
        if proposed and _is_pending(decision) and not is_exempt:
            self.surroundings.check_room(self.actor)
        return decision._replace(facts=(*replaced, *proposed, *decision.facts))

    def record_disk_edit(self, change: Change, mode: Mode) -> Decision:
        """An edit that already happened. It takes the place of earlier ones only if it holds all of them."""
        disk = Actor(DISK, self.actor.authenticated)
        if self.actor.authenticated:
            self._check_not_locked()
        if change.tree == self.skill.live_tree:
            return Decision(self._outcome("unchanged", change))
        if self.skill.key.is_source:
            # A source folder is its own truth, so what is seen there lands at once.
            return self._land(change, change.tree, disk)
        is_current = change.base == self.skill.live_tree
        if mode == "direct" and is_current and (decision := self._write_directly(change, disk)):
            return decision
        proposal, proposed = self._propose(change, disk, seen_by=self.actor.name)
        replaced = self._replacing(
            disk, lambda other: other.id != proposal.id and self._extends(change, other)
        )
        if proposed and not replaced:
            self._check_room_for_disk_edit()
        return self._waiting(proposal)._replace(facts=(*replaced, *proposed))

    def approve(self, proposal: Proposal, expect: str | None = None, obstacle: str | None = None) -> Decision:
        self.actor.must_be_person("approve")
        try:
            if obstacle:
                raise ConflictError(obstacle)
            return self._approve(proposal, expect)
        except (ConflictError, NotAllowedError) as error:
            failed = events.ApprovalFailed(id=proposal.id, action=proposal.change.action)
            return Decision(error, (Fact(failed, self.actor, self.contents.add_text(str(error))),))

    def reject(self, proposal: Proposal, expect: str | None = None) -> Decision:
        self.actor.must_be_person("reject")
        if expect is not None:
            check_expected(proposal.id, expect, self._pending(proposal).digest)
        rejected = events.Rejected(id=proposal.id, action=proposal.change.action)
        return Decision(
            self._outcome("rejected", proposal.change, proposal.id),
            (Fact(rejected, self.actor, self.reason),),
        )

    def supersede(self, proposal: Proposal) -> Decision:
        if not proposal.candidate or (is_agent(self.actor.name) and self.actor.name != self.skill.scope):
            raise NotAllowedError("Only a candidate is superseded, and by its own agent or by a person.")
        outcome = self._outcome("superseded", proposal.change, proposal.id)
        return Decision(outcome, (self._superseding(proposal, self.actor),))

    def amend(self, proposal: Proposal, change: Change) -> Decision:
        self.actor.must_be_person("edit a proposal")
        outcome = self._outcome("pending", change, proposal.id)
        if change == proposal.change:
            return Decision(outcome)
        amended = events.Amended(id=proposal.id, change=change, revision=self._base_revision())
        return Decision(outcome, (Fact(amended, self.actor, self.reason),))

    def _propose(
        self, change: Change, author: Actor, *, candidate: Digest | None = None, seen_by: str | None = None
    ) -> tuple[Proposal, tuple[Fact, ...]]:
        for proposal in self.skill.pending.values():
            if _same_request(proposal.change, change):
                return proposal, ()
        proposal_id, revision = self.surroundings.new_id(), self._base_revision()
        event = (
            events.CandidateProposed(id=proposal_id, change=change, revision=revision, candidate=candidate)
            if candidate
            else events.Proposed(id=proposal_id, change=change, revision=revision, seen_by=seen_by)
        )
        proposal = Proposal(id=proposal_id, change=change, actor=author, reason=self.reason, approvals={})
        return proposal, (Fact(event, author, self.reason),)

    def _approve_at_once(self, proposal: Proposal) -> Decision:
        try:
            return self._approve(proposal, None)
        except (ConflictError, NotAllowedError) as error:
            return self._waiting(proposal, str(error))

    def _waiting(self, proposal: Proposal, note: str | None = None) -> Decision:
        return Decision(self._pending(proposal, note))

    def _pending(self, proposal: Proposal, note: str | None = None) -> Outcome:
        """Its digest is what approving now would land."""
        digest = None
        try:
            digest = landing(self.skill, proposal.change, self.contents)
        except StaleError as error:
            note = f"It is stale: {error}."
        return self._outcome("pending", proposal.change, proposal.id, note=note)._replace(digest=digest)

    def _replacing(self, actor: Actor, is_replaced: Callable[[Proposal], bool]) -> tuple[Fact, ...]:
        # Through a server, nobody can push aside the proposal of someone else, unless they could reject it.
        return tuple(
            self._superseding(other, actor)
            for other in self.skill.pending.values()
            if not (self.actor.authenticated and self.actor.is_agent) or other.authors == {self.actor.name}
            if is_replaced(other)
        )

    def _extends(self, edit: Change, earlier: Proposal) -> bool:
        is_own = earlier.authors == {self.actor.name} or not (self.actor.authenticated or earlier.edited_by)
        try:
            return bool(earlier.seen_by) and is_own and holds(edit, earlier.change, self.contents)
        except ErasedError:
            return False

    def _approve(self, proposal: Proposal, expect: str | None) -> Decision:
        change, name = proposal.change, self.actor.name
        if name in proposal.authors and not self.policy.allows_self_approval(self.actor):
            raise NotAllowedError(f"{name} wrote {proposal.id}, so someone else must approve it.")
        try:
            tree = landing(self.skill, change, self.contents)
        except StaleError as error:
            raise stale(self.skill, proposal, error) from None
        check_expected(proposal.id, expect, tree)
        others = [who for who, approved in proposal.approvals.items() if approved == tree and who != name]
        if not self.policy.allows_self_approval(self.actor):
            others = [who for who in others if who not in proposal.authors]
        missing = self.policy.approvals_for(self.skill.name) - len(others) - 1
        if missing > 0:
            if proposal.approvals.get(name) == tree:
                raise ConflictError(f"{name} has already approved {proposal.id}; it needs someone else.")
            vote = events.Approved(id=proposal.id, action=change.action, tree=tree)
            note = f"{proposal.id} needs {missing} more approval{'s' * (missing > 1)}."
            outcome = self._outcome("pending", change, proposal.id, note=note)._replace(digest=tree)
            return Decision(outcome, (Fact(vote, self.actor, self.reason),))
        landed = self._land(change, tree, proposal.actor, proposal, (*others, name))
        approved = events.Approved(
            id=proposal.id, action=change.action, tree=tree, revision=self._revision_after(change)
        )
        return landed._replace(facts=(Fact(approved, self.actor, self.reason), *landed.facts))

    def _write_directly(self, change: Change, author: Actor) -> Decision | None:
        """None where the change must wait for review after all."""
        if not self._may_write_directly():
            return None
        try:
            return self._land(change, landing(self.skill, change, self.contents), author)
        except StaleError:
            return None

    def _land(
        self,
        change: Change,
        tree: Digest,
        author: Actor,
        proposal: Proposal | None = None,
        approved_by: tuple[str, ...] = (),
    ) -> Decision:
        revision = self._revision_after(change)
        common: dict[str, Any] = {"action": change.action, "revision": revision, "tree": tree}
        if proposal:
            common |= {"id": proposal.id, "approved_by": approved_by, "edited_by": proposal.edited_by}
        facts = [Fact(self._landed(change, common), author, proposal.reason if proposal else self.reason)]
        if change.permanent:
            # Their content is erased with the rest.
            orphans = [other for other in self.skill.pending.values() if other.id != common.get("id")]
            facts[:0] = [self._superseding(other, self.actor) for other in orphans]
        outcome = self._outcome("applied", change, common.get("id"))._replace(revision=revision, digest=tree)
        return Decision(outcome, tuple(facts))

    def _landed(self, change: Change, common: dict[str, Any]) -> events.AnyEvent:
        previous = self._base_revision()
        match change.action:
            case "delete" if change.permanent:
                erased = sorted(self.surroundings.used_only_by(self.skill.key))
                return events.Deleted(**common, erased=tuple(erased))
            case "archive" | "delete":
                return events.Archived(**common, source=change.source)
            case "restore":
                return events.Restored(**common)
            case "rollback":
                return events.RolledBack(**common, previous=change.previous, to=change.to or 0)
            case "import":
                return events.Imported(
                    **common,
                    previous=previous,
                    source=change.source,
                    source_version=change.source_version,
                    upstream=change.source and (change.upstream or change.tree),
                )
            case action:
                return _REVISED[action](**common, previous=previous)

    def _changes_nothing(self, change: Change) -> bool:
        if change.action in STATUS_CHANGES:
            return False
        if change.action == "import":
            # No version of its source brings back what a person has archived.
            return change.tree == change.base or (bool(change.base) and self.skill.status == "archived")
        return change.tree in (change.base, self.skill.live_tree)

    def _base_revision(self) -> int | None:
        return self.skill.revision if self.skill.status == "active" else None

    def _revision_after(self, change: Change) -> int:
        return self.skill.revision + (change.action not in STATUS_CHANGES)

    def _may_write_directly(self) -> bool:
        return self.policy.allows_direct_write(self.actor, self.skill.name)

    def _check_room_for_disk_edit(self) -> None:
        if self.actor.authenticated and self.actor.is_agent:
            self.surroundings.check_room(self.actor)
        if sum(bool(other.seen_by) for other in self.skill.pending.values()) >= MAX_DISK_EDITS:
            raise QueueFullError(f"{MAX_DISK_EDITS} edits of '{self.skill.name}' are waiting; decide some.")

    def _check_not_locked(self) -> None:
        if self.policy.locks_out(self.actor, self.skill.name):
            raise NotAllowedError(f"'{self.skill.name}' is locked against agents; ask a person to change it.")

    def _superseding(self, proposal: Proposal, actor: Actor) -> Fact:
        return Fact(events.Superseded(id=proposal.id, action=proposal.change.action), actor, self.reason)

    def _outcome(
        self, status: Progress, change: Change, proposal_id: str | None = None, *, note: str | None = None
    ) -> Outcome:
        return Outcome(
            status,
            change.action,
            *self.skill.key,
            id=proposal_id,
            revision=self._base_revision(),
            digest=change.tree,
            replacements=change.replacements,
            note=note,
        )


def stale(skill: Skill, proposal: Proposal, because: StaleError) -> StaleError:
    first = [
        other.id
        for other in skill.pending.values()
        if not skill.live_tree and (other.change.base, other.change.tree) == (None, proposal.change.base)
    ]
    way_out = f"Approve {first[0]} first." if first else "Reject it and propose it anew."
    return StaleError(f"{proposal.id} is stale: {because}. {way_out}")


def check_expected(proposal_id: str, expect: str | None, tree: Digest | None) -> None:
    if expect is not None and expect != tree:
        raise ConflictError(f"{proposal_id} would no longer land what was reviewed; look at its diff again.")


def _is_earlier_version(proposal: Proposal, change: Change) -> bool:
    """Whether the proposal stands for another state of the same source: a version, or the skill's absence."""
    theirs = proposal.change
    return bool(change.source) and theirs.source == change.source and not _same_request(theirs, change)


def _same_request(one: Change, other: Change) -> bool:
    if (one.action, one.source, one.permanent) != (other.action, other.source, other.permanent):
        return False
    # A reviewer's edit of an import is still that version of its source.
    return one.upstream == other.tree or (one.base, one.tree) == (other.base, other.tree)


def _is_pending(decision: Decision) -> bool:
    return isinstance(decision.result, Outcome) and decision.result.status == "pending"
