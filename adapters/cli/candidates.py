"""Candidates, as a reviewer reads them in the terminal."""

from collections.abc import Sequence

from skilltrail.adapters.cli.changes import WAITING_FOR_REVIEW
from skilltrail.adapters.cli.output import one_line, say, say_table
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.skills import show_tool
from skilltrail.domain.text.display import counted
from skilltrail.repository import SkillRepository


def say_candidate(candidate: Candidate, repository: SkillRepository) -> None:
    """Prints what a candidate may do, and the evidence for it."""
    skill, evidence = candidate.skill, candidate.evidence
    say(f"Gives {candidate.agent} the tool {skill.tool_name}: {one_line(skill.description)}")
    say(f"Steps: {', '.join(map(show_tool, skill.steps))}")
    say(f"Permissions: {', '.join(candidate.required_permissions) or 'none'}")
    say(f"Destructive: {_destructive(candidate)}", colour="yellow" if candidate.is_destructive else None)
    if asking := [show_tool(tool.name) for tool in candidate.tools if tool.needs_confirmation]:
        say(f"Still asks before: {', '.join(asking)}")
    if evidence.runs:
        say(
            f"Evidence: {counted(evidence.runs, 'run')}, {evidence.success_rate:.0%} succeeded, "
            f"{counted(evidence.calls_saved, 'call')} saved"
        )
    for run in repository.learning.sample_runs(candidate):
        calls = ", ".join(show_tool(call.tool) + " (failed)" * (not call.succeeded) for call in run.calls)
        say(f"  {'Succeeded' if run.succeeded else 'Failed'}: {one_line(run.task or run.id, 90)}")
        say(f"    {one_line(calls, 300)}")
    if candidate.obstacle:
        say(f"! {candidate.obstacle}", colour="yellow")


def say_candidates(candidates: Sequence[Candidate]) -> None:
    """Prints a table of candidates."""
    say_table(
        ("ID", "AGENT", "SKILL", "RUNS", "SUCCEEDED", "CALLS SAVED", "DESTRUCTIVE", "STEPS"),
        (
            (
                one.id,
                one.agent,
                one.skill.name,
                one.evidence.runs,
                f"{one.evidence.success_rate:.0%}",
                one.evidence.calls_saved,
                "yes" if one.is_destructive else "no",
                ", ".join(map(show_tool, one.skill.steps)),
            )
            for one in candidates
        ),
    )
    say(WAITING_FOR_REVIEW)


def _destructive(candidate: Candidate) -> str:
    if unknown := [show_tool(tool.name) for tool in candidate.tools if tool.permissions is None]:
        return f"yes, since nobody declared the permissions of {', '.join(unknown)}"
    return "yes" if candidate.is_destructive else "no"
