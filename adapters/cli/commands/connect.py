import json
import sys
from importlib.util import find_spec

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import say_stopped, say_synced, synced_as_dict
from skilltrail.adapters.cli.output import say, say_json, without_credentials
from skilltrail.adapters.extras import how_to_get
from skilltrail.adapters.harnesses.connection import ConnectionPlan, apply_plan, plan_connection
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.text.display import counted


@click.command("connect")
@click.argument("harness", type=click.Choice(list(HARNESSES), case_sensitive=False))
@click.option("--record-prompts", is_flag=True, help="Keep the start of each prompt, for learning.")
@click.option("--undo", is_flag=True, help="Take out what connecting put in.")
@click.option("--dry-run", "-n", is_flag=True, help="Show the changes, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")
@json_option
@pass_app
def command(
    app: App, harness: str, record_prompts: bool, undo: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Give an agent in this folder the approved skills, and the MCP server."""
    store = app.settings.store
    plan = plan_connection(app.repository, harness, store, undo=undo, record_prompts=record_prompts)
    recording = _recording(app, plan)
    if not as_json:
        _say_plan(plan)
        if recording:
            say(recording)
        if not (plan.is_done or dry_run or yes) and sys.stdin.isatty():
            click.confirm("Go ahead?", default=True, abort=True)
    synced = None if dry_run else apply_plan(app.repository, plan)
    if as_json:
        say_json(
            _as_dict(plan, dry_run=dry_run)
            | {"synced": synced and synced_as_dict(synced), "recording": recording}
        )
    elif dry_run:
        say("Dry run, so nothing has changed.")
    elif synced:
        (say_stopped if undo else say_synced)(synced)
    if not (as_json or dry_run or undo):
        _say_next_steps(app, plan)


def _say_plan(plan: ConnectionPlan) -> None:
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


def _recording(app: App, plan: ConnectionPlan) -> str | None:
    """What will be recorded of the agent's work, and where it goes."""
    if plan.undo:
        return None
    what = "each skill that the agent reads through the MCP server"
    prompts = "No prompt text is kept."
    if HARNESSES[plan.harness].has_hooks:
        what = "each use of a skill, and each turn's tool calls (names, outcomes and hashes of inputs)"
        prompts = "No prompt text is kept, unless you connect with --record-prompts."
    if plan.record_prompts:
        prompts = "The start of each prompt is recorded too, with secrets redacted."
    place = without_credentials(app.settings.store)
    where = (
        f"kept on this machine, in {app.settings.home}" if app.settings.store == LOCAL else f"sent to {place}"
    )
    return f"Recorded, and {where}: {what}. {prompts}"


def _say_next_steps(app: App, plan: ConnectionPlan) -> None:
    if find_spec("mcp") is None:
        say(f"The folder works now, but the MCP server needs {how_to_get('mcp')}.", colour="yellow")
    if plan.variables:
        say(f"Set {' and '.join(plan.variables)} where the agent runs; credentials are not written to files.")
    if "SKILLTRAIL_TOKEN" in plan.variables:
        say("Give the agent a token of its own: with yours, its shell could approve.", colour="yellow")
    if waiting := len(app.repository.pending_ids()):
        say(f"Not delivered until approved: {counted(waiting, 'proposal')}. Run `skilltrail review`.")
    if not plan.is_done:
        say(f"{HARNESSES[plan.harness].next_step} To undo: `skilltrail connect {plan.harness} --undo`.")


def _as_dict(plan: ConnectionPlan, *, dry_run: bool) -> dict[str, object]:
    changes = [
        {"file": file.path, "setting": ".".join(setting.path), "value": setting.value}
        for file in plan.files
        for setting in file.changed
    ]
    return {
        "harness": plan.harness,
        "undo": plan.undo,
        "dry_run": dry_run,
        "record_prompts": plan.record_prompts,
        "changed": not plan.is_done,
        "folder": plan.folder,
        "settings": changes,
    }
