from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("archive")
@name_argument
@change_command
def command(repository: SkillRepository, name: str, **options: Any) -> Outcome:
    """Propose archiving a skill."""
    return repository.archive(name, **options)
