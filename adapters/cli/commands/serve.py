import click

from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.cli.server import DEFAULT_HOST, DEFAULT_PORT, port_option, serve


@click.command("serve")
@port_option(DEFAULT_PORT)
@click.option("--host", default=DEFAULT_HOST, metavar="ADDRESS", help="Listen here. [127.0.0.1]")
@click.option(
    "--public-url",
    metavar="URL",
    help="The team's address for this server, such as that of a TLS proxy. Only team tokens then sign in.",
)
@pass_app
def command(app: App, port: int, host: str, public_url: str | None) -> None:
    """Serve the review page, and the team's API."""
    serve(app, port, host, public_url)
