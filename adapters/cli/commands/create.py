from typing import Any, BinaryIO

import click

from skilltrail.adapters.cli.changes import change_command, content_options, given_text
from skilltrail.adapters.cli.editor import edited
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import DOCUMENT
from skilltrail.repository import SkillRepository


@click.command("create")
@click.argument("name")
@content_options
@click.option("--description", metavar="TEXT", help="What it does, and when to use it.")
@click.option("--category", metavar="TEXT", help="Kept in the frontmatter's metadata.")
@change_command
def command(
    repository: SkillRepository, name: str, content: str | None, file: BinaryIO | None, **options: Any
) -> Outcome:
    """Propose a new skill.

    Its text comes from an option or a pipe; with neither, your editor opens.
    """
    if (text := given_text(content, file)) is not None:
        return repository.create(name, text, **options)
    with edited(b"", DOCUMENT) as saved:
        return repository.create(name, decode(saved), **options)
