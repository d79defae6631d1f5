from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from skilltrail.adapters.cli.audit import approvers, check_period, csv_option, period_options, say_csv
from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json, say_table, short_time

if TYPE_CHECKING:
    from skilltrail.types import Followed

_HEADER = ("AGENT", "SKILL", "USES", "LAST USED", "PROPOSED BY", "APPROVED BY", "LANDED")


@click.command("uses")
@click.argument("name", metavar="[NAME[@REV]]", required=False, shell_complete=skill_names)
@click.option("--agent", metavar="NAME", help="Only what this agent was handed.")
@click.option("--run", "run_id", metavar="ID", help="Only in this run.")
@period_options
@json_option
@csv_option
@pass_app
def command(
    app: App,
    /,
    name: str | None,
    agent: str | None,
    run_id: str | None,
    as_json: bool,
    as_csv: bool,
    **period: Any,
) -> None:
    """Show which revisions agents followed, and who approved them."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    check_period(period)
    uses = app.repository.uses(name, agent=agent, run_id=run_id, **period)
    if as_json:
        say_json([use.as_dict() for use in uses])
    elif as_csv:
        say_csv(*_table(uses, with_tokens=True))
    elif uses:
        say_table(*_table(uses, with_tokens=any(use.authenticated for use in uses)))
    else:
        say("No such use is on record. For text that was handed out earlier and kept, ask with --until.")
    if kept_from := app.repository.pruned_until(**period):
        say(f"Uses before {short_time(kept_from)} were pruned, and are not shown.", colour="yellow", err=True)


def _table(uses: list[Followed], *, with_tokens: bool) -> tuple[Sequence[str], list[tuple[object, ...]]]:
    if not with_tokens:
        return _HEADER, list(map(_row, uses))
    return (*_HEADER, "AUTHENTICATED"), [(*_row(use), "yes" if use.authenticated else "no") for use in uses]


def _row(use: Followed) -> tuple[object, ...]:
    used = use.agent, use.reference, use.uses, short_time(use.last_used)
    if use.entry:
        return *used, use.entry.author, approvers(use.entry), short_time(use.entry.timestamp)
    why = "nobody (a source skill)" if use.is_unreviewed else "unknown (not in the history)"
    return *used, "", why, ""
