from typing import Any

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("rollback")
@name_argument
@click.option("--to", type=int, metavar="REVISION", help="Go to this revision.")
@change_command
def command(repository: SkillRepository, name: str, to: int | None, **options: Any) -> Outcome:
    """Propose going one step back, or to an earlier revision."""
    return repository.rollback(name, to=to, **options)
