from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import archived_names
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository
from skilltrail.service.library import Options


@click.command("restore")
@click.argument("name", shell_complete=archived_names)
@change_command
def command(repository: SkillRepository, options: Options, name: str) -> Outcome:
    """Propose bringing an archived skill back."""
    return repository.restore(name, **options)
