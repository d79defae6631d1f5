"""Commands that hand skills to agents."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.connections import plan_as_dict, recording_of, say_next_steps, say_plan
from skilltrail.adapters.cli.context import App, channel_option, json_option, pass_app
from skilltrail.adapters.cli.delivery import (
    check_as_dict,
    say_checked,
    say_stopped,
    say_synced,
    short_path,
    synced_as_dict,
    without_edits,
)
from skilltrail.adapters.cli.output import say, say_json, say_result
from skilltrail.adapters.extras import needs_extra
from skilltrail.adapters.harnesses import claude_code, hooks
from skilltrail.adapters.harnesses.definitions import HARNESSES, mcp_caller
from skilltrail.adapters.harnesses.launcher import RECORD_PROMPTS
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.bundles import MARKER
from skilltrail.domain.errors import NotFoundError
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
                targets = [*latest, *map(without_edits, latest)]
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
    from skilltrail.adapters.harnesses.connection import apply_plan, plan_connection  # A hook must be quick.

    store = app.settings.store
    plan = plan_connection(
        app.repository, harness, store, undo=undo, record_prompts=record_prompts, channel=channel
    )
    recording = recording_of(app, plan)
    if not as_json:
        say_plan(plan)
        if recording:
            say(recording)
            say(f"Not recorded: {HARNESSES[harness].unseen}.")
        if not (plan.is_done or dry_run or yes) and sys.stdin.isatty():
            click.confirm("Go ahead?", default=True, abort=True)
    synced = None if dry_run else apply_plan(app.repository, plan)
    if as_json:
        say_json(
            plan_as_dict(plan, dry_run=dry_run)
            | {"synced": synced and synced_as_dict(synced), "recording": recording}
        )
    elif dry_run:
        say("Dry run, so nothing has changed.")
    elif synced:
        (say_stopped if undo else say_synced)(synced)
        is_usable = not any(it.kind == "lock" for it in synced.notices)
        if synced.pinned and is_usable and not (undo or plan.is_done):
            say("Commit what `git status` shows. Approvals reach the folder with `skilltrail sync --update`.")
    if not (as_json or dry_run or undo):
        say_next_steps(app, plan)


@click.command("mcp")
@click.option(
    "--agent", metavar="NAME", help="The agent's name in the history. [the actor, if that is an agent]"
)
@channel_option
@pass_app
def mcp_command(app: App, agent: str | None, channel: str | None) -> None:
    """Serve the approved skills over MCP. It uses standard input and output."""
    with needs_extra("mcp"):
        from skilltrail.adapters.agents.mcp_server import build_server

    with app.open(channel=channel) as repository:
        actor = repository.actor
        name = agent or (actor.name if actor.is_agent else "mcp")
        build_server(repository, name, partial(mcp_caller, name)).run()


_MAX_EVENT_BYTES = 64 * 2**20


@click.command("hook", hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("harness", default=claude_code.NAME)
@click.argument("options", nargs=-1)
@pass_app
def hook_command(app: App, harness: str, options: tuple[str, ...]) -> None:
    """Take one event of a harness from standard input. It prints only a refusal, and never fails."""
    with suppress(Exception):
        if sys.stdin.isatty():
            return
        payload = json.loads(sys.stdin.buffer.read(_MAX_EVENT_BYTES))
        if answer := hooks.refusal(harness, payload):
            click.echo(json.dumps(answer))
            return
        record_prompts = "--record-prompts" in options or os.environ.get(RECORD_PROMPTS) == "1"
        hooks.detached(partial(_handle, app, harness, payload, record_prompts))


def _handle(
    app: App, harness: str, payload: dict[str, object], record_prompts: bool, recorded: Callable[[], None]
) -> None:
    if harness == claude_code.NAME:  # Where no launcher has gone there.
        os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    opener = partial(app.open, actor=AGENT_PREFIX + harness)
    with SkillRepository.wait_for_locks():  # Nobody waits for this process.
        hooks.handle(harness, payload, opener, recorded, record_prompts=record_prompts)
