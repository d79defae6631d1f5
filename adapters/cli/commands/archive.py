from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository
from skilltrail.service.library import Options


@click.command("archive")
@name_argument
@change_command
def command(repository: SkillRepository, options: Options, name: str) -> Outcome:
    """Propose archiving a skill."""
    return repository.archive(name, **options)
