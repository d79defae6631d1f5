"""What the auditing commands have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import click

from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say, say_json, say_table
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.text.showing import counted
from skilltrail.projections.audit import HistoryEntry
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.service.upkeep.backing_up import Summary

F = TypeVar("F", bound=Callable[..., Any])
# A streamed table takes its widths from this many rows.
_MEASURED_ROWS = 500

at_option = click.option("--at", metavar="POSITION_OR_TIME", help="As things stood then.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")


def period_options(command: F) -> F:
    command = click.option("--until", metavar="TIME", help="Up to and including then.")(command)
    command = click.option("--since", metavar="TIME", help="From then, such as '3 days ago'.")(command)
    return click.option("--on", metavar="DAY", help="On one day or in one month, such as 'last tuesday'.")(
        command
    )


def period(on: str | None, since: str | None, until: str | None) -> tuple[str | None, str | None]:
    if on is not None and (since is not None or until is not None):
        raise click.UsageError("Give --on, or --since and --until, not both.")
    if on is None:
        return since, until
    from skilltrail.service.audit.moments import day_of

    return day_of(on)


def repository_at(app: App, at: str | None) -> SkillRepository:
    if at is None:
        return app.repository
    from skilltrail.service.audit.past import library_at

    return library_at(app.repository, at)


def as_found(app: App) -> SkillRepository:
    """The store with nothing mended on opening."""
    return SkillRepository(home=app.home, store=app.store, actor=app.actor, as_found=True)


def confirm(question: str) -> None:
    """With nobody there to answer, it says how to go on."""
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        agreed = False
    if not agreed:
        raise click.ClickException("Not confirmed, so nothing was erased; answer y, or pass --yes.")


def approvers(entry: HistoryEntry) -> str:
    if entry.event not in LANDING:
        return ""
    edited = f" (edited by {', '.join(entry.edited_by)})" if entry.edited_by else ""
    return (", ".join(entry.approved_by) or "nobody") + edited


def stream_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In bounded memory, however many rows there are."""
    say_table(header, rows, _MEASURED_ROWS)


def say_summary(done: str, summary: Summary, as_json: bool) -> None:
    if as_json:
        say_json({"success": True, **summary._asdict()})
        return
    events, blobs = counted(summary.events, "event"), counted(summary.blobs, "blob")
    say(f"{done} {events}, {blobs} and {counted(summary.usage_events, 'usage event')}.")
    say(f"Head: {summary.head}")


def say_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    import csv
    import sys

    from skilltrail.domain.text.cells import spreadsheet_cell

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(spreadsheet_cell, row) for row in chain([header], rows))
