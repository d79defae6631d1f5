"""A proposal, as a reviewer reads it in the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from skilltrail.adapters.cli.diffs import (
    conflict_lines,
    in_reading_order,
    narrowed,
    say_files,
    say_quoted_diff,
    say_stat,
)
from skilltrail.adapters.cli.output import say, short_time
from skilltrail.adapters.cli.threads import say_state, say_thread, say_words
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.errors import ErasedError
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.domain.review import ReviewState
    from skilltrail.types import PendingProposal, Preview


def say_proposal(
    preview: Preview,
    repository: SkillRepository,
    *,
    paths: Sequence[str] = (),
    stat: bool = False,
    at_prompt: bool = False,
) -> None:
    """Prints a proposal: its files, then its thread, findings and state, which no long diff can push away.

    SKILL.md and the flagged files come first or, `at_prompt`, last, since there the end is what is seen.
    """
    proposal, findings = preview.proposal, repository.findings(preview)
    before, after = narrowed(preview.before, preview.after, paths)
    flagged = [finding.path for finding in findings]
    order = in_reading_order(before, after, flagged)
    _say_heading(proposal, repository)
    if stat:
        say_stat(before, after, order, flagged)
    else:
        say_files(before, after, reversed(order) if at_prompt else order)
        for path, file in preview.conflicts.items():
            if not paths or path in order:
                say()
                say(f"Conflicts in {path}", bold=True)
                for line in conflict_lines(file.content):
                    say(line)
    if paths:
        say(f"That is {len(order)} of {len(in_reading_order(preview.before, preview.after))} changed files.")
    if proposal.scope.startswith(AGENT_PREFIX) and (candidate := repository.learning.candidate(proposal.id)):
        from skilltrail.adapters.cli.candidates import say_candidate  # It loads pydantic.

        say()
        say_candidate(candidate, repository)
    if proposal.action == "resume" and not proposal.stale:
        _say_since_suspension(proposal, repository, paths, stat=stat)
    say_thread(repository.thread(proposal.id)[1:], proposal)
    if interdiff := repository.interdiff(proposal.id):
        say()
        authors = " and ".join(dict.fromkeys(entry.actor for entry in interdiff.changes))
        say(f"Changed by {authors} since you last looked:", bold=True)
        say_quoted_diff(interdiff.before, interdiff.after, paths, stat=stat)
    say()
    for finding in findings:
        place = ":".join(str(part) for part in (finding.path, finding.line) if part)
        say(f"! {finding.kind}{f' ({place})' if place else ''}: {finding.message}", colour="yellow")
    if proposal.stale:
        say(f"Stale: {proposal.stale_because}.", colour="red")
    say_state(state := repository.review_state(proposal))
    if obstacle := obstacle_to(proposal, state, repository):
        say(f"Blocked: {obstacle}", colour="red")


def obstacle_to(proposal: PendingProposal, state: ReviewState, repository: SkillRepository) -> str | None:
    """Why a move or a deletion for good would be refused, though it needs only the actor's approval."""
    actor = repository.actor
    if proposal.stale or not (proposal.destination or proposal.permanent) or not actor.may("decide"):
        return None
    is_last = actor.name not in state.barred and not state.with_approval(actor.name).needs
    return repository.approval_refusal(proposal.id) if is_last else None


def destination_of(proposal: PendingProposal) -> str:
    """Where a move, a rollback or a promotion leads, as the end of a sentence. Empty for other changes."""
    if proposal.channel:
        return f" in {proposal.channel} to {f'revision {proposal.to}' if proposal.to else 'no revision'}"
    where = proposal.destination or (proposal.to and f"revision {proposal.to}")
    return f" to {where}" if where else ""


def _say_heading(proposal: PendingProposal, repository: SkillRepository) -> None:
    title = f"{proposal.action} {proposal.name} ({proposal.scope}){destination_of(proposal)}"
    say(f"{proposal.id}: {title}", bold=True)
    said = f"Proposed by {proposal.author} at {short_time(proposal.created_at)}"
    say_words(said, proposal.reason or "no reason given")
    if proposal.channel:
        _say_channel(proposal, proposal.channel, repository)
    if not proposal.stale:
        say(f"Digest: {proposal.digest}")
    say()


def _say_channel(proposal: PendingProposal, channel: str, repository: SkillRepository) -> None:
    skill = repository.skill(proposal.key)
    pointer = skill and skill.pointers.get(channel)
    say(f"Now {channel} serves {f'revision {pointer.revision}' if pointer else 'no revision of it'}.")
    if proposal.to:
        entry = repository.trail.revision_entry(proposal.key, proposal.to)
        approvers = ", ".join(entry.approved_by) or "nobody"
        say(f"Revision {proposal.to} was written by {entry.author}, and approved by {approvers}.")


def _say_since_suspension(
    proposal: PendingProposal, repository: SkillRepository, paths: Sequence[str], *, stat: bool
) -> None:
    """Resuming changes no file, so what matters is what was done since. A finding says why it was stopped."""
    entry = repository.suspension(proposal.key)
    if entry and entry.digest == proposal.tree:
        say("The skill has not changed since it was suspended.", colour="yellow")
    elif entry:
        with suppress(ErasedError):
            before, after = repository.differing_files(entry.digest, proposal.tree)
            say("Changed since it was suspended:", bold=True)
            say_quoted_diff(before, after, paths, stat=stat)
