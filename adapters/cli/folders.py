"""For the commands that look at skills as an agent started here would find them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.context import App
from skilltrail.adapters.cli.output import say
from skilltrail.domain.errors import NotFoundError

if TYPE_CHECKING:
    from skilltrail.types import Catalog

dirs_option = click.option(
    "--dirs",
    "-d",
    metavar="DIR",
    multiple=True,
    help="Look in this folder instead of the default ones. Repeat it, or separate folders with commas.",
)


def catalog_for(app: App, dirs: Sequence[str], *, approved: bool) -> Catalog:
    """A catalog of these folders or the default ones, not yet scanned. A missing one is a typing mistake."""
    folders = [part.strip() for given in dirs for part in ([given] if _exists(given) else given.split(","))]
    for folder in folders:
        if not _exists(folder):
            raise NotFoundError(f"{folder!r} is not a folder; give one that holds skills.")
    catalog = app.repository.catalog(approved=approved)
    catalog.include(folders, defaults=not folders)
    return catalog


def say_skipped(skipped: Iterable[tuple[str, str]]) -> None:
    """Prints each path that could not be loaded, and why."""
    for path, reason in skipped:
        say(f"Skipped: {path}: {reason}", colour="yellow", err=True)


def _exists(folder: str) -> bool:
    return os.path.isdir(os.path.expanduser(folder))
