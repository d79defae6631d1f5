import click

from skilltrail.adapters.cli.completion import skill_names
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_json, say_table, short_time
from skilltrail.domain.scopes import USER

_HEADER = ("SKILL", "USES", "SUCCEEDED", "FAILED", "MEAN MS", "LAST USED")


@click.command("stats")
@click.argument("name", required=False, shell_complete=skill_names)
@json_option
@pass_app
def command(app: App, name: str | None, as_json: bool) -> None:
    """Count uses and outcomes of each skill, or of each revision of one."""
    skills = app.repository.statistics(name)
    if as_json:
        say_json([skill.as_dict() for skill in skills])
        return
    rows = []
    for key, counts, revisions in skills:
        # The name alone only where it can mean no other skill.
        is_plain = key.scope == USER and len(app.repository.named(key.name)) <= 1
        rows.append((key.name if is_plain else str(key), counts))
        if name is not None:
            rows += [(f"@{number or 'unreviewed'}", it) for number, it in revisions.items()]
    table = ((label, *it[:-1], short_time(it.last_used) if it.last_used else "never") for label, it in rows)
    say_table(_HEADER, table)
