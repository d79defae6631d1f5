"""Making the working folder a project, with skills of its own."""

from pathlib import Path

from skilltrail.adapters.storage.workspace import LOCAL_FILES, PROJECT_FOLDER, PROJECT_ID_FILE, SKILLS
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.projections.folders.markers import IGNORE_FILE, has_ignore_file, keep_out_of_git
from skilltrail.service.delivery.syncing import sync_skills
from skilltrail.service.library import Library

_IGNORED = [f"/{entry}" for entry in (f"{SKILLS}/", f"{SKILLS}-*/", *LOCAL_FILES)]


def init_project(library: Library) -> tuple[str, str]:
    """Writes the project's folder, and returns its scope and its write path."""
    base = Path(PROJECT_FOLDER)
    (base / SKILLS).mkdir(parents=True, exist_ok=True)
    layout = library.layout()
    if layout.write_scope == USER:
        raise ConflictError(
            "This folder cannot be a project, as it holds your own library; run init in a project."
        )
    if not (id_file := base / PROJECT_ID_FILE).exists():
        id_file.write_bytes(f"{layout.write_scope.removeprefix(PROJECT_PREFIX)}\n".encode())
    ignore = base / IGNORE_FILE
    lines = ignore.read_bytes().splitlines() if ignore.exists() and not has_ignore_file(str(base)) else []
    ignore.write_bytes(b"".join(line + b"\n" for line in dict.fromkeys((*lines, *map(str.encode, _IGNORED)))))
    # Until that file is committed, a stash can take it away.
    keep_out_of_git(str(base.resolve()), LOCAL_FILES, library.workspace.cache_folder)
    sync_skills(library)  # Folders that are synced here already get the project's skills from now on.
    return layout.write_scope, layout.libraries[layout.write_scope]
