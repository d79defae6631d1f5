import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_result
from skilltrail.domain.text.display import counted


@click.command("prune")
@click.option("--before", metavar="TIME", required=True, help="Such as '90 days ago' or 2027-01-01.")
@json_option
@pass_app
def command(app: App, before: str, as_json: bool) -> None:
    """Remove old events from the usage log, keeping their totals."""
    pruned = app.repository.prune(before)
    say_result(
        as_json,
        {"success": True, "pruned": pruned},
        f"Pruned {counted(pruned, 'usage event')}. The totals and the history are as they were.",
    )
