"""The approval gate: which events a change or a decision leads to. It is pure, and looks nothing up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from skilltrail.domain import events
from skilltrail.domain.actors import DISK, Actor
from skilltrail.domain.channels import Retreat
from skilltrail.domain.contents import Contents
from skilltrail.domain.effects import Effect
from skilltrail.domain.errors import (
    ConflictError,
    ErasedError,
    NotAllowedError,
    NotFoundError,
    QueueFullError,
    SkillError,
    StaleError,
)
from skilltrail.domain.events import Change, Digest
from skilltrail.domain.landing import brings_in, holds, landing
from skilltrail.domain.limits import MAX_DISK_EDITS, MAX_THREAD_LENGTH
from skilltrail.domain.policy import Policy
from skilltrail.domain.records import NewEvent
from skilltrail.domain.results import STATUS_CHANGES, TAKING_OUT, Mode, Outcome, OutcomeStatus
from skilltrail.domain.review import MENDING_STALE, CheckResult, ReviewState, review_state
from skilltrail.domain.skill import Proposal, Skill, proposal_after

_NO_DIRECT_WRITES = "This store's policy allows no direct write here, so the change waits for review."
TAKING_BACK = (*TAKING_OUT, "rollback", "remove_file")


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
    # Gives an id for a new proposal.
    new_id: Callable[[], str]
    # Says why the actor may add no proposal to the queue, if that is so.
    queue_full: Callable[[], str | None] = lambda: None
    # The blobs that nothing but this skill uses. Only deleting it for good needs them.
    erasable: tuple[Digest, ...] = ()
    # What is at the place that a move leads to.
    destination: Skill | None = None
    # For a rollback: the channels that it moves.
    retreats: tuple[Retreat, ...] = ()
    # For a rollback: whether it leads to an imported commit, or to what was rolled back.
    to_unapproved: bool = False
    # Whether the skill was suspended when it was archived.
    was_suspended: bool = False
    # The results of the checks that ran on a tree of this skill, oldest first.
    checks: Callable[[Digest], Sequence[CheckResult]] = lambda _: ()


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
        note = _NO_DIRECT_WRITES if mode == "direct" and not self._may_write_directly(change) else None
        decision = (
            self._approve_or_wait(proposal) if mode == "approve" else Decision(self.pending(proposal, note))
        )
        is_waiting = isinstance(decision.result, Outcome) and decision.result.status == "pending"
        takes_back = (urgent or change.action in TAKING_BACK) and not self.actor.is_agent
        # A candidate has a bound of its own, but a client of a server can call anything by that name.
        is_exempt = takes_back or replaced or (candidate and not self.actor.authenticated)
        if proposed and is_waiting and not is_exempt:
            self._check_room()
        return decision.after(*replaced, *proposed)

    def revise(self, proposal: Proposal, change: Change, mode: Mode = "propose") -> Decision:
        """Puts its author's new version in a proposal's place."""
        self.check_is_author(proposal)
        self._check_not_locked()
        if mode == "approve":
            self.actor.require("decide", "approve")
        self._check_destination_is_free()
        revised: tuple[NewEvent, ...] = ()
        if change != proposal.change:
            if self._changes_nothing(change):
                raise ConflictError(
                    f"That would leave {proposal.id} with nothing to change; withdraw it instead."
                )
            self.check_thread_has_room(proposal)
            event = events.ProposalRevised(id=proposal.id, change=change, revision=self.skill.live_revision)
            proposal, revised = proposal_after(proposal, event, self.actor.name), (self.own(event),)
        if mode == "approve":
            return self._approve_or_wait(proposal).after(*revised)
        outcome = self.pending(proposal)
        if outcome.digest is None:
            outcome = outcome._replace(note=f"{outcome.note} {MENDING_STALE}")
        return Decision(outcome if revised else outcome._replace(status="unchanged"), revised)

    def suspend(self) -> Decision:
        """Stops a skill at once. Stopping is easier than starting, so no policy applies."""
        self.actor.require("decide", "suspend a skill")
        if (tree := self.skill.live_tree) is None:
            raise NotFoundError(f"Skill {self.skill.name[:80]!r} is not in use; there is nothing to suspend.")
        change = Change(action="suspend", base=tree, tree=tree)
        if self.skill.suspended:
            return Decision(self._outcome("unchanged", change))
        return self._land(change, tree, self.actor)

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
        return Decision(self.pending(proposal), (*replaced, *proposed))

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
            check_expected(proposal.id, expect, self.pending(proposal).digest)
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
        # An update that keeps the skill as it is still lands, to record that version of its source as taken.
        if change.action != "import" and self._changes_nothing(change):
            raise ConflictError(f"That would leave {proposal.id} with nothing to change; reject it instead.")
        amended = events.Amended(id=proposal.id, change=change, revision=self.skill.live_revision)
        return Decision(outcome, (self.own(amended),))

    def check_is_author(self, proposal: Proposal) -> None:
        """Only its proposer revises a proposal. A reviewer amends it, which the trail shows."""
        if proposal.proposer != self.actor.name:
            raise NotAllowedError(
                f"Only {proposal.proposer} can revise {proposal.id}; make a proposal of your own."
            )

    def check_thread_has_room(self, proposal: Proposal) -> None:
        """Keeps an agent that loops from filling the history."""
        review = proposal.review
        if review.comments + review.revisions >= MAX_THREAD_LENGTH and not self.actor.may("decide"):
            raise QueueFullError(
                f"{proposal.id} has {MAX_THREAD_LENGTH} comments and revisions; withdraw it, and start anew."
            )

    def own(self, event: events.AnyEvent) -> NewEvent:
        """The event as this actor's, with their reason."""
        return NewEvent(event, self.actor, self.reason)

    def pending(self, proposal: Proposal, note: str | None = None) -> Outcome:
        """The outcome for a proposal that waits. Its digest is what approving now would land."""
        digest = None
        if not note and (objectors := proposal.review.objectors(proposal.change.tree)):
            note = f"{' and '.join(objectors)} asked for changes to {proposal.id}."
        try:
            digest = landing(self.skill, proposal.change, self.contents)
        except StaleError as error:
            note = f"It is stale: {error}."
        return self._outcome("pending", proposal.change, proposal.id, note=note)._replace(digest=digest)

    def _propose(
        self, change: Change, author: Actor, *, candidate: Digest | None = None, seen_by: str | None = None
    ) -> tuple[Proposal, tuple[NewEvent, ...]]:
        """The same request again gets the same proposal, and no event."""
        for proposal in self.skill.pending.values():
            if _is_same_request(proposal.change, change):
                return proposal, ()
        new_id, revision = self.context.new_id(), self.skill.live_revision
        event = (
            events.CandidateProposed(id=new_id, change=change, revision=revision, candidate=candidate)
            if candidate
            else events.Proposed(id=new_id, change=change, revision=revision, seen_by=seen_by)
        )
        proposal = Proposal(id=new_id, change=change, actor=author, reason=self.reason)
        return proposal, (NewEvent(event, author, self.reason),)

    def _approve_or_wait(self, proposal: Proposal) -> Decision:
        try:
            return self._approve(proposal)
        except (ConflictError, NotAllowedError) as error:
            return Decision(self.pending(proposal, str(error)))

    def _approve(self, proposal: Proposal, expect: str | None = None) -> Decision:
        change, name = proposal.change, self.actor.name
        policy, to_unapproved = self.context.policy, self.context.to_unapproved
        rules = policy.rules_for(self._names(), change.action, to_unapproved=to_unapproved)
        if name in proposal.authors and not rules.allows_self_approval(self.actor):
            raise NotAllowedError(f"{name} wrote {proposal.id}, so someone else must approve it.")
        try:
            tree = landing(self.skill, change, self.contents)
        except StaleError as error:
            raise stale(self.skill, proposal, error) from None
        check_expected(proposal.id, expect, tree)
        before = review_state(
            proposal.review,
            rules,
            self.actor,
            authors=proposal.authors,
            proposed=change.tree,
            landing=tree,
            checks=self.context.checks(tree),
        )
        _check_is_ready(proposal.id, before, name)
        state = before.with_approval(name)
        vote: dict[str, Any] = {
            "id": proposal.id,
            "action": change.action,
            "tree": tree,
            "evidence": state.evidence,
        }
        if not state.needs:
            landed = self._land(change, tree, proposal.actor, proposal, state.approved_by)
            revision = self._effect(change, tree).revision
            return landed.after(self.own(events.Approved(**vote, revision=revision)))
        if name in before.approved_by:
            raise ConflictError(f"{name} has already approved {proposal.id}; it needs someone else.")
        note = f"{proposal.id} needs {', and '.join(state.needs)}."
        return Decision(self.pending(proposal, note), (self.own(events.Approved(**vote)),))

    def _write_directly(self, change: Change, author: Actor) -> Decision | None:
        """None where the change must wait for review after all."""
        if not self._may_write_directly(change):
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
        proposal_id, effect = proposal.id if proposal else None, self._effect(change, tree)
        if change.permanent:
            self._check_erases_nothing_unseen(proposal_id)
        if change.destination:
            self._check_can_move(proposal_id)
        if change.action == "resume":
            self._check_no_rollback_waits(proposal_id)
        reason, edited_by = (proposal.reason, proposal.review.edited_by) if proposal else (self.reason, ())
        credits = {"id": proposal_id, "approved_by": approved_by, "edited_by": edited_by}
        landed = (
            NewEvent(event, author, reason, key) for key, event in effect.to_events(credits, self.contents)
        )
        orphans = self._supersede_all(self.actor, lambda it: it.id != proposal_id and effect.voids(it.change))
        outcome = self._outcome("applied", change, proposal_id, note=effect.note)._replace(
            revision=effect.revision, digest=tree
        )
        return Decision(outcome, (*orphans, *landed))

    def _effect(self, change: Change, tree: Digest) -> Effect:
        context = self.context
        return Effect(self.skill, change, tree, context.destination, context.erasable, context.retreats)

    def _close(
        self, proposal: Proposal, event: events.Rejected | events.Superseded | events.Withdrawn
    ) -> Decision:
        return Decision(self._outcome(event.type, proposal.change, proposal.id), (self.own(event),))

    def _supersede_all(self, actor: Actor, is_replaced: Callable[[Proposal], bool]) -> tuple[NewEvent, ...]:
        # Through a server, only someone who could reject another's proposal can push it aside.
        may_replace_any = not self.actor.authenticated or self.actor.may("decide")
        return tuple(
            NewEvent(events.Superseded(id=other.id, action=other.change.action), actor, self.reason)
            for other in self.skill.pending.values()
            if (may_replace_any or other.authors == {self.actor.name}) and is_replaced(other)
        )

    def _extends(self, edit: Change, earlier: Proposal) -> bool:
        is_own = earlier.authors == {self.actor.name} or not (
            self.actor.authenticated or earlier.review.edited_by
        )
        try:
            return bool(earlier.seen_by) and is_own and holds(edit, earlier.change, self.contents)
        except ErasedError:
            return False

    def _changes_nothing(self, change: Change) -> bool:
        if change.action in (*STATUS_CHANGES, "move", "demote"):
            return False
        if change.action == "promote":
            return change.tree == change.base
        if change.action == "import":
            # No version of its source brings back what a person has archived.
            return change.tree == change.base or (bool(change.base) and self.skill.status == "archived")
        return change.tree in (change.base, self.skill.live_tree)

    def _names(self) -> list[str]:
        """Those whose policy applies. A move has two, so that it cannot be a way round either's."""
        return [skill.name for skill in (self.skill, self.context.destination) if skill]

    def _may_write_directly(self, change: Change) -> bool:
        if (self.skill.suspended or self.context.was_suspended) and self.actor.is_agent:
            return False
        policy, to_unapproved = self.context.policy, self.context.to_unapproved
        return all(
            policy.allows_direct_write(self.actor, name, change.action, to_unapproved=to_unapproved)
            for name in self._names()
        )

    def _check_destination_is_free(self) -> None:
        if (there := self.context.destination) and there.status in ("active", "archived"):
            raise ConflictError(f"'{there.key}' is taken by an {there.status} skill; choose another name.")

    def _check_can_move(self, proposal_id: str | None) -> None:
        self._check_destination_is_free()
        if others := [other for other in self.skill.pending if other != proposal_id]:
            raise StaleError(f"Moving '{self.skill.name}' would leave {others[0]} behind; decide that first.")
        if self.skill.suspended:
            raise StaleError(f"'{self.skill.name}' is suspended; resume it before it is moved.")
        if behind := [channel for channel, it in self.skill.pointers.items() if it.tree != self.skill.tree]:
            raise StaleError(
                f"{behind[0]} serves an older revision of '{self.skill.name}'; promote the latest first."
            )

    def _check_no_rollback_waits(self, proposal_id: str | None) -> None:
        """Resuming ahead of an earlier rollback would serve the very revision that it takes back."""
        for other in self.skill.pending.values():
            if other.id == proposal_id:
                return
            if other.change.action in ("rollback", "demote"):
                raise StaleError(
                    f"Resuming '{self.skill.name}' would serve what {other.id} rolls back; decide that first."
                )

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
        if cause := self.context.queue_full():
            raise QueueFullError(cause)

    def _check_not_locked(self) -> None:
        for name in self._names():
            if self.context.policy.locks_out(self.actor, name):
                raise NotAllowedError(f"'{name}' is locked against agents; ask a person to change it.")

    def _outcome(
        self,
        status: OutcomeStatus,
        change: Change,
        proposal_id: str | None = None,
        *,
        note: str | None = None,
    ) -> Outcome:
        return Outcome(
            status,
            change.action,
            *self.skill.key,
            id=proposal_id,
            revision=self.skill.live_revision,
            digest=change.tree,
            replacements=change.replacements,
            note=note,
            destination=change.destination,
        )


