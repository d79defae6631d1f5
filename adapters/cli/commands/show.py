from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING

import click

from skilltrail.adapters.cli.audit import approvers, at_option, repository_at
from skilltrail.adapters.cli.completion import name_argument
from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say_json, say_notice, say_text
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.display import readable_text
from skilltrail.domain.tree import DOCUMENT, digest_of

if TYPE_CHECKING:
    from skilltrail.types import HistoryEntry

_FIELDS = ("revision", "digest", "seen_by", "approved_by", "edited_by", "timestamp", "id", "reason")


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
    path, (content, executable), paths, origin, is_archived = repository_at(app, at).read_file(name, path)
    if is_archived:
        say_notice(f"'{name.rpartition('/')[2]}' is archived; this was its last revision.")
    if not isinstance(origin, str) and origin.edited_by:
        credit = f"proposed by {origin.author}, and approved by {approvers(origin)}"
        say_notice(f"{origin.key}@{origin.revision} was {credit}.")
    if raw:
        click.echo(content, nl=False)
    elif as_json:
        file = {"files": paths, "path": path, "sha256": digest_of(content), "executable": executable}
        say_json({**_about(name, origin), **file, **_as_json(content)})
    elif (text := readable_text(content)) is None:
        raise InvalidInputError(f"{path} is binary; save it with --raw and a redirection.")
    else:
        say_text(text)


def _about(name: str, origin: HistoryEntry | str) -> dict[str, object]:
    if isinstance(origin, str):
        unreviewed = {"revision": None, "digest": "unreviewed", "approved_by": (), "edited_by": ()}
        return {"name": name, "folder": origin, **unreviewed}
    return {
        **origin.key._asdict(),
        "proposed_by": origin.actor,
        **{it: getattr(origin, it) for it in _FIELDS},
    }


def _as_json(content: bytes) -> dict[str, str]:
    try:
        return {"content": content.decode()}
    except UnicodeDecodeError:
        return {"base64": b64encode(content).decode()}
