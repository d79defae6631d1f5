from __future__ import annotations

from typing import BinaryIO

import click

from skilltrail.adapters.cli.changes import (
    allow_secrets_option,
    change_command,
    content_option,
    file_option,
    given_text,
)
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.editor import edited
from skilltrail.adapters.wiring import SkillRepository
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import DOCUMENT
from skilltrail.service.repository import Options


@click.command("edit")
@name_argument
@content_option
@file_option
@allow_secrets_option
@change_command
def command(
    repository: SkillRepository, options: Options, name: str, content: str | None, file: BinaryIO | None
) -> Outcome:
    """Propose new text for a skill's SKILL.md.

    The text comes from an option or a pipe; with neither, your editor opens. Text without frontmatter
    keeps the old one.
    """
    if (text := given_text(content, file)) is not None:
        return repository.edit(name, text, **options)
    skill = repository.find(str(repository.prepare(name)))
    current = repository.contents().read(skill.document) if skill.document else b""
    with edited(current, DOCUMENT) as saved:
        if current and saved == current:
            return Outcome("unchanged", "edit", *skill.key, revision=skill.revision, digest=skill.tree)
        return repository.edit(name, decode(saved), base=skill.revision, **options)
