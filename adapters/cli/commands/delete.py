from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("delete")
@name_argument
@click.option(
    "--hard", is_flag=True, help="Remove it for good, and erase the content that nothing else uses."
)
@change_command
def command(repository: SkillRepository, name: str, hard: bool, **options: Any) -> Outcome:
    """Propose deleting a skill, which archives it unless --hard."""
    return repository.delete(name, hard=hard, **options)
