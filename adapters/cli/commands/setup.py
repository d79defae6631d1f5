"""Commands for getting started, and for seeing how things stand."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, approve_option
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.delivery import short_path, summary_of, synced_as_dict
from skilltrail.adapters.cli.imports import (
    explain,
    finish,
    include_rejected_option,
    results_as_dicts,
    summarise,
    with_progress_bar,
)
from skilltrail.adapters.cli.output import one_line, say, say_json, say_result, without_credentials
from skilltrail.adapters.cli.server import port_option, serve
from skilltrail.adapters.harnesses.coverage import hidden_skills, unrecorded
from skilltrail.adapters.settings import LOCAL

if TYPE_CHECKING:
    from skilltrail.types import Overview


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


@click.command("import")
@click.argument("source")
@click.option("--skill", "-s", "names", metavar="NAME", multiple=True, help="Only this skill. Repeatable.")
@click.option("--all", "everything", is_flag=True, help="Every skill, though only some were picked before.")
@click.option("--dry-run", "-n", is_flag=True, help="List what would happen, and change nothing.")
@click.option("--history", is_flag=True, help="Give each new skill a revision for every git commit to it.")
@click.option("--revises", hidden=True)  # Every other change has it, so its refusal says what to do instead.
@approve_option
@reason_option
@allow_secrets_option
@include_rejected_option
@json_option
@pass_app
def import_command(
    app: App,
    /,
    source: str,
    names: tuple[str, ...],
    everything: bool,
    dry_run: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Bring in skills from a folder, an archive or git. Again is an update.

    SOURCE is a folder, a .skill, zip or tar file, a git URL, owner/repo[/path][#ref] on GitHub,
    or a PraisonAI home.
    """
    if everything and names:
        raise click.UsageError("Give --all or --skill, not both.")
    only = ["*"] if everything else [name.strip() for given in names for name in given.split(",")]
    report = app.repository.import_skills(
        source, only=only, dry_run=dry_run, progress=with_progress_bar, **options
    )
    explain(report, app.repository)
    if as_json:
        say_json(results_as_dicts(report))
    else:
        summarise(report, dry_run=dry_run)
    finish(report.counts(), app.repository, dry_run=dry_run)


# Of each kind, so that everything fits on one screen.
_SHOWN = 3
_ADVICE = {
    "Suspended": "served to nobody; mend one, then `skilltrail resume NAME`",
    "Pending": "for a reviewer, in `skilltrail review`",
    "Stale": "for a reviewer to resolve or reject, in `skilltrail review`",
    "Edited on disk": "undone unless pinned; a reviewer can keep one with `skilltrail approve ID`",
    "Set aside": "edits that could not be proposals",
    "Shadowed": "one name, two skills",
    "Unreviewed": "not in the history; bring them in with `skilltrail import`, or `sync` if pinned",
    "Tracked by git": "approvals do not reach them; use `sync --to DIR --pin`, or `git rm -r --cached`",
    "Left out": "for people only, which a harness that reads the folder would ignore",
    "Not written": "mend the cause, then run `skilltrail sync`",
    "Not recorded": "hooks are missing or do not run, so uses from the folder are missed",
    "Uses waiting": "they reach the store when it next takes a token of the same actor from this machine",
}
_RECORDS = ("unreviewed", "failures", "tracked", "left_out")


@click.command("status")
@json_option
@pass_app
def status_command(app: App, as_json: bool) -> None:
    """Show what needs you, and where the store and the folders are."""
    found = app.repository.overview()
    shadowed, unseen = hidden_skills(found), unrecorded(found)
    store = (
        app.repository.history_file
        if app.settings.store == LOCAL
        else without_credentials(app.settings.store)
    )
    channel, suspended = app.repository.channel, [str(skill.key) for skill in app.repository.suspended()]
    if as_json:
        rows = {"shadowed": [it._asdict() for it in shadowed], "unrecorded": [it._asdict() for it in unseen]}
        say_json(_as_dict(found, store) | {"channel": channel, "suspended": suspended} | rows)
        return
    say(f"Store     {short_path(store)}")
    say(f"Skills    {found.approved:,} approved, {found.archived:,} archived")
    if channel:
        say(f"Channel   {channel}")
    say(f"New ones  {short_path(found.write_folder)}")
    say(f"Approval  {'on' if found.write_approval else 'off'}, acting as {app.repository.actor.name}")
    synced = [summary_of(target) for target in found.synced] or ["nowhere yet; see `skilltrail connect`"]
    for number, line in enumerate(_shortened(synced)):
        say(f"{'' if number else 'Synced':10}{line}")
    for number, line in enumerate(dict.fromkeys(f"{it.harness}: {it.uses}" for it in unseen if not it.step)):
        say(f"{'' if number else 'Unseen':10}{line}")
    say()
    every_section = {
        "Suspended": suspended,
        **_sections(found),
        "Shadowed": [f"{short_path(it.by)} hides {short_path(it.path)}" for it in shadowed],
        "Not recorded": [f"{it.harness} in {short_path(it.project)}: {it.step}" for it in unseen if it.step],
    }
    sections = {title: every_section[title] for title in _ADVICE if every_section[title]}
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
        "Unreviewed": [short_path(it.folder) for it in found.unreviewed],
        "Tracked by git": [short_path(it.folder) for it in found.tracked],
        "Left out": [short_path(it.folder) for it in found.left_out],
        "Not written": [it.message for it in found.failures],
        "Uses waiting": [f"{count:,} by {agent}" for agent, count in found.waiting_uses.items()],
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
