from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import click

import skilltrail
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.folders import say_skipped
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.display import counted

if TYPE_CHECKING:
    from skilltrail.types import Linted


@click.command("lint")
@click.argument("targets", metavar="[PATH_OR_NAME]...", nargs=-1)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
@pass_app
def command(app: App, targets: tuple[str, ...], strict: bool, as_json: bool) -> int:
    """Check skills: errors stop Skilltrail, warnings trouble other tools.

    Give folders, SKILL.md files or skills' names. With none, it checks all that an agent would find here.
    """
    skills = [it for target in targets or [None] for it in _lint(app, target)]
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


def _lint(app: App, target: str | None) -> list[Linted]:
    if target is not None:
        skills, skipped = skilltrail.lint_path(target)
        if skills:
            say_skipped(skipped)
            return skills
    catalog = app.repository.catalog()
    catalog.scan()
    skill = None if target is None else catalog.get(target)
    if skill or target is None:
        return catalog.lint(skill)
    raise NotFoundError(f"{target!r} is neither a skill's name, a SKILL.md, nor a folder that holds one.")
