"""Commands that hand skills to agents."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, channel_option, json_option, pass_app
from skilltrail.adapters.cli.delivery import (
    check_as_dict,
    say_checked,
    say_stopped,
    say_synced,
    short_path,
    synced_as_dict,
)
from skilltrail.adapters.cli.output import say, say_json, say_result, without_credentials
from skilltrail.adapters.extras import how_to_get, needs_extra
from skilltrail.adapters.harnesses import claude_code
from skilltrail.adapters.harnesses.connection import ConnectionPlan, apply_plan, plan_connection
from skilltrail.adapters.harnesses.definitions import HARNESSES
from skilltrail.adapters.harnesses.launcher import RECORD_PROMPTS
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.bundles import MARKER
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.display import counted
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.types import PinCheck, Synced


@click.command("sync")
@click.option("--to", "folders", metavar="DIR", multiple=True, help="A folder to keep, from now on.")
@click.option("--bundle", "bundles", metavar="NAME", multiple=True, help="Put only this bundle in it.")
@click.option(
    "--skill", "names", metavar="NAME", multiple=True, help="Put only this skill in it. NAME@REV holds one."
)
@click.option("--all", "everything", is_flag=True, help="Put every approved skill in it again.")
@click.option("--pin", is_flag=True, help="Write the copies and a lock file, to commit.")
@click.option("--update", is_flag=True, help="Move a pinned folder to what is approved now.")
@click.option("--check", is_flag=True, help="Change nothing, and fail if it differs from its lock.")
@click.option("--remove", is_flag=True, help="Stop keeping it, and take out what was written there.")
@click.option("--watch", is_flag=True, help="Keep running: catch edits, and approvals made elsewhere.")
@channel_option
@json_option
@pass_app
def sync_command(
    app: App,
    folders: tuple[str, ...],
    bundles: tuple[str, ...],
    names: tuple[str, ...],
    everything: bool,
    pin: bool,
    update: bool,
    check: bool,
    remove: bool,
    watch: bool,
    channel: str | None,
    as_json: bool,
) -> None:
    """Keep agents' skill folders equal to the approved skills."""
    only = [*(MARKER + bundle.removeprefix(MARKER) for bundle in bundles), *names]
    is_alone = not (pin or update or watch or channel)
    if bool(only) + everything + remove + check > 1 or ((remove or check) and not is_alone):
        raise click.UsageError("Those options do not go together.")
    if (only or everything or remove or pin or (channel and not update)) and not folders:
        raise click.UsageError("Name the folder with --to.")
    if check:
        _report_checks(_check(app, folders or (None,)), as_json=as_json)
        return
    repository = app.repository
    if remove:
        targets = [repository.stop_syncing(folder) for folder in folders]
    elif folders:
        selection = only if only or everything else None
        targets = [
            it
            for folder in folders
            for it in repository.sync(folder, only=selection, pin=pin, update=update, channel=channel)
        ]
    elif not (targets := repository.sync(update=update, channel=channel)):
        raise NotFoundError("No folder is synced yet; name one with --to DIR, or run `skilltrail connect`.")
    _report(targets, as_json=as_json, removed=remove)
    if watch:
        say("Watching. Stop with Ctrl-C.", err=True)
        with suppress(KeyboardInterrupt):
            for latest in repository.watch():
                if changed := [target for target in latest if target not in targets]:
                    _report(changed, as_json=as_json)
                targets = latest
    elif any(notice.kind == "failed" for target in targets for notice in target.notices):
        raise click.exceptions.Exit(1)


def _check(app: App, folders: tuple[str | None, ...]) -> list[PinCheck]:
    """Makes no home. Without one, a shared store is copied to a temporary folder."""
    settings = app.settings
    if settings.store == LOCAL and not SkillRepository.exists(settings.home):
        return [it for folder in folders for it in SkillRepository.check_pinned_files(folder)]
    with ExitStack() as stack:
        home = settings.home
        if not os.path.isdir(home):
            import tempfile  # Slow to import.

            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="skilltrail-"))
        repository = stack.enter_context(app.open(home=home, as_found=True))
        return [it for folder in folders for it in repository.check_pins(folder)]


