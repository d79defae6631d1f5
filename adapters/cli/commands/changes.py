"""Commands that change a skill."""

from typing import Any, BinaryIO

import click

from skilltrail.adapters.cli.changes import (
    allow_secrets_option,
    base_option,
    change_command,
    content_options,
    given_bytes,
    given_text,
)
from skilltrail.adapters.cli.completion import archived_names, name_argument
from skilltrail.adapters.cli.editor import edited
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import DOCUMENT, File, document_path, find_document
from skilltrail.repository import SkillRepository


@click.command("create")
@click.argument("name")
@content_options
@click.option("--description", metavar="TEXT", help="What it does, and when to use it.")
@click.option("--category", metavar="TEXT", help="Kept in the frontmatter's metadata.")
@change_command
def create_command(
    repository: SkillRepository, name: str, content: str | None, file: BinaryIO | None, **options: Any
) -> Outcome:
    """Propose a new skill.

    Its text comes from an option or a pipe; with neither, your editor opens.
    """
    if (text := given_text(content, file)) is not None:
        return repository.create(name, text, **options)
    with edited(b"", DOCUMENT) as saved:
        return repository.create(name, decode(saved), **options)


@click.command("edit")
@name_argument
@content_options
@click.option("--description", metavar="TEXT", help="A new description; alone, it leaves the text as it is.")
@base_option
@change_command
def edit_command(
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
    if options["revises"]:
        return _revised_in_editor(repository, name, options)
    skill = repository.locate(name)
    revision = skill.revision if base is None else base
    files = repository.files(str(skill.key), revision) if skill.document else {DOCUMENT: File(b"")}
    with edited(current := files[document_path(files)].content, DOCUMENT) as saved:
        if current and saved == current:
            return Outcome("unchanged", "edit", *skill.key, revision=skill.revision, digest=skill.tree)
        return repository.edit(name, decode(saved), base=revision, **options)


def _revised_in_editor(repository: SkillRepository, name: str, options: dict[str, Any]) -> Outcome:
    """Opens SKILL.md as the proposal has it or, if it is in conflict, with both sides marked."""
    preview = repository.preview(options["revises"], shown=False)
    in_conflict = find_document(preview.conflicts)
    files = preview.conflicts if in_conflict else repository.proposed_files(preview.proposal)
    with edited(files[document_path(files)].content, DOCUMENT) as saved:
        if not in_conflict:
            return repository.edit(name, decode(saved), **options)
        rest = {option: value for option, value in options.items() if option != "revises"}
        version = preview.proposal.version
        return repository.amend(
            preview.proposal.id, {in_conflict: saved}, expect=preview.seen, shown=version, **rest
        )


@click.command("patch")
@name_argument
@click.argument("old")
@click.argument("new")
@click.option("--path", "file_path", metavar="PATH", help="The file inside the skill. [SKILL.md]")
@click.option("--all", "replace_all", is_flag=True, help="Replace every match.")
@allow_secrets_option
@change_command
def patch_command(repository: SkillRepository, name: str, old: str, new: str, **options: Any) -> Outcome:
    """Propose replacing the text OLD with NEW.

    Put -- before them if either starts with a hyphen.
    """
    return repository.patch(name, old, new, **options)


@click.command("write-file")
@name_argument
@click.argument("path")
@content_options
@click.option("--executable/--no-executable", default=None, help="By default a file keeps its mode.")
@base_option
@change_command
def write_file_command(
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


@click.command("remove-file")
@name_argument
@click.argument("path")
@change_command
def remove_file_command(repository: SkillRepository, name: str, path: str, **options: Any) -> Outcome:
    """Propose removing a file from a skill."""
    return repository.remove_file(name, path, **options)


@click.command("move")
@name_argument
@click.argument("to", metavar="[SCOPE/]NEW")
@change_command
def move_command(repository: SkillRepository, name: str, to: str, **options: Any) -> Outcome:
    """Propose another name for a skill, or another scope: user or project."""
    return repository.move(name, to, **options)


@click.command("archive")
@name_argument
@change_command
def archive_command(repository: SkillRepository, name: str, **options: Any) -> Outcome:
    """Propose archiving a skill."""
    return repository.archive(name, **options)


@click.command("restore")
@click.argument("name", shell_complete=archived_names)
@change_command
def restore_command(repository: SkillRepository, name: str, **options: Any) -> Outcome:
    """Propose bringing an archived skill back."""
    return repository.restore(name, **options)


@click.command("rollback")
@name_argument
@click.option("--to", type=int, metavar="REVISION", help="Go to this revision.")
@click.option("--channel", metavar="NAME", help="Take back only this channel's last promotion.")
@change_command
def rollback_command(repository: SkillRepository, name: str, to: int | None, **options: Any) -> Outcome:
    """Propose going one step back, or to an earlier revision."""
    return repository.rollback(name, to=to, **options)


@click.command("delete")
@name_argument
@click.option(
    "--hard", is_flag=True, help="Remove it for good, and erase the content that nothing else uses."
)
@change_command
def delete_command(repository: SkillRepository, name: str, hard: bool, **options: Any) -> Outcome:
    """Propose deleting a skill, which archives it unless --hard."""
    return repository.delete(name, hard=hard, **options)
