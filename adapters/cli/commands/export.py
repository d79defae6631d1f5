import click

from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import short_path
from skilltrail.adapters.cli.output import say_result


@click.command("export")
@name_argument
@click.option("--to", "-o", metavar="PATH", help="A .skill or .zip file, or a folder. [NAME.skill]")
@click.option("--force", is_flag=True, help="Replace a file that has other content.")
@json_option
@pass_app
def command(app: App, name: str, to: str | None, force: bool, as_json: bool) -> None:
    """Copy a skill, or NAME@REV, to a .skill file or a folder."""
    done = app.repository.export(name, to, force=force)
    say_result(
        as_json,
        done._asdict(),
        f"Exported revision {done.revision} of {done.name} to {short_path(done.path)}.",
    )
