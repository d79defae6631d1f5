from __future__ import annotations

from pathlib import Path

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.adapters.storage.workspace import OWNER_FILE, PROJECT_FOLDER, SKILLS
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.scopes import USER
from skilltrail.projections.folders.swap import WORK_FOLDER
from skilltrail.service.delivery.syncing import sync_skills

_IGNORED = (f"/{SKILLS}/", f"/{SKILLS}-*/", f"/{OWNER_FILE}", f"{WORK_FOLDER}*/")


@click.command("init")
@json_option
@pass_app
def command(app: App, as_json: bool) -> None:
    """Give the project in this folder skills of its own."""
    repository = app.repository
    base = Path(PROJECT_FOLDER)
    (base / SKILLS).mkdir(parents=True, exist_ok=True)
    layout = repository.layout()
    if layout.write_scope == USER:
        raise ConflictError(
            "This folder cannot be a project, as it holds your own library; run init in a project."
        )
    ignore = base / ".gitignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    ignore.write_bytes(b"".join(line + b"\n" for line in dict.fromkeys((*lines, *map(str.encode, _IGNORED)))))
    sync_skills(repository)  # Folders that are synced here already get the project's skills from now on.
    folder = layout.libraries[layout.write_scope]
    if as_json:
        say_json({"success": True, "scope": layout.write_scope, "path": folder})
    else:
        say(f"New skills from here go to {folder}, which git ignores.")
        say(f"Commit {base}, so that every clone is the same project.")
