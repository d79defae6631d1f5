"""Commands that look after the store."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, BinaryIO

import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say, say_json, say_notice, say_result, short_time
from skilltrail.domain.leaks import MAX_LENGTH, Leak
from skilltrail.domain.text.display import counted
from skilltrail.domain.text.document import decode

if TYPE_CHECKING:
    from skilltrail.types import BackupSummary, PurgePlan


@click.command("verify")
@click.option("--anchor", metavar="HASH", help="A head hash from an earlier run, kept somewhere else.")
@json_option
@pass_app
def verify_command(app: App, anchor: str | None, as_json: bool) -> None:
    """Check that the history and the skill folders are unaltered."""
    with app.open(as_found=True) as repository:
        found = repository.verify(anchor)
    if as_json:
        say_json({"success": found.ok, "ok": found.ok, **found._asdict()})
    elif found.ok:
        events, blobs = counted(found.events, "event"), counted(found.blobs, "blob")
        say(f"Verified {events}, {blobs}, the views and {counted(found.folders, 'folder')}.")
        if found.unwritten:
            say(f"Not written yet: {counted(found.unwritten, 'folder')}. `skilltrail reload` does that.")
        if found.anchored_at is not None:
            say(f"The anchor is event {found.anchored_at}, so nothing up to there has changed.")
        say(f"Head: {found.head}")
        if time := found.repaired_at:
            say_notice(f"The views had been altered, and were made anew at {short_time(time)}.")
    if found.problem:
        raise click.ClickException(found.problem)


@click.command("rebuild")
@click.option("--accept-loss", is_flag=True, help="Go ahead although events are missing from the history.")
@json_option
@pass_app
def rebuild_command(app: App, accept_loss: bool, as_json: bool) -> None:
    """Write the skill folders and indexes again from the history."""
    with app.open(as_found=True) as repository:
        events = repository.rebuild(accept_loss=accept_loss)
    say_result(
        as_json,
        {"success": True, "events": events},
        f"Rebuilt the views and folders from {counted(events, 'event')}.",
    )


@click.command("backup")
@click.argument("file")
@json_option
@pass_app
def backup_command(app: App, file: str, as_json: bool) -> None:
    """Write the history and the usage log to one portable file."""
    _say_summary("Backed up", app.repository.backup(file), as_json)


@click.command("load")
@click.argument("file")
@json_option
@pass_app
def load_command(app: App, file: str, as_json: bool) -> None:
    """Verify a backup, and restore it into an empty store."""
    _say_summary("Loaded", app.repository.load(file), as_json)


def _say_summary(done: str, summary: BackupSummary, as_json: bool) -> None:
    """Prints what a backup holds."""
    events, blobs = counted(summary.events, "event"), counted(summary.blobs, "blob")
    line = f"{done} {events}, {blobs} and {counted(summary.usage_events, 'usage event')}."
    say_result(as_json, {"success": True, **summary._asdict()}, line, f"Head: {summary.head}")


@click.command("purge")
@click.argument("name", metavar="[NAME[@REV]]", required=False, shell_complete=skill_names)
@click.argument("path", required=False)
@click.option(
    "--text", "ask", is_flag=True, help="Erase a text wherever it is. It is asked for, or piped in."
)
@click.option("--text-file", type=click.File("rb"), help="The same, reading the text from a file.")
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@reason_option
@json_option
@pass_app
def purge_command(
    app: App,
    name: str | None,
    path: str | None,
    ask: bool,
    text_file: BinaryIO | None,
    dry_run: bool,
    yes: bool,
    reason: str | None,
    as_json: bool,
) -> None:
    """Erase leaked text, or a skill, revision or file, for good."""
    if [name is not None, ask, text_file is not None].count(True) != 1:
        raise click.UsageError(
            "Give one of NAME, --text and --text-file. The text itself is never an argument."
        )
    app.repository.actor.require("administer", "purge")
    target = _leak_in(text_file) if name is None else name
    plan = app.repository.plan_purge(target, path)
    steps = _steps(plan)
    if dry_run and as_json:
        say_json({"success": True, "steps": steps, "kept": plan.kept, "published": plan.published})
        return
    for line in (*steps, *(f"Stays: {kept}" for kept in plan.kept if dry_run or not yes)):
        say(line, err=as_json)
    if dry_run:
        return
    if not yes and not plan.is_empty:
        _confirm()
    done = app.repository.purge(target, path, reason=reason, confirmed=plan)
    if as_json:
        say_json({"success": True, **done._asdict()})
        return
    for kept in done.kept:
        say(f"Not erased: {kept}", colour="yellow")
    if not plan.is_empty:
        say("Purged. Backups, exports and agents' contexts may still have it, so revoke any credential.")


def _confirm() -> None:
    """With nobody there to answer, it says how to go on."""
    try:
        if click.confirm("This cannot be undone. Go ahead?", err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise click.ClickException("Not confirmed, so nothing was erased; answer y, or pass --yes.")


def _leak_in(text_file: BinaryIO | None) -> Leak:
    if text_file is None and sys.stdin.isatty():
        return Leak(click.prompt("The text to erase (not shown)", hide_input=True, err=True))
    return Leak(decode((text_file or sys.stdin.buffer).read(4 * MAX_LENGTH + 8)))


def _steps(plan: PurgePlan) -> list[str]:
    steps = []
    for key, path, content in plan.cleanups:
        change = f"{'Remove' if content is None else 'Take the text out of'} {path} of" if path else "Delete"
        steps.append(f"{change} {key}{', in its own folder' * key.is_source}, as a change of yours.")
    steps += [
        f"Promote the cleaned {key} to {channel}."
        if follows
        else f"Take {key} out of {channel}, which serves that content, until you promote another revision."
        for key, channel, follows in plan.channels
    ]
    steps += [f"Reject {view.id} ({view.action} {view.name} by {view.actor})." for view in plan.rejections]
    steps += [f"Take the text out of {view.id}, an edit of {view.name} on disk." for view in plan.rewrites]
    steps += [
        f"Forget the source of {key}, which gets no updates until it is imported again."
        for key in plan.unfollowed
    ]
    if plan.digests:
        skills = ", ".join(skill.strip("/") or "the library" for skill in plan.skills[:20])
        more = f" and {len(plan.skills) - 20:,} more" * (len(plan.skills) > 20)
        steps.append(
            f"Erase {counted(len(plan.digests), 'stored text')} (files, reasons, sources) of {skills}{more}. "
            "A revision that loses a file cannot be restored or rolled back to."
        )
    steps += [
        f"That includes the report of the check '{entry.as_dict()['check']}' on {entry.id}."
        for entry in plan.reports
    ]
    if plan.usage:
        steps.append(f"Take the text out of {counted(len(plan.usage), 'usage event')}.")
    steps += [f"Erase it from {path}." for path in plan.strays]
    return steps or ["There is nothing to erase."]


@click.command("prune")
@click.option("--before", metavar="TIME", required=True, help="Such as '90 days ago' or 2027-01-01.")
@json_option
@pass_app
def prune_command(app: App, before: str, as_json: bool) -> None:
    """Remove old events from the usage log, keeping their totals."""
    pruned = app.repository.prune(before)
    say_result(
        as_json,
        {"success": True, "pruned": pruned},
        f"Pruned {counted(pruned, 'usage event')}. The totals and the history are as they were.",
    )
