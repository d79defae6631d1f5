import sys

import click

from skilltrail.adapters.cli.completion import proposal_ids
from skilltrail.adapters.cli.context import App, pass_app
from skilltrail.adapters.cli.output import say
from skilltrail.adapters.cli.review import Keyboard, Pipe, ReviewSession


@click.command("review")
@click.argument("proposal", metavar="[ID]", required=False, shell_complete=proposal_ids)
@pass_app
def command(app: App, proposal: str | None) -> None:
    """ReviewSession through the queue, and decide each proposal with one key.

    a approves, e opens your editor and approves what you save, r rejects with a reason, s skips and q quits.
    From a pipe, give one answer a line.
    """
    repository = app.repository
    repository.actor.require("decide", "review proposals")
    repository.check_folders()
    ids = repository.pending_ids(proposal)
    if proposal and not ids:
        ids = [repository.preview(proposal).proposal.id]
    if not ids:
        say("Nothing is pending.")
        return
    at_terminal = sys.stdin.isatty()
    ReviewSession(repository, Keyboard() if at_terminal else Pipe(), again=at_terminal).run(ids)
