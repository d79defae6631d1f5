import click

from skilltrail.adapters.cli.audit import at_option, repository_at
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_result
from skilltrail.domain.errors import ErasedError
from skilltrail.domain.text.display import counted


@click.command("checkout")
@click.argument("folder", metavar="DIR")
@at_option
@click.option("--scope", metavar="SCOPE", help="One scope's skills, such as agent:bot, not those in reach.")
@json_option
@pass_app
def command(app: App, folder: str, at: str | None, scope: str | None, as_json: bool) -> None:
    """Write the skills of any moment into a new folder."""
    done = repository_at(app, at).checkout(folder, scope)
    line = f"Wrote {counted(len(done.written), 'skill')} to {done.folder}, as of position {done.position}."
    say_result(as_json, done._asdict(), line)
    if done.erased:
        raise ErasedError(f"Left out, as content of theirs was erased: {', '.join(done.erased)}.")
