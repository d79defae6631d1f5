from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import short_path, summary_of, synced_as_dict
from skilltrail.adapters.cli.output import one_line, say, say_json, without_credentials
from skilltrail.adapters.harnesses.claude_code import personal_folder
from skilltrail.adapters.settings import LOCAL

if TYPE_CHECKING:
    from skilltrail.types import Overview

# Of each kind, so that everything fits on one screen.
_SHOWN = 3
_ADVICE = {
    "Pending": "decide with `skilltrail review`",
    "Stale": "resolve or reject with `skilltrail review`",
    "Edited on disk": "the approved files are back; keep an edit with `skilltrail approve ID`",
    "Set aside": "edits that could not be proposals",
    "Shadowed": "one name, two skills",
    "Unreviewed": "not in the history; bring them in with `skilltrail import`",
    "Tracked by git": "left as they are, so approvals do not reach them; `git rm -r --cached` makes one live",
    "Left out": "for people only, which a harness that reads the folder would ignore",
    "Not written": "mend the cause, then run `skilltrail sync`",
}
_RECORDS = ("shadowed", "unreviewed", "failures", "tracked", "left_out")


@click.command("status")
@json_option
@pass_app
def command(app: App, as_json: bool) -> None:
    """Show what needs you, and where the store and the folders are."""
    found = app.repository.overview(personal_folder())
    store = (
        app.repository.history_file
        if app.settings.store == LOCAL
        else without_credentials(app.settings.store)
    )
    if as_json:
        say_json(_as_dict(found, store))
        return
    say(f"Store     {short_path(store)}")
    say(f"Skills    {found.approved:,} approved, {found.archived:,} archived")
    say(f"New ones  {short_path(found.write_folder)}")
    say(f"Approval  {'on' if found.write_approval else 'off'}, acting as {app.repository.actor.name}")
    synced = [summary_of(target) for target in found.synced] or ["nowhere yet; see `skilltrail connect`"]
    for number, line in enumerate(_shortened(synced)):
        say(f"{'' if number else 'Synced':10}{line}")
    say()
    sections = {title: lines for title, lines in _sections(found).items() if lines}
    for title, lines in sections.items():
        say(f"{title} ({len(lines):,}): {_ADVICE[title]}", bold=True)
        for line in _shortened(lines):
            say(f"  {line}")
    if not sections:
        say("Nothing is pending, stale, edited on disk or shadowed.")


def _sections(found: Overview) -> dict[str, list[str]]:
    ready = [it for it in found.pending if not it.stale and it not in found.edited]
    return {
        "Pending": [f"{it.id}  {it.action} {it.name}, by {it.actor}" for it in ready],
        "Stale": [f"{it.id}  {it.name}: {one_line(it.stale_because or '', 80)}" for it in found.stale],
        "Edited on disk": [f"{it.id}  {it.name}" for it in found.edited],
        "Set aside": list(map(short_path, found.set_aside)),
        "Shadowed": [f"{short_path(it.by)} hides {short_path(it.path)}" for it in found.shadowed],
        "Unreviewed": [short_path(it.folder) for it in found.unreviewed],
        "Tracked by git": [short_path(it.folder) for it in found.tracked],
        "Left out": [short_path(it.folder) for it in found.left_out],
        "Not written": [it.message for it in found.failures],
    }


def _shortened(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) <= _SHOWN:
        return lines
    return [*lines[: _SHOWN - 1], f"and {len(lines) - _SHOWN + 1:,} more; --json lists all"]


def _as_dict(found: Overview, store: str) -> dict[str, object]:
    return {
        "store": store,
        **found._asdict(),
        "pending": [proposal.as_dict() for proposal in found.pending],
        "stale": [proposal.id for proposal in found.stale],
        "edited": [proposal.id for proposal in found.edited],
        **{field: [it._asdict() for it in getattr(found, field)] for field in _RECORDS},
        "synced": [synced_as_dict(target) for target in found.synced],
    }
