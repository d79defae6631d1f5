"""For the commands that look at skills as an agent started here would find them."""

from __future__ import annotations

import os
from collections.abc import Iterable

import click

from skilltrail.adapters.cli.context import App
from skilltrail.domain.errors import NotFoundError
from skilltrail.service.discovery import Discovery, absolute

dirs_option = click.option(
    "--dirs",
    "-d",
    metavar="DIR",
    multiple=True,
    help="Look in this folder instead of the default ones. Repeat it, or separate folders with commas.",
)


def discovery_for(app: App, dirs: Iterable[str]) -> Discovery:
    """Nothing is scanned yet. A folder that does not exist is taken for a typing mistake."""
    folders = [
        part.strip()
        for given in dirs
        for part in ([given] if os.path.isdir(absolute(given)) else given.split(","))
    ]
    for folder in folders:
        if not folder or not os.path.isdir(absolute(folder)):
            raise NotFoundError(f"{folder!r} is not a folder; give one that holds skills.")
    discovery = app.repository.discovery
    discovery.include(folders)
    discovery.use_defaults = not folders
    return discovery
