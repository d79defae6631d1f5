"""Folders that still hold a skill which was archived, deleted or moved. They must not take its place."""

import os
from collections.abc import Iterator
from contextlib import suppress

from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of_files
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.scan import scan_folder
from skilltrail.projections.views import Views
from skilltrail.service.ports import Layout


def retired_copies(views: Views, layout: Layout, parent: str) -> Iterator[tuple[SkillKey, str]]:
    """Each such skill that has a copy in `parent`, and what became of it."""
    query = "SELECT scope, name, status FROM skills WHERE status IN ('archived', 'deleted', 'moved')"
    for scope, name, status in views.database.rows(query):
        key, folder = SkillKey(scope, name), os.path.join(parent, name)
        if scope in layout.libraries and os.path.isdir(folder) and is_copy_of(views, layout, key, folder):
            yield key, status


def is_copy_of(views: Views, layout: Layout, key: SkillKey, folder: str) -> bool:
    """Whether a skill was imported from this folder, or it holds a revision, as an old commit does."""
    # An address inside a project is recorded relative to it.
    project = os.path.dirname(os.path.dirname(layout.libraries.get(key.scope, "")))
    for entry in views.audit.stream(Selection(key.name, key.scope, event="imported")):
        source = entry.detail("source")
        if source and is_or_holds(os.path.realpath(os.path.join(project, source)), os.path.realpath(folder)):
            return True
    with suppress(SkillError, OSError):
        tree = skill.tree if (skill := views.skills.get(key)) else None
        last = views.contents().tree(tree) if tree and views.has_blob(tree) else {}
        return views.audit.was_revision(key, digest_of_files(scan_folder(folder).with_modes_of(last).read()))
    return False
