from __future__ import annotations

import click


@click.command("demo")
def command() -> None:
    """Watch a short story run in a temporary home."""
    from skilltrail.adapters.cli.story import tell_story

    tell_story()
