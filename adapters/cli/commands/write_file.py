from typing import Any, BinaryIO

import click

from skilltrail.adapters.cli.changes import base_option, change_command, content_options, given_bytes
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.domain.results import Outcome
from skilltrail.repository import SkillRepository


@click.command("write-file")
@name_argument
@click.argument("path")
@content_options
@click.option("--executable/--no-executable", default=None, help="By default a file keeps its mode.")
@base_option
@change_command
def command(
    repository: SkillRepository,
    name: str,
    path: str,
    content: str | None,
    file: BinaryIO | None,
    **options: Any,
) -> Outcome:
    """Propose adding or replacing a file in a skill."""
    if (given := given_bytes(content, file)) is None:
        raise click.UsageError("There is no content; give it with --file, with --content or in a pipe.")
    return repository.write_file(name, path, given, **options)
