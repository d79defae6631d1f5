"""Skill folders that are on no record: new ones in a write path, and old copies anywhere."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import suppress

from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import digest_of_files
from skilltrail.projections.audit import AuditTrail, Selection
from skilltrail.projections.database import Database
from skilltrail.projections.folders.inspection import DiskEdit
from skilltrail.projections.folders.sources import read_source
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.folders.walking import skill_folders
from skilltrail.projections.views import Views


def unknown_skills(
    views: Views, trail: AuditTrail, scope: str, write_path: str, names: set[str]
) -> Iterator[DiskEdit]:
    """The skills under these entries of a write path, but for those whose files were proposed before."""
    for name in sorted(name for name in names if not name.startswith(".")):
        for folder in skill_folders(os.path.join(write_path, name), []):
            key = SkillKey(scope, read_source(folder).name)
            if not key.name or ((skill := views.skills.get(key)) and skill.status == "active"):
                continue
            with suppress(SkillError, OSError):
                files = survey(folder).read()
                history = trail.stream(Selection(name=key.name, scope=scope))
                if digest_of_files(files) not in {entry.digest for entry in history}:
                    yield DiskEdit(key, files, None, found_at=folder)


def withdrawn_copies(database: Database, folder: str, scopes: Container[str]) -> Iterator[str]:
    """The skills in a folder that are a revision of an archived or deleted skill, as in an old commit."""
    trail = AuditTrail(database, Views(database).blob)
    query = "SELECT scope, name FROM skills WHERE status IN ('archived', 'deleted')"
    for key in map(SkillKey._make, database.rows(query)):
        if key.scope in scopes and os.path.isdir(copy := os.path.join(folder, key.name)):
            with suppress(SkillError, OSError):
                if trail.was_revision(key, digest_of_files(survey(copy).read())):
                    yield key.name
