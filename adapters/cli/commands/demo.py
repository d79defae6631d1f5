import click

from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.cli.server import port_option, serve


@click.command("demo")
@click.option("--serve", "on_page", is_flag=True, help="Open the review page on an example store instead.")
@port_option(0)
@pass_app
def command(given: App, on_page: bool, port: int) -> None:
    """Watch a short story run in a temporary home."""
    if given.home or given.store or given.actor:
        raise click.UsageError("The demo has a home of its own; leave out --home, --store and --actor.")
    if port and not on_page:
        raise click.UsageError("--port goes with --serve.")
    from skilltrail.adapters.cli import demo  # The help imports every command, and need not wait for this.

    if on_page:
        with demo.example_store() as app:
            serve(app, port)
    else:
        demo.run_demo()
