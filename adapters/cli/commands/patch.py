from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository
from skilltrail.service.library import Options


@click.command("patch")
@name_argument
@click.argument("old")
@click.argument("new")
@click.option("--path", metavar="PATH", help="The file inside the skill. [SKILL.md]")
@click.option("--all", "replace_all", is_flag=True, help="Replace every match.")
@allow_secrets_option
@change_command
def command(
    repository: SkillRepository,
    options: Options,
    name: str,
    old: str,
    new: str,
    path: str | None,
    replace_all: bool,
) -> Outcome:
    """Propose replacing the text OLD with NEW.

    Put -- before them if either starts with a hyphen.
    """
    return repository.patch(name, old, new, file_path=path, replace_all=replace_all, **options)
