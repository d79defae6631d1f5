import click

from skilltrail.adapters.cli.completion import proposal_ids, skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_diff, say_json
from skilltrail.adapters.cli.proposals import say_proposal


@click.command("diff")
@click.argument("first", metavar="ID | NAME@REV", shell_complete=proposal_ids)
@click.argument("second", metavar="[NAME@REV]", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, first: str, second: str | None, as_json: bool) -> None:
    """Show what approving a proposal would do, or compare two revisions.

    One revision alone is compared with the latest.
    """
    repository = app.repository
    if second is None and "@" not in first.rpartition("/")[2]:
        preview = repository.preview(first)
        if as_json:
            say_json({"success": True, **preview.as_dict(repository.findings(preview))})
        else:
            say_proposal(preview, repository)
        return
    before, after, diff = repository.diff(first, second)
    if as_json:
        say_json({"success": True, "from": before.as_dict(), "to": after.as_dict(), "diff": diff})
    elif diff:
        say_diff(diff)
    else:
        say(f"{before.key}@{before.revision} and {after.key}@{after.revision} have the same files.")
