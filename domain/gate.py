"""The approval gate: which events a change or a decision leads to. It is pure, and looks nothing up."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from skilltrail.domain import events
from skilltrail.domain.actors import DISK, Actor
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
from skilltrail.domain.landing import holds, landing
from skilltrail.domain.limits import MAX_DISK_EDITS
from skilltrail.domain.moves import renamed_tree
from skilltrail.domain.policy import Policy
from skilltrail.domain.records import NewEvent
from skilltrail.domain.results import REMOVALS, STATUS_CHANGES, Action, Mode, Outcome, OutcomeStatus
from skilltrail.domain.skill import Proposal, Skill

_NO_DIRECT_WRITES = "This store's policy allows no direct write here, so the change waits for review."
TAKING_BACK = (*REMOVALS, "rollback", "remove_file")
_LANDED: dict[Action, type[events.AnyLanded]] = {
    "create": events.Created,
    "import": events.Imported,
    "edit": events.Edited,
    "patch": events.Patched,
    "write_file": events.FileWritten,
    "remove_file": events.FileRemoved,
    "rollback": events.RolledBack,
    "archive": events.Archived,
    "delete": events.Archived,
    "restore": events.Restored,
}


class Decision(NamedTuple):
    """A command's result, and the events to append. A refusal can have some too, as a failed approval has."""

    result: Outcome | SkillError
    events: tuple[NewEvent, ...] = ()

    def after(self, *earlier: NewEvent) -> Decision:
        """The same, with these events first."""
        return Decision(self.result, (*earlier, *self.events))


class GateContext(NamedTuple):
    """What the gate must know that one skill's events do not tell."""

    policy: Policy
    # For a proposal, if one is made.
    new_id: str
    # Why the actor may add no proposal to the queue, or None.
    queue_full: str | None = None
    # The blobs that nothing but this skill uses. Only deleting it for good needs them.
    erasable: tuple[Digest, ...] = ()
    # What is at the place that a move leads to.
    destination: Skill | None = None


