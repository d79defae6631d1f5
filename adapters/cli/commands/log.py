from __future__ import annotations

import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_json, say_table, short_time
from skilltrail.projections.audit import Selection


@click.command("log")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, name: str | None, as_json: bool) -> None:
    """Show who did what, oldest first."""
    entries = app.repository.trail.stream(Selection(name=name))
    if as_json:
        for entry in entries:
            say_json(entry.as_dict())
    else:
        rows = (
            (e.position, short_time(e.timestamp), e.event, e.name, e.revision, e.actor, e.id, e.reason)
            for e in entries
        )
        say_table(("#", "TIME", "EVENT", "SKILL", "REV", "ACTOR", "PROPOSAL", "REASON"), rows)
