from __future__ import annotations

import click

from skilltrail.adapters.cli.auditing import say_summary
from skilltrail.adapters.cli.context import App, json_option, pass_app


@click.command("backup")
@click.argument("file")
@json_option
@pass_app
def command(app: App, file: str, as_json: bool) -> None:
    """Write the history and the usage log to one portable file."""
    from skilltrail.adapters.backups import backup

    say_summary("Backed up", backup(app.repository, file), as_json)