class Gate(NamedTuple):
    """The rules, for one actor's request about one skill."""

    skill: Skill
    actor: Actor
    reason: Digest | None
    contents: Contents
    context: GateContext

    def submit(
        self, change: Change, mode: Mode, *, candidate: Digest | None = None, urgent: bool = False
    ) -> Decision:
        """Proposes a change, or lands it. An `urgent` one takes something back, as a rollback does."""
        self._check_not_locked()
        if mode == "approve":
            self.actor.require("decide", "approve")
        self._check_destination_is_free()
        replaced = self._supersede_all(self.actor, lambda other: _is_other_version(other.change, change))
        if self._changes_nothing(change):
            is_held = self.skill.status == "archived" and change.tree != change.base
            note = (
                f"'{self.skill.name}' is archived here; restore it to take the update." if is_held else None
            )
            return Decision(self._outcome("unchanged", change, note=note), replaced)
        if mode == "direct" and (decision := self._write_directly(change, self.actor)):
            return decision.after(*replaced)
        proposal, proposed = self._propose(change, self.actor, candidate=candidate)
        note = _NO_DIRECT_WRITES if mode == "direct" and not self._may_write_directly() else None
        try:
            decision = (
                self._approve(proposal) if mode == "approve" else Decision(self._pending(proposal, note))
            )
        except (ConflictError, NotAllowedError) as error:
            decision = Decision(self._pending(proposal, str(error)))
        is_waiting = isinstance(decision.result, Outcome) and decision.result.status == "pending"
        takes_back = (urgent or change.action in TAKING_BACK) and not self.actor.is_agent
        # A candidate has a bound of its own, but a client of a server can call anything by that name.
        is_exempt = takes_back or replaced or (candidate and not self.actor.authenticated)
        if proposed and is_waiting and not is_exempt:
            self._check_room()
        return decision.after(*replaced, *proposed)

    def record_disk_edit(self, change: Change, mode: Mode) -> Decision:
        """Keeps an edit that already happened. It replaces an earlier one only if it holds all of that."""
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
        replaced = self._supersede_all(disk, lambda it: it.id != proposal.id and self._extends(change, it))
        if proposed and not replaced:
            if self.actor.authenticated and self.actor.is_agent:
                self._check_room()
            if sum(bool(other.seen_by) for other in self.skill.pending.values()) >= MAX_DISK_EDITS:
                raise QueueFullError(
                    f"{MAX_DISK_EDITS} edits of '{self.skill.name}' are waiting; decide some."
                )
        return Decision(self._pending(proposal), (*replaced, *proposed))

    def approve(self, proposal: Proposal, expect: str | None = None, obstacle: str | None = None) -> Decision:
        """Counts the actor's approval, and lands the change once the policy is met. A failure is recorded."""
        self.actor.require("decide", "approve")
        try:
            if obstacle:
                raise ConflictError(obstacle)
            return self._approve(proposal, expect)
        except (ConflictError, NotAllowedError) as error:
            failed = events.ApprovalFailed(id=proposal.id, action=proposal.change.action)
            return Decision(error, (NewEvent(failed, self.actor, self.contents.add_text(str(error))),))

    def reject(self, proposal: Proposal, expect: str | None = None) -> Decision:
        """Closes a proposal on its merits."""
        self.actor.require("decide", "reject")
        if expect is not None:
            check_expected(proposal.id, expect, self._pending(proposal).digest)
        return self._close(proposal, events.Rejected(id=proposal.id, action=proposal.change.action))

    def supersede(self, proposal: Proposal) -> Decision:
        """Closes a candidate in favour of a better one."""
        if not proposal.candidate or (self.actor.is_agent and self.actor.name != self.skill.scope):
            raise NotAllowedError("Only a candidate is superseded, and by its own agent or by a person.")
        return self._close(proposal, events.Superseded(id=proposal.id, action=proposal.change.action))

    def withdraw(self, proposal: Proposal) -> Decision:
        """Closes a proposal at its author's wish."""
        if proposal.proposer != self.actor.name:
            raise NotAllowedError(
                f"Only {proposal.proposer} can withdraw {proposal.id}; a reviewer can reject it."
            )
        return self._close(proposal, events.Withdrawn(id=proposal.id, action=proposal.change.action))

    def amend(self, proposal: Proposal, change: Change) -> Decision:
        """Puts a reviewer's version in a proposal's place."""
        self.actor.require("decide", "edit a proposal")
        outcome = self._outcome("pending", change, proposal.id)
        if change == proposal.change:
            return Decision(outcome)
        amended = events.Amended(id=proposal.id, change=change, revision=self.skill.live_revision)
        return Decision(outcome, (self._own(amended),))

    def _propose(
        self, change: Change, author: Actor, *, candidate: Digest | None = None, seen_by: str | None = None
    ) -> tuple[Proposal, tuple[NewEvent, ...]]:
        """The same request again gets the same proposal, and no event."""
        for proposal in self.skill.pending.values():
            if _is_same_request(proposal.change, change):
                return proposal, ()
        new_id, revision = self.context.new_id, self.skill.live_revision
        event = (
            events.CandidateProposed(id=new_id, change=change, revision=revision, candidate=candidate)
            if candidate
            else events.Proposed(id=new_id, change=change, revision=revision, seen_by=seen_by)
        )
        proposal = Proposal(id=new_id, change=change, actor=author, reason=self.reason, approvals={})
        return proposal, (NewEvent(event, author, self.reason),)

    def _approve(self, proposal: Proposal, expect: str | None = None) -> Decision:
        change, name, policy = proposal.change, self.actor.name, self.context.policy
        barred = set() if policy.allows_self_approval(self.actor) else proposal.authors
        if name in barred:
            raise NotAllowedError(f"{name} wrote {proposal.id}, so someone else must approve it.")
        try:
            tree = landing(self.skill, change, self.contents)
        except StaleError as error:
            raise stale(self.skill, proposal, error) from None
        check_expected(proposal.id, expect, tree)
        others = [
            who for who, seen in proposal.approvals.items() if seen == tree and who not in {name, *barred}
        ]
        missing = max(map(policy.approvals_for, self._names())) - len(others) - 1
        if missing <= 0:
            landed = self._land(change, tree, proposal.actor, proposal, (*others, name))
            revision = self._revision_after(change, tree)
            return landed.after(
                self._own(events.Approved(id=proposal.id, action=change.action, tree=tree, revision=revision))
            )
        if proposal.approvals.get(name) == tree:
            raise ConflictError(f"{name} has already approved {proposal.id}; it needs someone else.")
        note = f"{proposal.id} needs {missing} more approval{'s' * (missing > 1)}."
        vote = events.Approved(id=proposal.id, action=change.action, tree=tree)
        return Decision(self._pending(proposal, note), (self._own(vote),))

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
        proposal_id, revision = proposal.id if proposal else None, self._revision_after(change, tree)
        if change.permanent:
            self._check_erases_nothing_unseen(proposal_id)
        known: dict[str, Any] = vars(change) | {
            "id": proposal_id,
            "revision": revision,
            "tree": tree,
            "approved_by": approved_by,
            "edited_by": proposal.edited_by if proposal else (),
            "previous": change.previous if change.action == "rollback" else self.skill.live_revision,
            "upstream": change.upstream or change.tree,
            "erased": self.context.erasable,
        }
        outcome = self._outcome("applied", change, proposal_id)._replace(revision=revision, digest=tree)
        reason = proposal.reason if proposal else self.reason
        if destination := self.context.destination:
            self._check_can_move(proposal_id)
            departure, arrival = self._moving(known, destination)
            return Decision(
                outcome,
                (NewEvent(departure, author, reason), NewEvent(arrival, author, reason, destination.key)),
            )
        landed = _event(events.Deleted if change.permanent else _LANDED[change.action], known)
        # Deleting for good erases the content of the skill's other proposals too.
        orphans = self._supersede_all(self.actor, lambda other: change.permanent and other.id != proposal_id)
        return Decision(outcome, (*orphans, NewEvent(landed, author, reason)))

    def _moving(self, known: dict[str, Any], destination: Skill) -> tuple[events.AnyLanded, events.AnyLanded]:
        """The event that ends the old name, and the one that starts the new."""
        skill, upstream = self.skill, None
        with suppress(ErasedError):
            upstream = skill.upstream and renamed_tree(skill.upstream, destination.name, self.contents)
        carried = {"previous": skill.previous, "source": skill.source, "upstream": upstream or skill.upstream}
        return (
            _event(events.MovedAway, known | {"revision": skill.revision, "tree": skill.tree}),
            _event(events.Moved, known | carried | {"origin": str(skill.key)}),
        )

    def _close(
        self, proposal: Proposal, event: events.Rejected | events.Superseded | events.Withdrawn
    ) -> Decision:
        return Decision(self._outcome(event.type, proposal.change, proposal.id), (self._own(event),))

    def _supersede_all(self, actor: Actor, is_replaced: Callable[[Proposal], bool]) -> tuple[NewEvent, ...]:
        # Through a server, only someone who could reject another's proposal can push it aside.
        may_replace_any = not self.actor.authenticated or self.actor.may("decide")
        return tuple(
            NewEvent(events.Superseded(id=other.id, action=other.change.action), actor, self.reason)
            for other in self.skill.pending.values()
            if (may_replace_any or other.authors == {self.actor.name}) and is_replaced(other)
        )

    def _extends(self, edit: Change, earlier: Proposal) -> bool:
        is_own = earlier.authors == {self.actor.name} or not (self.actor.authenticated or earlier.edited_by)
        try:
            return bool(earlier.seen_by) and is_own and holds(edit, earlier.change, self.contents)
        except ErasedError:
            return False

    def _changes_nothing(self, change: Change) -> bool:
        if change.action in (*STATUS_CHANGES, "move"):
            return False
        if change.action == "import":
            # No version of its source brings back what a person has archived.
            return change.tree == change.base or (bool(change.base) and self.skill.status == "archived")
        return change.tree in (change.base, self.skill.live_tree)

    def _revision_after(self, change: Change, tree: Digest) -> int:
        skill, destination = self.skill, self.context.destination
        # The last commit of an imported past, once approved, is still that revision.
        is_last_commit = skill.status == "absent" and tree == skill.tree and change.action == "import"
        if change.action in STATUS_CHANGES or is_last_commit:
            return skill.revision
        return max(skill.revision, destination.revision if destination else 0) + 1

    def _names(self) -> list[str]:
        """Those whose policy applies. A move has two, so that it cannot be a way round either's."""
        return [skill.name for skill in (self.skill, self.context.destination) if skill]

    def _may_write_directly(self) -> bool:
        return all(self.context.policy.allows_direct_write(self.actor, name) for name in self._names())

    def _check_destination_is_free(self) -> None:
        if (there := self.context.destination) and there.status in ("active", "archived"):
            raise ConflictError(f"'{there.key}' is taken by an {there.status} skill; choose another name.")

    def _check_can_move(self, proposal_id: str | None) -> None:
        self._check_destination_is_free()
        if others := [other for other in self.skill.pending if other != proposal_id]:
            raise StaleError(f"Moving '{self.skill.name}' would leave {others[0]} behind; decide that first.")

    def _check_erases_nothing_unseen(self, proposal_id: str | None) -> None:
        """Deleting for good erases a skill's proposals, so it waits for later ones and edits on disk."""
        is_later = False
        for other in self.skill.pending.values():
            if is_later or other.seen_by:
                raise StaleError(
                    f"Deleting '{self.skill.name}' for good would erase {other.id}; decide that first."
                )
            is_later = other.id == proposal_id

    def _check_room(self) -> None:
        if self.context.queue_full:
            raise QueueFullError(self.context.queue_full)

    def _check_not_locked(self) -> None:
        for name in self._names():
            if self.context.policy.locks_out(self.actor, name):
                raise NotAllowedError(f"'{name}' is locked against agents; ask a person to change it.")

    def _own(self, event: events.AnyEvent) -> NewEvent:
        return NewEvent(event, self.actor, self.reason)

    def _pending(self, proposal: Proposal, note: str | None = None) -> Outcome:
        """Its digest is what approving now would land."""
        digest = None
        try:
            digest = landing(self.skill, proposal.change, self.contents)
        except StaleError as error:
            note = f"It is stale: {error}."
        return self._outcome("pending", proposal.change, proposal.id, note=note)._replace(digest=digest)

    def _outcome(
        self,
        status: OutcomeStatus,
        change: Change,
        proposal_id: str | None = None,
        *,
        note: str | None = None,
    ) -> Outcome:
        key, revision, tree = self.skill.key, self.skill.live_revision, change.tree
        return Outcome(
            status,
            change.action,
            *key,
            proposal_id,
            revision,
            tree,
            change.replacements,
            note,
            change.destination,
        )


