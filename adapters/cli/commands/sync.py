from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import say_stopped, say_synced, synced_as_dict
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.bundles import MARKER
from skilltrail.domain.errors import NotFoundError

if TYPE_CHECKING:
    from skilltrail.types import Synced


@click.command("sync")
@click.option("--to", "folders", metavar="DIR", multiple=True, help="A folder to keep, from now on.")
@click.option("--bundle", "bundles", metavar="NAME", multiple=True, help="Put only this bundle in it.")
@click.option("--skill", "names", metavar="NAME", multiple=True, help="Put only this skill in it.")
@click.option("--all", "everything", is_flag=True, help="Put every approved skill in it again.")
@click.option("--remove", is_flag=True, help="Stop keeping it, and take out what was written there.")
@click.option("--watch", is_flag=True, help="Keep running: catch edits, and approvals made elsewhere.")
@json_option
@pass_app
def command(
    app: App,
    folders: tuple[str, ...],
    bundles: tuple[str, ...],
    names: tuple[str, ...],
    everything: bool,
    remove: bool,
    watch: bool,
    as_json: bool,
) -> None:
    """Keep agents' skill folders equal to the approved skills."""
    only = [*(MARKER + bundle.removeprefix(MARKER) for bundle in bundles), *names]
    if bool(only) + everything + remove > 1 or (remove and watch):
        raise click.UsageError("Those options do not go together.")
    if (only or everything or remove) and not folders:
        raise click.UsageError("Name the folder with --to.")
    repository = app.repository
    if remove:
        targets = [repository.stop_syncing(folder) for folder in folders]
    elif folders:
        selection = only if only or everything else None
        targets = [it for folder in folders for it in repository.sync(folder, only=selection)]
    elif not (targets := repository.sync()):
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


def _report(targets: list[Synced], *, as_json: bool, removed: bool = False) -> None:
    if as_json:
        say_json([synced_as_dict(target) for target in targets])
        return
    for target in targets:
        (say_stopped if removed else say_synced)(target)
