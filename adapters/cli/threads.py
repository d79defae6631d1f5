"""A proposal's thread and the state of its review, in the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from skilltrail.adapters.cli.output import one_line, say, short_time
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.text.display import counted

if TYPE_CHECKING:
    from skilltrail.domain.review import ReviewState
    from skilltrail.types import HistoryEntry, PendingProposal

# Enough for an update's list of commits.
_MOST_LINES = 25
_DEEDS = {"changes_requested": "requested changes", "amended": "edited it", "revised": "revised it"}
_COLOURS = {"approved": "green", "changes_requested": "yellow", "passed": "green", "failed": "red"}


def say_words(lead: str, text: str | None, colour: str | None = None) -> None:
    """Prints what someone did, and their words."""
    first, *more = map(one_line, (text or "").strip().splitlines() or [""])
    say(f"{lead}: {first}" if first else f"{lead}.", colour=colour)
    for line in more[:_MOST_LINES]:
        say(f"  | {line}")  # The mark keeps an author's line from passing for one of ours.
    if rest := one_line(" ".join(more[_MOST_LINES:])):
        say(f"  | {rest}")


def say_thread(entries: Sequence[HistoryEntry], proposal: PendingProposal | None = None) -> None:
    """Prints the events of a proposal. With the pending `proposal`, it marks those about other content."""
    entries = [entry for entry in entries if entry.event != "approval_failed"]
    if entries and proposal:
        say()
        say("Thread", bold=True)
    for entry in entries:
        details = entry.details or {}
        deed = _DEEDS.get(entry.event, entry.event.replace("_", " "))
        if entry.event == "checked":
            deed = f"ran the check {details['check']}, which {details['verdict']}"
        elif path := details.get("path"):
            deed += f" on {path}:{details['line']}" if details.get("line") else f" on {path}"
        if proposal and entry.event not in OFFERING and entry.digest not in (proposal.digest, proposal.tree):
            deed += " (on an earlier version)"
        colour = _COLOURS.get(details.get("verdict", entry.event))
        say_words(f"{short_time(entry.timestamp)}  {entry.author} {deed}", entry.reason, colour)


def say_state(state: ReviewState) -> None:
    """Prints what a proposal has, and what it needs."""
    for check, verdict in checks_of(state).items():
        say(f"Check {check}: {verdict}", colour="green" if verdict == "passed" else "yellow")
    voided = f" No longer counted: {', '.join(state.voided)}." if state.voided else ""
    say(f"Approvals: {_approvals(state)}.{voided}")
    if not _needs_just_an_approval(state):
        say(f"It needs {'; '.join(state.needs)}.", colour="yellow")
    for caution in state.cautions:
        say(caution, colour="yellow")
    if state.shortfall:
        say(
            f"It cannot land: {state.shortfall}. An admin can add a reviewer, or change the policy.",
            colour="red",
        )


def state_in_brief(
    proposal: PendingProposal, state: ReviewState, behind: str | None, *, is_blocked: bool, has_changed: bool
) -> str:
    """The state, for a cell of a table. `behind` is a proposal that must be decided first."""
    parts = {
        "stale": proposal.stale,
        f"after {behind}": behind,
        "blocked": is_blocked,
        "too few reviewers": state.shortfall,
        "changes requested": state.changes_requested_by,
        _approvals(state): state.approved_by or state.rules.approvals > 1,
        f"{len(state.voided)} voided": state.voided,
        "token revoked": state.revoked,
        "approve once more": not state.needs,
        "needs an owner": state.missing_owners,
        "needs a check": state.missing_checks,
    }
    news = {"changed since you looked": has_changed, counted(state.comments, "comment"): state.comments}
    standing = [text for text, applies in parts.items() if applies] or ["ready"]
    return ", ".join([*standing, *(text for text, applies in news.items() if applies)])


def checks_of(state: ReviewState) -> dict[str, str]:
    """By name, how each check stands. A pass does not hide that the same files failed before."""
    checks = dict.fromkeys(state.rules.checks, "not run")
    for name in dict.fromkeys(result.check for result in state.checks):
        verdicts = [result.verdict for result in state.checks if result.check == name]
        verdict = state.evidence.get(name)
        checks[name] = verdict or f"{verdicts[-1]} for its author, which does not count"
        if (verdict or verdicts[-1]) == "passed" and "failed" in verdicts:
            checks[name] += f" after {counted(verdicts.count('failed'), 'failure')}"
    return checks


def _approvals(state: ReviewState) -> str:
    names = f" ({', '.join(state.approved_by)})" if state.approved_by else ""
    return f"{len(state.approved_by)} of {state.rules.approvals}{names}"


def _needs_just_an_approval(state: ReviewState) -> bool:
    return len(state.needs) <= bool(state.missing_approvals)
