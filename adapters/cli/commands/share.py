from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import outcome_as_dict, say_outcome
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option
from skilltrail.adapters.cli.output import say_json
from skilltrail.domain.actors import agent_named


@click.command("share")
@name_argument
@click.argument("agent")
@reason_option
@json_option
@pass_app
def command(app: App, name: str, agent: str, reason: str | None, as_json: bool) -> None:
    """Propose that another agent get a learned skill."""
    outcome = app.repository.learning.share(name, agent_named(agent), reason=reason)
    if as_json:
        say_json(outcome_as_dict(outcome, app.repository))
    else:
        say_outcome(outcome, app.repository)
