from __future__ import annotations

from typing import NamedTuple

import click

from skilltrail.adapters.cli.auditing import approvers, at_option, repository_at
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json, say_text
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.showing import readable_text
from skilltrail.domain.tree import DOCUMENT, File, digest_of
from skilltrail.projections.folders.sources import source_key
from skilltrail.projections.folders.survey import survey
from skilltrail.service.audit.revisions import Reference, file_of, path_in, resolve
from skilltrail.service.library import Library
from skilltrail.service.tracing import UNREVIEWED


class Shown(NamedTuple):
    path: str
    file: File
    # What --json says of the skill.
    about: dict[str, object]
    key: SkillKey
    # Of the tree or, for a source skill, of the file.
    digest: str


@click.command("show")
@name_argument
@click.argument("path", default=DOCUMENT)
@at_option
@click.option("--raw", is_flag=True, help="Write the exact bytes, for a file or a pipe.")
@json_option
@pass_app
def command(app: App, name: str, path: str, at: str | None, raw: bool, as_json: bool) -> None:
    """Print a skill's SKILL.md, or its file PATH. NAME@REV is an earlier revision."""
    if raw and as_json:
        raise click.UsageError("Give --raw or --json, not both.")
    library, reference = repository_at(app, at), Reference.parse(name)
    if reference.revision == UNREVIEWED:
        raise NotFoundError("Nobody reviewed that text, so the history has no revision of it to show.")
    shown = (at is None and _source(library, reference, path)) or _recorded(library, reference, path)
    content = shown.file.content
    if reference.revision is None:
        library.seen.note_files(library.actor, shown.key, [shown.path], shown.digest)
    if raw:
        click.echo(content, nl=False)
    elif as_json:
        file = {"path": shown.path, "sha256": digest_of(content), "executable": shown.file.executable}
        say_json({**shown.about, **file, **_as_json(content)})
    elif (text := readable_text(content)) is None:
        raise InvalidInputError(f"{shown.path} is binary; save it with --raw and a redirection.")
    else:
        say_text(text)


def _recorded(library: Library, reference: Reference, path: str) -> Shown:
    entry = resolve(library, reference)
    skill = library.views.skills.get(entry.key)
    if reference.revision is None and skill and skill.status == "archived":
        say(f"'{skill.name}' is archived; this was its last revision.", colour="yellow", err=True)
    if entry.edited_by:
        credit = f"proposed by {entry.author}, and approved by {approvers(entry)}"
        say(f"{entry.key}@{entry.revision} was {credit}.", colour="yellow", err=True)
    about = {
        **entry.key._asdict(),
        "revision": entry.revision,
        "digest": entry.digest,
        "proposed_by": entry.actor,
        "seen_by": entry.seen_by,
        "approved_by": entry.approved_by,
        "edited_by": entry.edited_by,
        "timestamp": entry.timestamp,
        "id": entry.id,
        "reason": entry.reason,
        "files": list(library.contents().tree(entry.digest)),
    }
    path, file = file_of(library, entry, path)
    return Shown(
        path, file, about, entry.key, digest_of(file.content) if entry.key.is_source else str(entry.digest)
    )


def _source(library: Library, reference: Reference, path: str) -> Shown | None:
    """A skill in someone's own folder, as it is on the disk, unless an approved one hides it."""
    name = reference.name
    if reference.revision is not None or "/" in name:
        return None
    if any(
        skill.status == "active" and skill.scope in library.scopes()
        for skill in library.views.skills.named(name)
    ):
        return None
    if not (found := library.discovery.find_default(name)):
        return None
    folder = survey(found.skill.folder)
    if (path := path_in(folder.files, path)) not in folder.files:
        raise NotFoundError(
            f"'{name}' has no file {path[:120]!r}; it has {', '.join(sorted(folder.files)[:10])}."
        )
    about = {"name": name, "folder": folder.folder, "revision": None, "digest": UNREVIEWED}
    return Shown(
        path,
        file := folder.read_file(path),
        {**about, "approved_by": (), "edited_by": (), "files": sorted(folder.files)},
        source_key(folder.folder, name),
        digest_of(file.content),
    )


def _as_json(content: bytes) -> dict[str, str]:
    try:
        return {"content": content.decode()}
    except UnicodeDecodeError:
        from base64 import b64encode

        return {"base64": b64encode(content).decode()}
