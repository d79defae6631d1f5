import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_result
from skilltrail.domain.text.display import counted


@click.command("rebuild")
@click.option("--accept-loss", is_flag=True, help="Go ahead although events are missing from the history.")
@json_option
@pass_app
def command(app: App, accept_loss: bool, as_json: bool) -> None:
    """Make the views, caches and skill folders anew from the history."""
    with app.open(as_found=True) as repository:
        events = repository.rebuild(accept_loss=accept_loss)
    say_result(
        as_json,
        {"success": True, "events": events},
        f"Rebuilt the views and folders from {counted(events, 'event')}.",
    )
