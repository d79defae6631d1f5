from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.audit import approvers, check_period, csv_option, period_options, say_csv
from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import one_line, say, say_diff, say_json, say_table, short_time
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import HistoryEntry

_HEADER = ("#", "TIME", "EVENT", "SKILL", "REV", "ACTOR", "APPROVED BY", "PROPOSAL", "REASON")
_CSV_COLUMNS = (
    *("position", "event", "timestamp", "id", "action", "name", "actor", "revision", "reason", "scope"),
    *("digest", "authenticated", "approved_by", "edited_by"),
)
# The table takes its widths from this many rows, so that it can be streamed.
_MEASURED_ROWS = 500


@click.command("log")
@click.argument("name", required=False, shell_complete=skill_names)
@click.option("--actor", metavar="NAME", help="Only what this actor did.")
@click.option("--event", metavar="EVENT", help="Only this event, such as approved.")
@period_options
@click.option("--limit", "-n", type=click.IntRange(0, 2**62), metavar="N", help="Only the last N.")
@click.option("--diff", "--patch", "-p", "diffs", is_flag=True, help="With what each event changed.")
@json_option
@csv_option
@pass_app
def command(app: App, /, limit: int | None, diffs: bool, as_json: bool, as_csv: bool, **filters: Any) -> None:
    """Show who did what, oldest first."""
    if as_csv and (as_json or diffs):
        raise click.UsageError("--csv goes with neither --json nor --diff.")
    check_period(filters)
    repository = app.repository
    entries = repository.history(last=limit, **filters)
    if diffs:
        _say_with_diffs(repository, entries, as_json)
    elif as_json:
        for entry in entries:
            say_json(entry.as_dict())
    elif as_csv:
        say_csv(_CSV_COLUMNS, map(attrgetter(*_CSV_COLUMNS), entries))
    elif any(repository.history(last=1, **filters)):
        say_table(_HEADER, map(_row, entries), _MEASURED_ROWS)
    else:
        say("No event matches." if any(filters.values()) else "The history is empty.")


def _row(entry: HistoryEntry) -> tuple[object, ...]:
    event, time = entry.event, short_time(entry.timestamp)
    if entry.imported and entry.details:
        event += f" (in another tool, {entry.details['occurred_at'][:10]})"
    # Not beside the actor, whose name could be chosen to look the same.
    event += " (authenticated)" * entry.authenticated
    skill = entry.name and str(entry.key)
    who = entry.author, approvers(entry)
    return entry.position, time, event, skill, entry.revision, *who, entry.id, entry.reason


def _say_with_diffs(repository: SkillRepository, entries: Iterable[HistoryEntry], as_json: bool) -> None:
    for entry in entries:
        diff = repository.diff_of(entry)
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
