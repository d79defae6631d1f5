from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository
from skilltrail.service.library import Options


@click.command("remove-file")
@name_argument
@click.argument("path")
@change_command
def command(repository: SkillRepository, options: Options, name: str, path: str) -> Outcome:
    """Propose removing a file from a skill."""
    return repository.remove_file(name, path, **options)
