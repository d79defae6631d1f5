"""Commands for getting started, and for seeing how things stand."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, approve_option
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.delivery import short_path, summary_of, synced_as_dict
from skilltrail.adapters.cli.output import one_line, say, say_json, say_result, say_table, without_credentials
from skilltrail.adapters.cli.server import port_option, serve
from skilltrail.adapters.harnesses.claude_code import personal_folder
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.text.display import counted, readable_text
from skilltrail.domain.text.merge import CURRENT_MARKER, PROPOSED_MARKER
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import ImportReport, ImportResult, Incoming, Overview


@click.command("demo")
@click.option("--serve", "on_page", is_flag=True, help="Open the review page on an example store instead.")
@port_option(0)
@pass_app
def demo_command(given: App, on_page: bool, port: int) -> None:
    """Watch a short story run in a temporary home."""
    if given.home or given.store or given.actor:
        raise click.UsageError("The demo has a home of its own; leave out --home, --store and --actor.")
    if port and not on_page:
        raise click.UsageError("--port goes with --serve.")
    from skilltrail.adapters.cli import demo  # The help imports every command, and need not wait for this.

    if on_page:
        with demo.example_store() as app:
            serve(app, port)
    else:
        demo.run_demo()


@click.command("init")
@json_option
@pass_app
def init_command(app: App, as_json: bool) -> None:
    """Give the project in this folder skills of its own."""
    scope, folder = app.repository.init_project()
    say_result(
        as_json,
        {"success": True, "scope": scope, "path": folder},
        f"New skills from here go to {folder}, which git ignores.",
        "Commit .skilltrail, so that every clone is the same project.",
    )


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
def import_command(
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


# Of each kind, so that everything fits on one screen.
_SHOWN = 3
_ADVICE = {
    "Pending": "decide with `skilltrail review`",
    "Stale": "resolve or reject with `skilltrail review`",
    "Edited on disk": "the approved files are back; keep an edit with `skilltrail approve ID`",
    "Set aside": "edits that could not be proposals",
    "Shadowed": "one name, two skills",
    "Unreviewed": "not in the history; bring them in with `skilltrail import`",
    "Tracked by git": "left as they are, so approvals do not reach them; `git rm -r --cached` makes one live",
    "Left out": "for people only, which a harness that reads the folder would ignore",
    "Not written": "mend the cause, then run `skilltrail sync`",
}
_RECORDS = ("shadowed", "unreviewed", "failures", "tracked", "left_out")


@click.command("status")
@json_option
@pass_app
def status_command(app: App, as_json: bool) -> None:
    """Show what needs you, and where the store and the folders are."""
    found = app.repository.overview(personal_folder())
    store = (
        app.repository.history_file
        if app.settings.store == LOCAL
        else without_credentials(app.settings.store)
    )
    if as_json:
        say_json(_as_dict(found, store))
        return
    say(f"Store     {short_path(store)}")
    say(f"Skills    {found.approved:,} approved, {found.archived:,} archived")
    say(f"New ones  {short_path(found.write_folder)}")
    say(f"Approval  {'on' if found.write_approval else 'off'}, acting as {app.repository.actor.name}")
    synced = [summary_of(target) for target in found.synced] or ["nowhere yet; see `skilltrail connect`"]
    for number, line in enumerate(_shortened(synced)):
        say(f"{'' if number else 'Synced':10}{line}")
    say()
    sections = {title: lines for title, lines in _sections(found).items() if lines}
    for title, lines in sections.items():
        say(f"{title} ({len(lines):,}): {_ADVICE[title]}", bold=True)
        for line in _shortened(lines):
            say(f"  {line}")
    if not sections:
        say("Nothing is pending, stale, edited on disk or shadowed.")


def _sections(found: Overview) -> dict[str, list[str]]:
    ready = [it for it in found.pending if not it.stale and it not in found.edited]
    return {
        "Pending": [f"{it.id}  {it.action} {it.name}, by {it.actor}" for it in ready],
        "Stale": [f"{it.id}  {it.name}: {one_line(it.stale_because or '', 80)}" for it in found.stale],
        "Edited on disk": [f"{it.id}  {it.name}" for it in found.edited],
        "Set aside": list(map(short_path, found.set_aside)),
        "Shadowed": [f"{short_path(it.by)} hides {short_path(it.path)}" for it in found.shadowed],
        "Unreviewed": [short_path(it.folder) for it in found.unreviewed],
        "Tracked by git": [short_path(it.folder) for it in found.tracked],
        "Left out": [short_path(it.folder) for it in found.left_out],
        "Not written": [it.message for it in found.failures],
    }


def _shortened(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) <= _SHOWN:
        return lines
    return [*lines[: _SHOWN - 1], f"and {len(lines) - _SHOWN + 1:,} more; --json lists all"]


def _as_dict(found: Overview, store: str) -> dict[str, object]:
    return {
        "store": store,
        **found._asdict(),
        "pending": [proposal.as_dict() for proposal in found.pending],
        "stale": [proposal.id for proposal in found.stale],
        "edited": [proposal.id for proposal in found.edited],
        **{field: [it._asdict() for it in getattr(found, field)] for field in _RECORDS},
        "synced": [synced_as_dict(target) for target in found.synced],
    }
