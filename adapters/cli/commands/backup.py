import click

from skilltrail.adapters.cli.audit import say_summary
from skilltrail.adapters.cli.context import App, json_option, pass_app


@click.command("backup")
@click.argument("file")
@json_option
@pass_app
def command(app: App, file: str, as_json: bool) -> None:
    """Write the history and the usage log to one portable file."""
    say_summary("Backed up", app.repository.backup(file), as_json)
