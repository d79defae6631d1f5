"""Reading a folder of skills for import."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress

from skilltrail.domain.errors import SkillError
from skilltrail.domain.names import MAX_NAME_LENGTH, is_name
from skilltrail.domain.paths import is_ignored
from skilltrail.projections.folders.sources import SourceFolder, SourceSkill
from skilltrail.projections.folders.survey import survey
from skilltrail.projections.folders.walking import MAX_DEPTH, NEVER_LIVE, Skipped
from skilltrail.service.delivery.importing import Incoming

# Hidden folders are passed over, as most hold backups. These are where repositories publish skills.
_HARNESS_FOLDER = re.compile(r"\.(agents?|claude|codex|copilot|cursor|gemini|github|kiro|opencode|windsurf)")
_HIDDEN_CATEGORIES = frozenset({".curated", ".experimental", ".system"})


class FolderOfSkills:
    """One skill, or a tree of them. `leave_out` names files that another tool keeps in its skills."""

    def __init__(self, path: str, leave_out: Container[str] = ()) -> None:
        self._leave_out = leave_out
        # By the name that each gets here.
        self.skills: dict[str, SourceSkill] = {}
        self._failures: list[Incoming] = []
        # Clashes, links that are not followed, and folders that are not live.
        self.remarks: list[Skipped] = []
        roots = [path]
        for root in roots:
            source = SourceFolder(root, cache=None)
            source.scan()
            self._add(source)
            found = (*source.skills.values(), *source.unreadable(), *source.outranked())
            roots += _hidden_roots(root, {skill.folder for skill in found})

    def __len__(self) -> int:
        return len(self.skills) + len(self._failures)

    def __iter__(self) -> Iterator[Incoming]:
        """Files are read one skill at a time."""
        yield from self._failures
        for skill in self.skills.values():
            yield read_skill(skill, self._leave_out)

    def names(self) -> set[str]:
        return {*self.skills, *(failure.name for failure in self._failures)}

    def keep_only(self, names: Container[str]) -> None:
        self.skills = {name: skill for name, skill in self.skills.items() if name in names}
        self._failures = [failure for failure in self._failures if failure.name in names]
        kept = {skill.folder for skill in self.skills.values()}
        self.remarks = [it for it in self.remarks if it.path in kept or os.path.basename(it.path) in names]

    def _add(self, source: SourceFolder) -> None:
        unreadable = {skill.folder: read_skill(skill) for skill in source.unreadable()}
        self._failures += unreadable.values()
        self.remarks += [skipped for skipped in source.skipped() if skipped.path not in unreadable]
        # A skill whose name is right as it stands has the first claim to it.
        for skill in sorted(source.skills.values(), key=lambda skill: not is_name(skill.name)):
            name = _as_name(skill.name)
            first = self.skills.setdefault(name, skill)
            if first.name != skill.name:
                self._failures.append(
                    Incoming(name, skill.folder, {}, f"another folder is also '{name}'; rename one.")
                )
            elif first.digest != skill.digest:
                self.remarks.append(Skipped(skill.folder, f"'{name}' is also the name of {first.folder}"))


def read_skill(skill: SourceSkill, leave_out: Container[str] = ()) -> Incoming:
    """Never raises: what cannot be read has a `problem`."""
    name = _as_name(skill.name or os.path.basename(skill.folder))
    if not skill.name:
        return Incoming(name, skill.folder, {}, skill.problems[0])
    try:
        files = survey(skill.folder).read()
    except (SkillError, OSError) as error:
        return Incoming(name, skill.folder, {}, str(error))
    return Incoming(name, skill.folder, {path: file for path, file in files.items() if path not in leave_out})


def _hidden_roots(folder: str, skills: Container[str], depth: int = 0) -> list[str]:
    """Links are not followed here: they mostly lead to skills that are found anyway."""
    if folder in skills or depth > MAX_DEPTH:
        return []
    roots = []
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in sorted(listing, key=lambda entry: entry.name):
            if not entry.is_dir(follow_symlinks=False) or is_ignored(entry.name) or entry.name in NEVER_LIVE:
                continue
            if entry.name in _HIDDEN_CATEGORIES:
                roots.append(entry.path)
            elif _HARNESS_FOLDER.fullmatch(entry.name):
                inner = os.path.join(entry.path, "skills")
                roots += [inner] if os.path.isdir(inner) and not os.path.islink(inner) else []
            elif not entry.name.startswith("."):
                roots += _hidden_roots(entry.path, skills, depth + 1)
    return roots


def _as_name(folder_name: str) -> str:
    """`My Résumé` becomes `my-resume`. What has no such spelling is left to be refused."""
    if is_name(folder_name):
        return folder_name
    letters = unicodedata.normalize("NFKD", folder_name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_NAME_LENGTH] or folder_name
