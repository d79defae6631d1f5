from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.folders import dirs_option, discovery_for
from skilltrail.adapters.cli.output import say, say_json, say_text
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.reporting import report


@click.command("reload")
@dirs_option
@json_option
@pass_app
def command(app: App, dirs: tuple[str, ...], as_json: bool) -> None:
    """List the skills that an agent would find now.

    It also says what was shadowed, skipped or withheld. A running agent calls reload() in its own process.
    """
    discovery_for(app, dirs)
    catalog = Catalog(app.repository, approved=not dirs)
    catalog.reload()
    skills, left_out = catalog.listings(), report(catalog)
    if as_json:
        listed = [
            {"name": it.name, "description": it.description, "path": it.folder, "revision": it.revision}
            for it in skills
        ]
        say_json({"skills": listed, **left_out})
        return
    say_text("".join(f"• {skill.name}\n" for skill in skills) + f"Skills available: {len(skills)}")
    for it in left_out["shadowed"]:
        say(f"Shadowed: {it['path']}, by {it['by']}", colour="yellow", err=True)
    for it in left_out["skipped"]:
        say(f"Skipped: {it['path']}: {it['reason']}", colour="yellow", err=True)
    for it in left_out["withheld"]:
        say(f"Withheld from models: {it['name']}, as {it['reason']}", colour="yellow", err=True)
