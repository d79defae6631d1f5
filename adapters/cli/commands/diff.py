from __future__ import annotations

import click

from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_json
from skilltrail.adapters.cli.proposals import say_proposal
from skilltrail.service.reviewing import diff_report


@click.command("diff")
@click.argument("proposal", metavar="ID", shell_complete=proposal_ids)
@json_option
@pass_app
def command(app: App, proposal: str, as_json: bool) -> None:
    """Show what approving a proposal would do."""
    preview = app.repository.preview(proposal)
    if as_json:
        say_json(diff_report(preview, app.repository))
    else:
        say_proposal(preview, app.repository)
