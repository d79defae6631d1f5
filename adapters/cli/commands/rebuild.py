from __future__ import annotations

import click

from skilltrail.adapters.cli.auditing import as_found
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.text.showing import counted


@click.command("rebuild")
@click.option("--accept-loss", is_flag=True, help="Go ahead although events are missing from the history.")
@json_option
@pass_app
def command(app: App, accept_loss: bool, as_json: bool) -> None:
    """Make the views, caches and skill folders anew from the history."""
    with as_found(app) as repository:
        if accept_loss:
            repository.actor.require("decide", "accept that events are lost")
            repository.store.accept_loss()
        events = repository.rebuild()
    if as_json:
        say_json({"success": True, "events": events})
    else:
        say(f"Rebuilt the views and folders from {counted(events, 'event')}.")
