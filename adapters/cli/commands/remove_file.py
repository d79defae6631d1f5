from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("remove-file")
@name_argument
@click.argument("path")
@change_command
def command(repository: SkillRepository, name: str, path: str, **options: Any) -> Outcome:
    """Propose removing a file from a skill."""
    return repository.remove_file(name, path, **options)
