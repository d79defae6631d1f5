"""Writing the skills of some moment into a folder of the user's choosing."""

import os
from typing import NamedTuple

from skilltrail.domain.errors import ConflictError, ErasedError, NotFoundError
from skilltrail.domain.names import check_name
from skilltrail.domain.paths import check_path
from skilltrail.projections.folders.atomic import WORK_FOLDER, create_folder, remove_tree
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library, takes_repository


class Checkout(NamedTuple):
    """What a checkout wrote, and as of which position."""

    folder: str
    position: int
    # Each skill's revision, by name.
    written: dict[str, int]
    # Left out whole, as some of their content is gone.
    erased: list[str]


@takes_repository
def checkout(library: Library, folder: PathLike, scope: str | None = None) -> Checkout:
    """A plain copy of the served skills, or of one scope's. Pass `library_at(...)` for the past."""
    folder, views = absolute(folder), library.views
    if os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise ConflictError(f"{folder} is not an empty folder, and nothing is overwritten; name a new one.")
    if scope is not None and scope not in (known := sorted({*library.scopes(), *views.skills.scopes()})):
        raise NotFoundError(f"There is no scope '{scope}'; name one of {', '.join(known)}.")
    os.makedirs(folder, exist_ok=True)
    work = os.path.join(folder, WORK_FOLDER)
    result = Checkout(folder, views.position(), {}, [])
    skills = library.active(scope)
    try:
        for skill in skills:
            try:
                files = library.contents().files(skill.tree)
            except ErasedError:
                result.erased.append(skill.name)
                continue
            check_name(skill.name)
            for path in files:
                check_path(path)
            create_folder(os.path.join(folder, skill.name), files, work)
            result.written[skill.name] = skill.revision
    finally:
        remove_tree(work)
    return result
