from __future__ import annotations

import click

from skilltrail.adapters.cli.changes import change_command
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository
from skilltrail.service.library import Options


@click.command("rollback")
@name_argument
@click.option("--to", type=int, metavar="REVISION", help="Go to this revision.")
@change_command
def command(repository: SkillRepository, options: Options, name: str, to: int | None) -> Outcome:
    """Propose going one step back, or to an earlier revision."""
    return repository.rollback(name, to=to, **options)
