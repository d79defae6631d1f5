from __future__ import annotations

import click

from skilltrail.adapters.cli.hosting import port_option, serve


@click.command("demo")
@click.option("--serve", "on_page", is_flag=True, help="Open the review page on an example store instead.")
@port_option(0)
def command(on_page: bool, port: int) -> None:
    """Watch a short story run in a temporary home."""
    if on_page:
        from skilltrail.adapters.cli.example import example_store

        with example_store() as app:
            serve(app, port)
    else:
        from skilltrail.adapters.cli.story import tell_story

        tell_story()
