import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_result


@click.command("init")
@json_option
@pass_app
def command(app: App, as_json: bool) -> None:
    """Give the project in this folder skills of its own."""
    scope, folder = app.repository.init_project()
    say_result(
        as_json,
        {"success": True, "scope": scope, "path": folder},
        f"New skills from here go to {folder}, which git ignores.",
        "Commit .skilltrail, so that every clone is the same project.",
    )
