from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, approve_option
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say, say_json, say_table
from skilltrail.domain.text.display import counted, readable_text
from skilltrail.domain.text.merge import CURRENT_MARKER, PROPOSED_MARKER
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import ImportReport, ImportResult, Incoming

_WORDS = {"queue_full": "left out", "conflict": "in conflict"}
_CONFLICT = f"(?ms)^{CURRENT_MARKER}.*?^{PROPOSED_MARKER}"
_CONFLICT_LINES_SHOWN = 20
# From this many skills on, reading them takes long enough to notice.
_MANY = 50


@click.command("import")
@click.argument("source")
@click.option("--skill", "-s", "names", metavar="NAME", multiple=True, help="Only this skill. Repeatable.")
@click.option("--dry-run", "-n", is_flag=True, help="List what would happen, and change nothing.")
@approve_option
@reason_option
@allow_secrets_option
@json_option
@pass_app
def command(
    app: App, /, source: str, names: tuple[str, ...], dry_run: bool, as_json: bool, **options: Any
) -> None:
    """Bring in skills from a folder, an archive or git. Again is an update.

    SOURCE is a folder, a .skill, zip or tar file, a git URL, owner/repo[/path][#ref] on GitHub,
    or a PraisonAI home.
    """
    only = [name.strip() for given in names for name in given.split(",")]
    report = app.repository.import_skills(
        source, only=only, dry_run=dry_run, progress=_with_progress_bar, **options
    )
    for remark in report.remarks:
        say(f"{remark.path}: {remark.reason}", colour="yellow", err=True)
    for result in report.results:
        _explain(result, app.repository)
    if as_json:
        origin = {"source": report.source.address, "source_version": report.source.version}
        say_json([result._asdict() | origin for result in report.results])
    else:
        _summarise(report, dry_run=dry_run)
    counts = report.counts()
    if not dry_run and counts["imported"] >= _MANY:
        # Whoever imports expects to wait. An agent in the middle of a turn does not.
        if sys.stderr.isatty():
            say("Indexing them for search.", err=True)
        app.repository.search("")
    if counts["queue_full"]:
        say(
            f"{counted(counts['queue_full'], 'skill')} would pass the pending cap; "
            "import again with --approve, or after deciding some, or with a higher SKILL_MAX_PENDING.",
            colour="red",
            err=True,
        )
    # One bad skill is reported, and does not make the whole import a failure.
    if counts["queue_full"] or set(counts) == {"failed"}:
        raise click.exceptions.Exit(1)


def _with_progress_bar(skills: Iterable[Incoming], count: int) -> Iterator[Incoming]:
    hidden = count < _MANY or not sys.stderr.isatty()
    with click.progressbar(
        skills, count, "Importing", file=sys.stderr, show_pos=True, hidden=hidden, update_min_steps=25
    ) as progress:
        yield from progress


def _explain(result: ImportResult, repository: SkillRepository) -> None:
    if result.status in ("failed", "waiting"):
        colour = "red" if result.status == "failed" else "yellow"
        say(f"Not imported: {result.place}: {result.message}", colour=colour, err=True)
    elif result.status in ("pending", "conflict") and result.message:
        state = f"is pending as {result.id}" if result.id else "would be pending"
        say(f"{result.name} {state}: {result.message}", colour="yellow", err=True)
    elif result.status == "unchanged" and result.message:
        say(result.message, colour="yellow", err=True)
    if result.status == "conflict" and result.id:
        for path, file in repository.preview(result.id, shown=False).conflicts.items():
            lines = "\n".join(re.findall(_CONFLICT, readable_text(file.content) or "")).splitlines()
            for line in (f"{path}:", *lines[:_CONFLICT_LINES_SHOWN]):
                say(f"  {line}", err=True)
        say(f"  Resolve it with `skilltrail review {result.id}`.", err=True)


def _summarise(report: ImportReport, *, dry_run: bool) -> None:
    counts = report.counts()
    if dry_run:
        rows = ((it.name, _WORDS.get(it.status, it.status), it.place) for it in report.results)
        say_table(("SKILL", "WOULD BE", "FROM"), rows)
    parts = [f"{count:,} {_WORDS.get(status, status)}" for status, count in counts.items()]
    if report.audit_entries:
        parts.append(f"{counted(report.audit_entries, 'line')} of the audit log")
    if report.source.version:
        say(f"From {report.source}.")
    say(f"{'Dry run, so nothing has changed: ' * dry_run}{', '.join(parts) or 'Nothing to import'}.")
    if counts["pending"] and not dry_run:
        say("Decide with `skilltrail review`.")
