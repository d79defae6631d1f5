"""A harness's connection, as people read of it."""

from __future__ import annotations

import json
from importlib.util import find_spec
from typing import TYPE_CHECKING

from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say, without_credentials
from skilltrail.adapters.extras import how_to_get
from skilltrail.adapters.harnesses.coverage import awaited_step
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.text.display import counted

if TYPE_CHECKING:
    from skilltrail.adapters.harnesses.connection import ConnectionPlan


def say_plan(plan: ConnectionPlan) -> None:
    """Prints what would change, file by file."""
    if plan.is_done:
        state = "not connected here" if plan.undo else "connected already"
        say(f"{plan.harness} is {state}; nothing to change.")
    sign, colour = ("-", "red") if plan.undo else ("+", "green")
    if plan.changes_folder:
        say(plan.folder, bold=True)
        skills = f"the skills of the channel {plan.channel}" if plan.channel else "the approved skills"
        say(f"  {sign} {skills}", colour=colour)
    for file in plan.files:
        if file.changed:
            say(file.path, bold=True)
        # Only our own settings are shown: the lines around them may hold secrets.
        for setting in file.changed:
            value = json.dumps(setting.value, ensure_ascii=False)
            say(f"  {sign} {'.'.join(setting.path)}: {value}", colour=colour)
        for server in file.theirs:
            say(f"{file.path} has your own {'.'.join(server.path)}, which is left as it is.", colour="yellow")


def recording_of(app: App, plan: ConnectionPlan) -> str | None:
    """What will be recorded of the agent's work, and where it goes."""
    if plan.undo:
        return None
    harness = HARNESSES[plan.harness]
    what = (
        "each use of a skill" if harness.hooks else "each skill that the agent reads through the MCP server"
    )
    prompts = "No prompt text is kept."
    if harness.sees_turns:
        what += ", and each turn's tool calls (names, outcomes and hashes of inputs)"
        prompts = "No prompt text is kept, unless you connect with --record-prompts."
    if plan.record_prompts:
        prompts = "The start of each prompt is recorded too, with secrets redacted."
    place = without_credentials(app.settings.store)
    where = (
        f"kept on this machine, in {app.settings.home}" if app.settings.store == LOCAL else f"sent to {place}"
    )
    return f"Recorded, and {where}: {what}. {prompts}"


def say_next_steps(app: App, plan: ConnectionPlan) -> None:
    """Prints what is left for the user to do, or to beware of."""
    if find_spec("mcp") is None:
        say(f"The folder works now, but the MCP server needs {how_to_get('mcp')}.", colour="yellow")
    if plan.variables:
        say(f"Set {' and '.join(plan.variables)} where the agent runs; credentials are not written to files.")
    if "SKILLTRAIL_TOKEN" in plan.variables and app.repository.actor.may("decide"):
        say("Give the agent a token of its own: with yours, its shell could approve.", colour="yellow")
    if not HARNESSES[plan.harness].hooks:
        say("Nothing keeps its shell from running `skilltrail approve` in your name.", colour="yellow")
    elif step := awaited_step(plan.harness, "."):
        say(f"No use from its folder is recorded until you {step}.", colour="yellow")
    if waiting := len(app.repository.pending_ids()):
        say(f"Not delivered until approved: {counted(waiting, 'proposal')}; see `skilltrail pending`.")
    if not plan.is_done:
        say(f"{HARNESSES[plan.harness].next_step} To undo: `skilltrail connect {plan.harness} --undo`.")


def plan_as_dict(plan: ConnectionPlan, *, dry_run: bool) -> dict[str, object]:
    """A plan, as --json prints it."""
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
        "channel": plan.channel,
        "unrecorded": None if plan.undo else HARNESSES[plan.harness].unseen,
        "changed": not plan.is_done,
        "folder": plan.folder,
        "settings": changes,
    }
