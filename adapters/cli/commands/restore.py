from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import archived_names
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("restore")
@click.argument("name", shell_complete=archived_names)
@change_command
def command(repository: SkillRepository, name: str, **options: Any) -> Outcome:
    """Propose bringing an archived skill back."""
    return repository.restore(name, **options)
