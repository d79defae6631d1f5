from __future__ import annotations

import os
from collections.abc import Sequence
from urllib.parse import urlsplit

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.delivery import short_path, summary_of, synced_as_dict
from skilltrail.adapters.cli.output import one_line, say, say_json
from skilltrail.adapters.harnesses.claude_code import personal_folder
from skilltrail.adapters.settings import LOCAL
from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.service.review.overview import Overview, overview

# Of each kind, so that everything fits on one screen.
_SHOWN = 3


@click.command("status")
@json_option
@pass_app
def command(app: App, as_json: bool) -> None:
    """Show what needs you, and where the store and the folders are."""
    found = overview(app.repository, personal_folder())
    settings = app.settings
    store = shown_store(settings.store, found.home)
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
    sections = [section for section in _sections(found) if section[2]]
    for title, advice, lines in sections:
        say(f"{title} ({len(lines):,}): {advice}", bold=True)
        for line in _shortened(lines):
            say(f"  {line}")
    if not sections:
        say("Nothing is pending, stale, edited on disk or shadowed.")


def _sections(found: Overview) -> list[tuple[str, str, list[str]]]:
    ready = [it for it in found.pending if not it.stale and it not in found.edited]
    return [
        (
            "Pending",
            "decide with `skilltrail review`",
            [f"{it.id}  {it.action} {it.name}, by {it.actor}" for it in ready],
        ),
        (
            "Stale",
            "resolve or reject with `skilltrail review`",
            [f"{it.id}  {it.name}: {one_line(it.stale_because or '', 80)}" for it in found.stale],
        ),
        (
            "Edited on disk",
            "the approved files are back; keep an edit with `skilltrail approve ID`",
            [f"{it.id}  {it.name}" for it in found.edited],
        ),
        ("Set aside", "edits that could not be proposals", list(map(short_path, found.set_aside))),
        (
            "Shadowed",
            "one name, two skills",
            [f"{short_path(it.by)} hides {short_path(it.path)}" for it in found.shadowed],
        ),
        (
            "Unreviewed",
            "not in the history; bring them in with `skilltrail import`",
            [short_path(it.folder) for it in found.unreviewed],
        ),
        (
            "Tracked by git",
            "left as they are, so approvals do not reach them; `git rm -r --cached` makes one live",
            [short_path(it.folder) for it in found.tracked],
        ),
        (
            "Left out",
            "for people only, which a harness that reads the folder would ignore",
            [short_path(it.folder) for it in found.left_out],
        ),
        ("Not written", "mend the cause, then run `skilltrail sync`", [it.message for it in found.failures]),
    ]


def _shortened(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) <= _SHOWN:
        return lines
    return [*lines[: _SHOWN - 1], f"and {len(lines) - _SHOWN + 1:,} more; --json lists all"]


def shown_store(store: str, home: str) -> str:
    if store == LOCAL:
        return os.path.join(home, HISTORY_FILE)
    # Credentials can stand before the host, and in the query.
    url = urlsplit(store)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}" if url.scheme else store


def _as_dict(found: Overview, store: str) -> dict[str, object]:
    return {
        "store": store,
        **found._asdict(),
        "pending": [proposal.as_dict() for proposal in found.pending],
        "stale": [proposal.id for proposal in found.stale],
        "edited": [proposal.id for proposal in found.edited],
        "shadowed": [it._asdict() for it in found.shadowed],
        "unreviewed": [it._asdict() for it in found.unreviewed],
        "failures": [it._asdict() for it in found.failures],
        "tracked": [it._asdict() for it in found.tracked],
        "left_out": [it._asdict() for it in found.left_out],
        "synced": [synced_as_dict(target) for target in found.synced],
    }
