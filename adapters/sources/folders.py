"""Reading a folder of skills for import."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator

from skilltrail.domain.errors import NotFoundError, SkillError
from skilltrail.domain.names import MAX_NAME_LENGTH, is_name
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill
from skilltrail.projections.folders.survey import survey
from skilltrail.service.importing import Incoming


class FolderOfSkills:
    """One skill, or a tree of them. Files are read one skill at a time."""

    def __init__(self, path: str) -> None:
        if not os.path.isdir(path):
            raise NotFoundError(f"{path} is not a folder; give a skill's folder, or one that holds several.")
        self._source = SourceFolder(path, cache=None)
        self._source.scan()
        # Clashes, links that are not followed, and folders that are not live.
        unreadable = {skill.folder for skill in self._source.unreadable()}
        self.remarks = [skipped for skipped in self._source.skipped() if skipped.path not in unreadable]

    def __len__(self) -> int:
        return len(self._source.skills) + len(self._source.unreadable())

    def __iter__(self) -> Iterator[Incoming]:
        for skill in self._source.unreadable():
            yield Incoming(_as_name(os.path.basename(skill.folder)), skill.folder, {}, skill.problems[0])
        taken = {name for name in self._source.skills if is_name(name)}
        for skill in self._source.skills.values():
            name = _as_name(skill.name)
            if name != skill.name and name in taken:
                yield Incoming(name, skill.folder, {}, f"another folder is also '{name}'; rename one.")
            else:
                taken.add(name)
                yield _read(skill, name)


def _read(skill: SourceSkill, name: str) -> Incoming:
    try:
        return Incoming(name, skill.folder, survey(skill.folder).read())
    except (SkillError, OSError) as error:
        return Incoming(name, skill.folder, {}, str(error))


def _as_name(folder_name: str) -> str:
    """`My Résumé` becomes `my-resume`. What has no such spelling is left to be refused."""
    if is_name(folder_name):
        return folder_name
    letters = unicodedata.normalize("NFKD", folder_name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_NAME_LENGTH] or folder_name
