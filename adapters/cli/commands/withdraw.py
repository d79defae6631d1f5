import click

from skilltrail.adapters.cli.changes import decide_each, ids_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option


@click.command("withdraw")
@ids_argument
@reason_option
@json_option
@pass_app
def command(app: App, ids: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Take back proposals of your own."""
    decide_each(app, ids, lambda it: app.repository.withdraw(it, reason=reason), as_json=as_json)
