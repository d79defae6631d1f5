from __future__ import annotations

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.folders import catalog_for, dirs_option, say_skipped
from skilltrail.adapters.cli.output import one_line, say, say_json, say_table, say_text
from skilltrail.domain.bundles import MARKER, choose, no_such_bundle


@click.group("bundle")
def command() -> None:
    """List and show bundles: named sets of skills."""


@command.command("list")
@dirs_option
@json_option
@pass_app
def list_(app: App, dirs: tuple[str, ...], as_json: bool) -> None:
    """List the bundles."""
    found = catalog_for(app, dirs, approved=False).bundles.files()
    say_skipped(found.skipped)
    bundles = sorted(found.by_name.values())
    if as_json:
        say_json([{**bundle._asdict(), "path": found.paths[bundle.name]} for bundle in bundles])
    elif bundles:
        sizes = {name: len(choose([MARKER + name], found.by_name).skills) for name in found.by_name}
        rows = ((MARKER + it.name, sizes[it.name], one_line(it.description, 70)) for it in bundles)
        say_table(("BUNDLE", "SKILLS", "DESCRIPTION"), rows)
    else:
        say("There are no bundles; write bundles/NAME.yaml in a skills folder, with a list of `skills`.")


@command.command("show")
@click.argument("name")
@dirs_option
@json_option
@pass_app
def show(app: App, name: str, dirs: tuple[str, ...], as_json: bool) -> None:
    """Show a bundle's skills, with those of the bundles in it."""
    catalog = catalog_for(app, dirs, approved=True)
    found, name = catalog.bundles.files(), name.strip().removeprefix(MARKER)
    say_skipped(found.skipped)
    if name not in found.by_name:
        raise no_such_bundle(name, found.by_name)
    bundle, choice = found.by_name[name], choose([MARKER + name], found.by_name)
    catalog.scan()
    members = [*choice.skills, *(MARKER + unknown for unknown in choice.unknown)]
    missing = [member for member in members if catalog.get(member) is None]
    if as_json:
        resolved = {"resolved": choice.skills, "missing": missing}
        say_json({**bundle._asdict(), "path": found.paths[name], **resolved})
        return
    say(f"{MARKER}{name}  {one_line(bundle.description)}".rstrip(), bold=True)
    say(found.paths[name])
    if bundle.instruction:
        say_text(f"Instruction: {bundle.instruction}")
    for member in members:
        say(f"• {member} (not found)" if member in missing else f"• {member}")
