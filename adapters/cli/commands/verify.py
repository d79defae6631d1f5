import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.text.display import counted


@click.command("verify")
@click.option("--anchor", metavar="HASH", help="A head hash from an earlier run, kept somewhere else.")
@json_option
@pass_app
def command(app: App, anchor: str | None, as_json: bool) -> None:
    """Check the chain, every blob, the views and the folders."""
    with app.open(as_found=True) as repository:
        found = repository.verify(anchor)
    if as_json:
        say_json({"success": found.ok, "ok": found.ok, **found._asdict()})
    elif found.ok:
        events, blobs = counted(found.events, "event"), counted(found.blobs, "blob")
        say(f"Verified {events}, {blobs}, the views and {counted(found.folders, 'folder')}.")
        if found.anchored_at is not None:
            say(f"The anchor is event {found.anchored_at}, so nothing up to there has changed.")
        say(f"Head: {found.head}")
    if found.problem:
        raise click.ClickException(found.problem)
