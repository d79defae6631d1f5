from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.folders import catalog_for, dirs_option, say_skipped
from skilltrail.adapters.cli.output import say, say_json, say_text


@click.command("reload")
@dirs_option
@json_option
@pass_app
def command(app: App, dirs: tuple[str, ...], as_json: bool) -> None:
    """List the skills that an agent would find now.

    It also says what was shadowed, skipped or withheld. A running agent calls reload() in its own process.
    """
    catalog = catalog_for(app, dirs, approved=not dirs)
    catalog.reload()
    skills, left_out = catalog.listings(), catalog.report()
    if as_json:
        listed = [
            {"name": it.name, "description": it.description, "path": it.folder, "revision": it.revision}
            for it in skills
        ]
        say_json({"skills": listed, **left_out.as_dict()})
        return
    say_text("".join(f"• {skill.name}\n" for skill in skills) + f"Skills available: {len(skills)}")
    for _, path, by in left_out.shadowed:
        say(f"Shadowed: {path}, by {by}", colour="yellow", err=True)
    say_skipped(left_out.skipped)
    for name, reason in left_out.withheld.items():
        say(f"Withheld from models: {name}, as {reason}", colour="yellow", err=True)
