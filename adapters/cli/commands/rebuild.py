from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import counted, say, say_json


@click.command("rebuild")
@json_option
@pass_app
def command(app: App, as_json: bool) -> None:
    """Make the views, caches and skill folders anew from the history."""
    events = app.repository.rebuild()
    if as_json:
        say_json({"success": True, "events": events})
    else:
        say(f"Rebuilt the views and folders from {counted(events, 'event')}.")
