"""Commands for living with git."""

import click

from skilltrail.adapters.cli.context import App, channel_option, json_option, pass_app
from skilltrail.adapters.cli.output import say_result
from skilltrail.domain.scopes import USER
from skilltrail.domain.text.display import counted


@click.command("publish")
@click.argument("repository")
@click.option("--scope", metavar="SCOPE", default=USER, help="`user`, the default, or a project's scope.")
@channel_option
@json_option
@pass_app
def publish_command(app: App, repository: str, scope: str, channel: str | None, as_json: bool) -> None:
    """Write the approved changes to a git repository, as commits.

    REPOSITORY is a path or a URL, with `#BRANCH` after it for another branch than its default one.
    """
    done = app.repository.publish(repository, scope=scope, channel=channel)
    place = f"{done.branch} of {done.repository}"
    if done.head is None:
        lines = [f"No change has landed in the scope {scope} yet, so there is nothing to publish."]
    elif done.commits:
        lines = [f"Added {counted(done.commits, 'commit')} to {place}, which is now at {done.head[:12]}."]
    else:
        lines = [f"Nothing to add: {place} is up to date, at {done.head[:12]}."]
    if done.erased:
        lines.append(f"The files of {counted(done.erased, 'change')} are left out, because they were erased.")
    say_result(as_json, {"success": True, **done._asdict()}, *lines)
