import click

from skilltrail.adapters.cli.audit import say_summary
from skilltrail.adapters.cli.context import App, json_option, pass_app


@click.command("load")
@click.argument("file")
@json_option
@pass_app
def command(app: App, file: str, as_json: bool) -> None:
    """Verify a backup, and restore it into an empty store."""
    say_summary("Loaded", app.repository.load(file), as_json)
