"""What an import or an update came to, as the terminal shows it."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.changes import WAITING_FOR_REVIEW
from skilltrail.adapters.cli.output import say, say_table
from skilltrail.domain.text.display import counted, readable_text
from skilltrail.domain.text.merge import CURRENT_MARKER, PROPOSED_MARKER
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import ImportReport, ImportResult, ImportStatus, Incoming

_WORDS = {"queue_full": "left out", "conflict": "in conflict"}
_CONFLICT = f"(?ms)^{CURRENT_MARKER}.*?^{PROPOSED_MARKER}"
_CONFLICT_LINES_SHOWN = 20
# From this many skills on, reading them takes long enough to notice.
_MANY = 50

include_rejected_option = click.option(
    "--include-rejected", is_flag=True, help="Also bring a version that was rejected before."
)


def with_progress_bar(skills: Iterable[Incoming], count: int) -> Iterator[Incoming]:
    """Passes the skills on, with a progress bar if there are many."""
    hidden = count < _MANY or not sys.stderr.isatty()
    with click.progressbar(
        skills, count, "Importing", file=sys.stderr, show_pos=True, hidden=hidden, update_min_steps=25
    ) as progress:
        yield from progress


def explain(report: ImportReport, repository: SkillRepository) -> None:
    """Says on standard error what a person should know of an import, if anything."""
    for remark in report.remarks:
        say(f"{remark.path}: {remark.reason}", colour="yellow", err=True)
    for result in report.results:
        _explain_result(result, repository)


def _explain_result(result: ImportResult, repository: SkillRepository) -> None:
    if result.status in ("failed", "waiting"):
        colour = "red" if result.status == "failed" else "yellow"
        say(f"Not imported: {result.place}: {result.message}", colour=colour, err=True)
    elif result.status in ("pending", "conflict") and result.message:
        state = f"is pending as {result.id}" if result.id else "would be pending"
        say(f"{result.name} {state}: {result.message}", colour="yellow", err=True)
    elif result.status == "moved":
        say(f"The source renamed {result.name} to {result.to}.", err=True)
    elif result.status == "rejected":
        say(f"{result.name} is held back: {result.message}", colour="yellow", err=True)
    elif result.status == "unchanged" and result.message:
        say(result.message, colour="yellow", err=True)
    if result.status == "conflict" and result.id:
        for path, file in repository.preview(result.id, shown=False).conflicts.items():
            lines = "\n".join(re.findall(_CONFLICT, readable_text(file.content) or "")).splitlines()
            for line in (f"{path}:", *lines[:_CONFLICT_LINES_SHOWN]):
                say(f"  {line}", err=True)
        say(f"  A reviewer can resolve it with `skilltrail review {result.id}`.", err=True)


def summarise(report: ImportReport, *, dry_run: bool) -> None:
    """Prints the totals of an import, and for a dry run each skill."""
    counts = report.counts()
    if dry_run:
        rows = ((it.name, _WORDS.get(it.status, it.status), it.place) for it in report.results)
        say_table(("SKILL", "WOULD BE", "FROM"), rows)
    parts = tally(counts)
    if report.audit_entries:
        parts.append(f"{counted(report.audit_entries, 'line')} of the audit log")
    if revisions := sum(len(past.commits) for past in report.past.values()):
        parts.append(f"{counted(revisions, 'revision')} from git")
    if skipped := {commit for past in report.past.values() for commit in past.skipped}:
        parts.append(f"{counted(len(skipped), 'commit')} skipped")
    if report.source.version:
        say(f"From {report.source}.")
    say(f"{'Dry run, so nothing has changed: ' * dry_run}{', '.join(parts) or 'Nothing to import'}.")
    if counts["pending"] and not dry_run:
        say(WAITING_FOR_REVIEW)


def tally(counts: Counter[ImportStatus]) -> list[str]:
    """How many skills came to each end, in words."""
    return [f"{count:,} {_WORDS.get(status, status)}" for status, count in counts.items()]


def results_as_dicts(report: ImportReport) -> list[dict[str, object]]:
    """A report's results, ready for JSON."""
    origin = {"source": report.source.address, "source_version": report.source.version}
    return [result._asdict() | origin | _past_as_dict(report, result.name) for result in report.results]


def _past_as_dict(report: ImportReport, name: str) -> dict[str, list[str]]:
    past = report.past.get(name)
    return {"commits": past.commits, "skipped_commits": past.skipped} if past else {}


def finish(counts: Counter[ImportStatus], repository: SkillRepository, *, dry_run: bool = False) -> None:
    """Indexes what was imported, and sets the exit status."""
    if not dry_run and counts["imported"] >= _MANY:
        # Whoever imports expects to wait. An agent in the middle of a turn does not.
        if sys.stderr.isatty():
            say("Indexing them for search.", err=True)
        repository.search("")
    if counts["queue_full"]:
        say(
            f"{counted(counts['queue_full'], 'skill')} would pass the pending cap; "
            "run it again once some are decided, with a higher SKILL_MAX_PENDING, "
            "or as a reviewer with --approve.",
            colour="red",
            err=True,
        )
    # One bad skill is reported, and does not make the whole import a failure.
    if counts["queue_full"] or set(counts) == {"failed"}:
        raise click.exceptions.Exit(1)
