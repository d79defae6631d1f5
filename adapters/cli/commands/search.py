from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.folders import catalog_for, dirs_option
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table
from skilltrail.domain.defaults import SIMILARITY_THRESHOLD


@click.command("search")
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1), default=10, help="The most skills to show. [10]")
@click.option("--select", is_flag=True, help="Show only the skills that fit the text as a task.")
@click.option("--all", "everything", is_flag=True, help="Include the skills that no model is offered.")
@dirs_option
@json_option
@pass_app
def command(
    app: App,
    text: tuple[str, ...],
    limit: int,
    select: bool,
    everything: bool,
    dirs: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find skills by their name, description and body."""
    catalog = catalog_for(app, dirs, approved=not dirs)
    catalog.scan()
    matches = catalog.search(
        " ".join(text), limit, SIMILARITY_THRESHOLD if select else 0, withheld=everything
    )
    if as_json:
        say_json([match.as_dict() for match in matches])
    elif matches:
        rows = (
            (it.name, f"{score:.2f}", it.revision or "unreviewed", one_line(it.description[:200], 70))
            for it, score in matches
        )
        say_table(("SKILL", "SCORE", "REVISION", "DESCRIPTION"), rows)
    else:
        say("No skill fits that task." if select else "No skill matches; try other words.")
