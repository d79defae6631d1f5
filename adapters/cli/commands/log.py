from __future__ import annotations

from collections.abc import Iterable

import click

from skilltrail.adapters.cli.auditing import approvers, period, period_options, say_csv, stream_table
from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import one_line, say, say_diff, say_json, short_time
from skilltrail.projections.audit import HistoryEntry
from skilltrail.service.audit.inquiring import selection_of
from skilltrail.service.library import Library

_HEADER = ("#", "TIME", "EVENT", "SKILL", "REV", "ACTOR", "APPROVED BY", "PROPOSAL", "REASON")
_COLUMNS = [field for field in HistoryEntry._fields if field != "details"]


@click.command("log")
@click.argument("name", required=False, shell_complete=skill_names)
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@click.option("--event", metavar="EVENT", help="Only this event, such as approved.")
@period_options
@click.option("--limit", "-n", type=click.IntRange(0, 2**62), metavar="N", help="Only the last N.")
@click.option("--diff", "--patch", "-p", "diffs", is_flag=True, help="With what each event changed.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@pass_app
def command(
    app: App,
    name: str | None,
    actor: str | None,
    event: str | None,
    on: str | None,
    since: str | None,
    until: str | None,
    limit: int | None,
    diffs: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show who did what, oldest first."""
    if as_csv and (as_json or diffs):
        raise click.UsageError("--csv goes with neither --json nor --diff.")
    library, (since, until) = app.repository, period(on, since, until)
    selection = selection_of(library, name, actor=actor, event=event, since=since, until=until)
    entries: Iterable[HistoryEntry] = library.trail.stream(selection)
    if limit is not None:
        entries = reversed(library.trail.entries(selection, limit=limit, newest_first=True))
    if diffs:
        _say_with_diffs(library, entries, as_json)
    elif as_json:
        for entry in entries:
            say_json(entry.as_dict())
    elif as_csv:
        say_csv(_COLUMNS, (entry[: len(_COLUMNS)] for entry in entries))
    elif library.trail.entries(selection, limit=1):
        stream_table(_HEADER, map(_row, entries))
    else:
        say("No event matches." if any(selection) else "The history is empty.")


def _row(entry: HistoryEntry) -> tuple[object, ...]:
    event, time = entry.event, short_time(entry.timestamp)
    if entry.imported and entry.details:
        event += f" (in another tool, {entry.details['occurred_at'][:10]})"
    # Not beside the actor, whose name could be chosen to look the same.
    event += " (authenticated)" * entry.authenticated
    return (
        entry.position,
        time,
        event,
        entry.name and str(entry.key),
        entry.revision,
        entry.author,
        approvers(entry),
        entry.id,
        entry.reason,
    )


def _say_with_diffs(library: Library, entries: Iterable[HistoryEntry], as_json: bool) -> None:
    from skilltrail.service.audit.revisions import diff_of

    for entry in entries:
        diff = diff_of(library, entry)
        if as_json:
            say_json({**entry.as_dict(), "diff": diff})
            continue
        position, time, event, key, *_ = _row(entry)
        skill = f"{key}@{entry.revision}" if entry.revision else key
        approved = approvers(entry) and f", approved by {approvers(entry)}"
        say(f"#{position} {time} {event} {skill} by {entry.author}{approved}", bold=True)
        if entry.reason:
            say(f"    {one_line(entry.reason)}")
        say_diff(diff or "")
        say()
