"""A proposal, as a reviewer reads it in the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from skilltrail.adapters.cli.output import (
    has_colour,
    one_line,
    say,
    say_diff,
    say_line_of_diff,
    say_text,
    short_time,
)
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.text.diff import FileDiff, compare, file_notes, unified
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import Files, is_document
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import Preview

# Enough for an update's list of commits.
_REASON_LINES = 25


def say_proposal(preview: Preview, repository: SkillRepository) -> None:
    """Prints a proposal. SKILL.md and the findings come last, where a long diff cannot push them away."""
    proposal = preview.proposal
    say(f"{proposal.id}: {proposal.action} {proposal.name} ({proposal.scope})", bold=True)
    reason, *more = map(one_line, (proposal.reason or "").strip().splitlines() or ["no reason given"])
    say(f"Proposed by {proposal.author} at {short_time(proposal.created_at)}: {reason}")
    for line in more[:_REASON_LINES]:
        say(f"  | {line}")  # The mark keeps an author's line from passing for one of ours.
    if rest := one_line(" ".join(more[_REASON_LINES:])):
        say(f"  | {rest}")
    for edit in repository.history(proposal=proposal.id, event="amended"):
        say(f"Edited by {edit.actor} at {short_time(edit.timestamp)}.")
    if not proposal.stale:
        say(f"Digest: {proposal.digest}")
    say()
    _say_change(preview.before, preview.after)
    for path, file in preview.conflicts.items():
        say()
        say(f"Conflicts in {path}", bold=True)
        say_text(decode(file.content, "replace"))
    if proposal.scope.startswith(AGENT_PREFIX) and (candidate := repository.learning.candidate(proposal.id)):
        from skilltrail.adapters.cli.candidates import say_candidate  # It loads pydantic.

        say()
        say_candidate(candidate, repository)
    findings = repository.findings(preview)
    if findings or proposal.stale:
        say()
    for finding in findings:
        place = ":".join(str(part) for part in (finding.path, finding.line) if part)
        say(f"! {finding.kind}{f' ({place})' if place else ''}: {finding.message}", colour="yellow")
    if proposal.stale:
        say(f"Stale: {proposal.stale_because}.", colour="red")


def _say_change(before: Files, after: Files) -> None:
    for path in sorted(before.keys() | after.keys(), key=lambda path: (is_document(path), path)):
        old, new = ({path: files[path]} if path in files else {} for files in (before, after))
        if has_colour():
            for diff in compare(old, new, words=True):
                _say_file(diff)
        else:
            say_diff(unified(old, new))


def _say_file(diff: FileDiff) -> None:
    say(f"{diff.path}  {diff.status}, +{diff.total('added')} -{diff.total('removed')}", bold=True)
    for remark in file_notes(diff):
        say(f"# {remark}", colour="yellow")
    for hunk in diff.hunks:
        say(hunk.header, colour="cyan")
        for line in hunk.lines:
            say_line_of_diff(line)
            if not line.ending:
                say("\\ No newline at end of file")
