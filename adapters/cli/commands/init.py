from __future__ import annotations

from pathlib import Path

import click

from skilltrail.adapters.cli.context import App, json_option, pass_app
from skilltrail.adapters.cli.output import say, say_json
from skilltrail.adapters.storage.workspace import LOCAL_FILES, PROJECT_FOLDER, PROJECT_ID_FILE, SKILLS
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.projections.folders.markers import has_ignore_file, keep_out_of_git
from skilltrail.projections.folders.private_files import IGNORE_FILE
from skilltrail.service.delivery.syncing import sync_skills

_IGNORED = [f"/{entry}" for entry in (f"{SKILLS}/", f"{SKILLS}-*/", *LOCAL_FILES)]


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
    if not (id_file := base / PROJECT_ID_FILE).exists():
        id_file.write_text(f"{layout.write_scope.removeprefix(PROJECT_PREFIX)}\n")
    ignore = base / IGNORE_FILE
    lines = ignore.read_bytes().splitlines() if ignore.exists() and not has_ignore_file(str(base)) else []
    ignore.write_bytes(b"".join(line + b"\n" for line in dict.fromkeys((*lines, *map(str.encode, _IGNORED)))))
    # Until that file is committed, a stash can take it away.
    keep_out_of_git(str(base.resolve()), LOCAL_FILES, repository.workspace.cache_folder)
    sync_skills(repository)  # Folders that are synced here already get the project's skills from now on.
    folder = layout.libraries[layout.write_scope]
    if as_json:
        say_json({"success": True, "scope": layout.write_scope, "path": folder})
    else:
        say(f"New skills from here go to {folder}, which git ignores.")
        say(f"Commit {base}, so that every clone is the same project.")
