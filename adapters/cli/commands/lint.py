from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.showing import counted
from skilltrail.domain.tree import is_document
from skilltrail.projections.folders.walking import Skipped
from skilltrail.service.discovery import absolute
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.lint import (
    Linted,
    lint_everything,
    lint_folder,
    lint_folders,
    lint_listing,
)


@click.command("lint")
@click.argument("targets", metavar="[PATH_OR_NAME]...", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
@pass_app
def command(app: App, targets: tuple[str, ...], strict: bool, as_json: bool) -> int:
    """Check skills: errors stop Skilltrail, warnings trouble other tools.

    Give folders, SKILL.md files or skills' names. With none, it checks all that an agent would find here.
    """
    skills = (
        [it for target in targets for it in _lint(app, target)]
        if targets
        else [*lint_everything(_catalog(app))]
    )
    rows = [{"path": skill.path, **problem._asdict()} for skill in skills for problem in skill.problems]
    counts = Counter(row["severity"] for row in rows)
    if as_json:
        say_json(rows)
    else:
        for row in rows:
            say(f"{row['path']}: {row['severity']}: {row['message']}", colour=_COLOURS[row["severity"]])
        found = f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}"
        say(f"Checked {counted(len(skills), 'skill')}: {found}.")
    return int(bool(rows if strict else counts["error"]))


_COLOURS = {"error": "red", "warning": None}


def _lint(app: App, target: str) -> Iterable[Linted]:
    path = absolute(target)
    if os.path.isfile(path) and is_document(os.path.basename(path)):
        return [lint_folder(os.path.dirname(path))]
    passed_over: list[Skipped] = []
    if os.path.isdir(path) and (skills := list(lint_folders(path, passed_over))):
        for skipped in passed_over:
            say(f"Skipped: {skipped.path}: {skipped.reason}", colour="yellow", err=True)
        return skills
    catalog = _catalog(app)
    if skill := catalog.get(target):
        return [lint_listing(catalog, skill)]
    raise NotFoundError(f"{target!r} is neither a skill's name, a SKILL.md, nor a folder that holds one.")


def _catalog(app: App) -> Catalog:
    app.repository.discovery.scan()
    return Catalog(app.repository)
