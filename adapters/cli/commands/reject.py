import click

from skilltrail.adapters.cli.changes import decide_each, expect_option, ids_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app, reason_option


@click.command("reject")
@ids_argument
@reason_option
@expect_option
@json_option
@pass_app
def command(app: App, ids: tuple[str, ...], reason: str | None, expect: str | None, as_json: bool) -> None:
    """Reject proposals. They stay in the history."""
    decide_each(app, ids, lambda it: app.repository.reject(it, reason=reason, expect=expect), as_json=as_json)
