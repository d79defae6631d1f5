"""A proposal, as a reviewer reads it in the terminal."""

from __future__ import annotations

from skilltrail.adapters.cli.output import one_line, say, say_diff, short_time
from skilltrail.domain.text.diff import unified
from skilltrail.service.library import Library
from skilltrail.service.previews import Preview
from skilltrail.service.reviewing import findings_of


def say_proposal(preview: Preview, library: Library) -> None:
    proposal = preview.proposal
    say(f"{proposal.id}: {proposal.action} {proposal.name}", bold=True)
    reason = one_line(proposal.reason or "no reason given")
    say(f"Proposed by {proposal.actor} at {short_time(proposal.created_at)}: {reason}")
    say(f"Stale: {proposal.stale_because}." if proposal.stale else f"Digest: {proposal.digest}")
    for finding in findings_of(preview, library):
        say(f"! {finding.message}", colour="yellow")
    say()
    say_diff(unified(preview.before, preview.after))