def _event(kind: type[events.AnyLanded], known: dict[str, Any]) -> events.AnyLanded:
    return kind(**{field: known[field] for field in kind.model_fields.keys() & known})


def stale(skill: Skill, proposal: Proposal, because: StaleError) -> StaleError:
    """The error for a proposal that cannot land, with the way out."""
    first = [
        other.id
        for other in skill.pending.values()
        if not skill.live_tree and (other.change.base, other.change.tree) == (None, proposal.change.base)
    ]
    way_out = f"Approve {first[0]} first." if first else "Reject it and propose it anew."
    if proposal.change.action == "import" and proposal.change.base and skill.live_tree:
        way_out = "Resolve that in `skilltrail review`."  # A rejected version would not come again.
    return StaleError(f"{proposal.id} is stale: {because}. {way_out}")


def check_expected(proposal_id: str, expect: str | None, tree: Digest | None) -> None:
    """Refuses a decision that was made on another tree than the one that would land."""
    if expect is not None and expect != tree:
        raise ConflictError(f"{proposal_id} would no longer land what was reviewed; look at its diff again.")


def _is_other_version(one: Change, other: Change) -> bool:
    """Whether two changes bring different states of one source: versions of it, or the skill's absence."""
    return bool(one.source) and one.source == other.source and not _is_same_request(one, other)


def _is_same_request(one: Change, other: Change) -> bool:
    kind = attrgetter("action", "source", "permanent", "destination")
    if kind(one) != kind(other):
        return False
    # A reviewer's edit of an import is still that version of its source.
    return one.upstream == other.tree or (one.base, one.tree) == (other.base, other.tree)
