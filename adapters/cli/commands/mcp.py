from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.extras import needs_extra


@click.command("mcp")
@click.option(
    "--agent", metavar="NAME", help="The agent's name in the history. [the actor, if that is an agent]"
)
@pass_app
def command(app: App, agent: str | None) -> None:
    """Serve the approved skills to an agent over MCP, on standard input and output."""
    with needs_extra("mcp"):
        from skilltrail.adapters.agents.mcp_server import build_server

    actor = app.repository.actor
    build_server(app.repository, agent or (actor.name if actor.is_agent else "mcp")).run()
