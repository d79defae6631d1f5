from __future__ import annotations

import json
import sys
from importlib.util import find_spec

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import say_stopped, say_synced, synced_as_dict
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.adapters.extras import how_to_get
from skilltrail.adapters.harnesses.connection import Plan, carry_out, plan_connection
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.domain.text.showing import counted
from skilltrail.service.delivery.syncing import Synced


@click.command("connect")
@click.argument("harness", type=click.Choice(list(HARNESSES), case_sensitive=False))
@click.option("--undo", is_flag=True, help="Take out what connecting put in.")
@click.option("--dry-run", "-n", is_flag=True, help="Show the changes, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")
@json_option
@pass_app
def command(app: App, harness: str, undo: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Give an agent in this folder the approved skills, and the MCP server."""
    store = app.settings.store
    plan = plan_connection(app.repository, harness, store, undo=undo)
    if not as_json:
        _say_plan(plan)
        if not (plan.is_done or dry_run or yes) and sys.stdin.isatty():
            click.confirm("Go ahead?", default=True, abort=True)
    synced = None if dry_run else carry_out(app.repository, plan)
    if as_json:
        say_json(_as_dict(plan, synced, dry_run=dry_run))
    elif dry_run:
        say("Dry run, so nothing has changed.")
    elif synced:
        (say_stopped if undo else say_synced)(synced)
    if not (as_json or dry_run or undo):
        _say_next_steps(app, plan)


def _say_plan(plan: Plan) -> None:
    if plan.is_done:
        state = "not connected here" if plan.undo else "connected already"
        say(f"{plan.harness} is {state}; nothing to change.")
    sign, colour = ("-", "red") if plan.undo else ("+", "green")
    if plan.changes_folder:
        say(plan.folder, bold=True)
        say(f"  {sign} the approved skills, kept up to date", colour=colour)
    for file in plan.files:
        if file.changed:
            say(file.path, bold=True)
        # Only our own settings are shown: the lines around them may hold secrets.
        for setting in file.changed:
            value = json.dumps(setting.value, ensure_ascii=False)
            say(f"  {sign} {'.'.join(setting.path)}: {value}", colour=colour)
        for server in file.theirs:
            say(f"{file.path} has your own {'.'.join(server.path)}, which is left as it is.", colour="yellow")


def _say_next_steps(app: App, plan: Plan) -> None:
    if find_spec("mcp") is None:
        say(f"The folder works now, but the MCP server needs {how_to_get('mcp')}.", colour="yellow")
    if plan.variables:
        say(f"Set {' and '.join(plan.variables)} where the agent runs; credentials are not written to files.")
    if "SKILLTRAIL_TOKEN" in plan.variables:
        say("Give the agent a token of its own: with yours, its shell could approve.", colour="yellow")
    if waiting := len(app.repository.views.pending()):
        say(f"Not delivered until approved: {counted(waiting, 'proposal')}. Run `skilltrail review`.")
    if not plan.is_done:
        say(f"{HARNESSES[plan.harness].next_step} To undo: `skilltrail connect {plan.harness} --undo`.")


def _as_dict(plan: Plan, synced: Synced | None, *, dry_run: bool) -> dict[str, object]:
    changes = [
        {"file": file.path, "setting": ".".join(setting.path), "value": setting.value}
        for file in plan.files
        for setting in file.changed
    ]
    return {
        "harness": plan.harness,
        "undo": plan.undo,
        "dry_run": dry_run,
        "changed": not plan.is_done,
        "folder": plan.folder,
        "settings": changes,
        "synced": synced and synced_as_dict(synced),
    }
