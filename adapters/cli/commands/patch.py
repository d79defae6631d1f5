from typing import Any

import click

from skilltrail.adapters.cli.changes import allow_secrets_option, change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("patch")
@name_argument
@click.argument("old")
@click.argument("new")
@click.option("--path", "file_path", metavar="PATH", help="The file inside the skill. [SKILL.md]")
@click.option("--all", "replace_all", is_flag=True, help="Replace every match.")
@allow_secrets_option
@change_command
def command(repository: SkillRepository, name: str, old: str, new: str, **options: Any) -> Outcome:
    """Propose replacing the text OLD with NEW.

    Put -- before them if either starts with a hyphen.
    """
    return repository.patch(name, old, new, **options)
