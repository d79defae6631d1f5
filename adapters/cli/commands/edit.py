from typing import Any, BinaryIO

import click

from skilltrail.adapters.cli.changes import base_option, change_command, content_options, given_text
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.editor import edited
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import DOCUMENT, File, document_path
from skilltrail.repository import SkillRepository


@click.command("edit")
@name_argument
@content_options
@click.option("--description", metavar="TEXT", help="A new description; alone, it leaves the text as it is.")
@base_option
@change_command
def command(
    repository: SkillRepository,
    name: str,
    content: str | None,
    file: BinaryIO | None,
    description: str | None,
    base: int | None,
    **options: Any,
) -> Outcome:
    """Propose new text for a skill's SKILL.md.

    The text comes from an option or a pipe; with neither, your editor opens. Text without frontmatter
    keeps the old one.
    """
    if (text := given_text(content, file)) is not None or description:
        return repository.edit(name, text, description=description, base=base, **options)
    skill = repository.locate(name)
    revision = skill.revision if base is None else base
    files = repository.files(str(skill.key), revision) if skill.document else {DOCUMENT: File(b"")}
    with edited(current := files[document_path(files)].content, DOCUMENT) as saved:
        if current and saved == current:
            return Outcome("unchanged", "edit", *skill.key, revision=skill.revision, digest=skill.tree)
        return repository.edit(name, decode(saved), base=revision, **options)