def _check_is_ready(proposal_id: str, state: ReviewState, approver: str) -> None:
    """One of several who asked for changes may approve, or none of them ever could."""
    if state.changes_requested_by and approver not in state.changes_requested_by:
        raise ConflictError(
            f"{' and '.join(state.changes_requested_by)} asked for changes to {proposal_id}, "
            "so it waits until it is revised or they approve; failing that, edit or reject it."
        )
    for check in state.missing_checks:
        if state.evidence.get(check):
            raise ConflictError(f"The required check '{check}' failed on {proposal_id}.")
        is_authors = any(result.check == check for result in state.checks)
        raise ConflictError(
            f"The required check '{check}' has not run on what {proposal_id} would land"
            + (", except by its author, which does not count." if is_authors else ".")
        )


def stale(skill: Skill, proposal: Proposal, because: StaleError) -> StaleError:
    """The error for a proposal that cannot land, with the way out."""
    first = [
        other.id
        for other in skill.pending.values()
        if not skill.live_tree and brings_in(other.change) and other.change.tree == proposal.change.base
    ]
    way_out = f"Approve {first[0]} first." if first else "Reject it and propose it anew."
    if proposal.change.action == "import" and proposal.change.base and skill.live_tree:
        way_out = "A reviewer resolves that by editing it."  # A rejected version would not come again.
    return StaleError(f"{proposal.id} is stale: {because}. {way_out}")


def check_expected(proposal_id: str, expect: str | None, tree: Digest | None) -> None:
    """Refuses a decision that was made on another tree than the one that would land."""
    if expect is not None and expect != tree:
        raise ConflictError(f"{proposal_id} would no longer land what was reviewed; look at its diff again.")


def _is_other_version(one: Change, other: Change) -> bool:
    """Whether two changes bring different states of one source: versions of it, or the skill's absence."""
    return bool(one.source) and one.source == other.source and not _is_same_request(one, other)


def _is_same_request(one: Change, other: Change) -> bool:
    kind = attrgetter("action", "source", "permanent", "destination", "channel")
    if kind(one) != kind(other):
        return False
    # A reviewer's edit of an import is still that version of its source.
    return one.upstream == other.tree or (one.base, one.tree) == (other.base, other.tree)
