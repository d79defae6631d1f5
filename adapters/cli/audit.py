"""What the auditing commands have in common."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from skilltrail.adapters.cli.context import App
from skilltrail.adapters.reports import csv_chunks
from skilltrail.domain.event_types import TAKING_EFFECT
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import HistoryEntry

F = TypeVar("F", bound=Callable[..., Any])

at_option = click.option("--at", metavar="POSITION_OR_TIME", help="As things stood then.")
csv_option = click.option(
    "--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet."
)


def period_options(command: F) -> F:
    """Adds --on, --since and --until."""
    command = click.option("--until", metavar="TIME", help="Up to and including then.")(command)
    command = click.option("--since", metavar="TIME", help="From then, such as '3 days ago'.")(command)
    return click.option("--on", metavar="DAY", help="On one day or in one month, such as 'last tuesday'.")(
        command
    )


def check_period(period: Mapping[str, str | None]) -> None:
    """Refuses period options that do not go together."""
    if period["on"] is not None and (period["since"], period["until"]) != (None, None):
        raise click.UsageError("Give --on, or --since and --until, not both.")


def repository_at(app: App, at: str | None) -> SkillRepository:
    """The repository that --at means."""
    return app.repository if at is None else app.repository.at(at)


def approvers(entry: HistoryEntry) -> str:
    """Who approved and who edited a change that passed the gate. Empty for other events."""
    if entry.event not in TAKING_EFFECT or entry.event == "suspended":
        return ""
    edited = f" (edited by {', '.join(entry.edited_by)})" if entry.edited_by else ""
    return (", ".join(entry.approved_by) or "nobody") + edited


def say_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints CSV whose cells no spreadsheet runs."""
    sys.stdout.writelines(csv_chunks(header, rows))