def _report_checks(checks: list[PinCheck], *, as_json: bool) -> None:
    if as_json:
        say_json([check_as_dict(check) for check in checks])
    for check in () if as_json else checks:
        say_checked(check)
    if any(check.differences for check in checks):
        raise click.exceptions.Exit(1)


def _report(targets: list[Synced], *, as_json: bool, removed: bool = False) -> None:
    if as_json:
        say_json([synced_as_dict(target) for target in targets])
        return
    for target in targets:
        (say_stopped if removed else say_synced)(target)


@click.command("export")
@name_argument
@click.option("--to", "-o", metavar="PATH", help="A .skill or .zip file, or a folder. [NAME.skill]")
@click.option("--force", is_flag=True, help="Replace a file that has other content.")
@json_option
@pass_app
def export_command(app: App, name: str, to: str | None, force: bool, as_json: bool) -> None:
    """Copy a skill, NAME@REV or a proposal to a .skill file or a folder."""
    done = app.repository.export(name, to, force=force)
    what = f"the proposal {name}" if done.revision is None else f"revision {done.revision}"
    say_result(as_json, done._asdict(), f"Exported {what} of {done.name} to {short_path(done.path)}.")


@click.command("connect")
@click.argument("harness", type=click.Choice(list(HARNESSES), case_sensitive=False))
@click.option("--record-prompts", is_flag=True, help="Keep the start of each prompt, for learning.")
@click.option("--undo", is_flag=True, help="Take out what connecting put in.")
@click.option("--dry-run", "-n", is_flag=True, help="Show the changes, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Only a terminal is asked.")
@channel_option
@json_option
@pass_app
def connect_command(
    app: App,
    harness: str,
    record_prompts: bool,
    undo: bool,
    dry_run: bool,
    yes: bool,
    channel: str | None,
    as_json: bool,
) -> None:
    """Give an agent in this folder the approved skills, and the MCP server."""
    store = app.settings.store
    plan = plan_connection(
        app.repository, harness, store, undo=undo, record_prompts=record_prompts, channel=channel
    )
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
        if synced.pinned and not (undo or plan.is_done):
            say("Commit what `git status` shows. Approvals reach the folder with `skilltrail sync --update`.")
    if not (as_json or dry_run or undo):
        _say_next_steps(app, plan)


def _say_plan(plan: ConnectionPlan) -> None:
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
        "channel": plan.channel,
        "changed": not plan.is_done,
        "folder": plan.folder,
        "settings": changes,
    }


@click.command("mcp")
@click.option(
    "--agent", metavar="NAME", help="The agent's name in the history. [the actor, if that is an agent]"
)
@channel_option
@pass_app
def mcp_command(app: App, agent: str | None, channel: str | None) -> None:
    """Serve the approved skills to an agent over MCP, on standard input and output."""
    with needs_extra("mcp"):
        from skilltrail.adapters.agents.mcp_server import build_server

    with app.open(channel=channel) as repository:
        actor = repository.actor
        build_server(repository, agent or (actor.name if actor.is_agent else "mcp")).run()


_MAX_EVENT_BYTES = 64 * 2**20


@click.command("hook", hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("harness", nargs=-1)
@pass_app
def hook_command(app: App, harness: tuple[str, ...]) -> None:
    """Take one event of Claude Code from standard input. It prints nothing, and never fails."""
    with suppress(Exception):
        if harness in ((), (claude_code.AGENT,)) and not sys.stdin.isatty():
            event = json.loads(sys.stdin.buffer.read(_MAX_EVENT_BYTES))
            claude_code.detached(partial(_handle, app, event))


def _handle(app: App, event: dict[str, object], recorded: Callable[[], None]) -> None:
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    opener = partial(app.open, actor=AGENT_PREFIX + claude_code.AGENT)
    with SkillRepository.wait_for_locks():  # Nobody waits for this process.
        claude_code.handle(event, opener, recorded, record_prompts=os.environ.get(RECORD_PROMPTS) == "1")
