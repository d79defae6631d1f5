from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.defaults import UNUSED_DAYS


@click.command("curate")
@click.option(
    "--unused-days",
    type=float,
    default=UNUSED_DAYS,
    show_default=True,
    metavar="N",
    help="How long a skill may go unused.",
)
@json_option
@pass_app
def command(app: App, unused_days: float, as_json: bool) -> None:
    """Propose rolling back what does worse, and archiving what goes unused."""
    suggestions = app.repository.learning.curate(unused_days=unused_days)
    if as_json:
        say_json([suggestion.as_dict() for suggestion in suggestions])
        return
    for outcome, reason in suggestions:
        say(f"{outcome.id} is pending: {outcome.action} {outcome.name}. {reason}")
    say("Decide with `skilltrail review`." if suggestions else "There is nothing to propose.")
