"""Source skills: people's own folders, read once and remembered until they change."""

from __future__ import annotations

import marshal
import os
import re
from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.errors import SkillError
from skilltrail.domain.scopes import SOURCE_PREFIX, SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.domain.traits import CODEX_SETTINGS, encode_traits
from skilltrail.domain.tree import DOCUMENT, digest_of
from skilltrail.projections.folders.survey import NO_FINGERPRINT, is_unchanged, survey
from skilltrail.projections.folders.walking import Skipped, skill_folders

# Raise this when the reader changes what it makes of a file.
_CACHE_VERSION = 4


class SourceSkill(NamedTuple):
    """What was read from one skill's folder, with that folder's fingerprint."""

    folder: str
    name: str
    description: str
    traits: str
    # The name of SKILL.md as it was saved.
    document: str
    # See `document_digest`.
    digest: str
    # Changes when any of its other files does.
    others: str
    # With a name, these are remarks; with none, why the skill cannot be loaded.
    problems: list[str]
    paths: str
    stamp: int | None


def source_key(folder: str, name: str) -> SkillKey:
    """The key of a source skill, whose scope is made from its folder's real path."""
    return SkillKey(SOURCE_PREFIX + digest_of(os.fsencode(os.path.realpath(folder)))[:16], name)


def document_digest(content: bytes) -> str:
    """Leaves out the counters that PraisonAI writes into a frontmatter, since a use is no change."""
    head, closing, body = content.partition(b"\n---")
    return digest_of(re.sub(rb"\n(?:use-count|last-used|patch-count):.*", b"", head) + closing + body)


def read_source(folder: str) -> SourceSkill:
    """Never raises: a skill that cannot be loaded has no name, and says why."""
    fingerprint, path = NO_FINGERPRINT, DOCUMENT
    try:
        found = survey(folder)
        fingerprint = found.fingerprint
        content = found.read_file(path := found.document()).content
        document = read_document(content, os.path.basename(folder))
        settings = found.read_file(CODEX_SETTINGS).content if CODEX_SETTINGS in found.files else None
    except (SkillError, OSError) as error:
        why = str(error.strerror if isinstance(error, OSError) else error)
        why = why if why.startswith(path) else f"{path}: {why}"
        return SourceSkill(folder, "", "", "", path, "", "", [why], *fingerprint)
    others = sorted((p, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for p, s in found.files.items() if p != path)
    digest = document_digest(content)
    version = digest_of(ascii(others).encode())[:16] if others else ""
    remarks = [f"{link} links outside the skill, and is not followed" for link in found.unfollowed]
    traits = encode_traits(document.fields, settings)
    name, description = document.name, document.description
    return SourceSkill(folder, name, description, traits, path, digest, version, remarks, *fingerprint)


class SourceFolder:
    """A folder of skills. `cache` is a folder where what was read is kept between processes."""

    def __init__(self, path: str, cache: str | None) -> None:
        self.path = path
        self._cache = cache and os.path.join(cache, f"{digest_of(os.fsencode(path))[:32]}.{_CACHE_VERSION}")
        self._read = self._load_cache()
        self._scanned = False
        self._passed_over: list[Skipped] = []
        self.skills: dict[str, SourceSkill] = {}

    def scan(self, exclude: Container[str] = ()) -> bool:
        """Looks at the disk again, and says whether anything differs."""
        before, unchanged = self._read, {}

        def is_known(folder: str) -> bool:
            skill = before.get(folder)
            if not (skill and is_unchanged(folder, skill.paths, skill.stamp)):
                return False
            unchanged[folder] = skill
            return True

        self._passed_over = []
        folders = skill_folders(self.path, self._passed_over, exclude=exclude, is_known=is_known)
        self._read = {folder: unchanged.get(folder) or read_source(folder) for folder in folders}
        differs = len(unchanged) != len(before) or len(unchanged) != len(self._read)
        if differs and self._read != before:
            self._save_cache()
        elif self._scanned:
            return False
        self._scanned = True
        self._choose()
        return True

    def read_again(self, folder: str) -> None:
        """One skill's folder, leaving what is known of the others as it is."""
        skill = self._read[folder] = read_source(folder)
        if not os.path.lexists(folder):
            del self._read[folder]
        if (chosen := self.skills.get(skill.name)) and chosen.folder == folder:
            self.skills[skill.name] = skill
        else:
            self._choose()

    def unreadable(self) -> list[SourceSkill]:
        return [skill for skill in self._read.values() if not skill.name]

    def skipped(self) -> list[Skipped]:
        """What was left out, and why."""
        clashes = (
            Skipped(skill.folder, f"'{skill.name}' is also the name of {self.skills[skill.name].folder}")
            for skill in self.outranked()
        )
        return [*self.problems(), *clashes]

    def problems(self) -> list[Skipped]:
        found = (Skipped(skill.folder, why) for skill in self._read.values() for why in skill.problems)
        return [*self._passed_over, *found]

    def outranked(self) -> list[SourceSkill]:
        """The skills that lost their name to another in this folder."""
        return [skill for skill in self._read.values() if skill.name and self.skills.get(skill.name) != skill]

    def _choose(self) -> None:
        skills: dict[str, SourceSkill] = {}
        for skill in self._read.values():
            rival = skills.get(skill.name)
            if skill.name and (rival is None or _rank(skill) < _rank(rival)):
                skills[skill.name] = skill
        self.skills = skills

    def _load_cache(self) -> dict[str, SourceSkill]:
        with suppress(OSError, EOFError, ValueError, TypeError, LookupError):
            with open(self._cache or "", "rb") as file:
                check, _, body = file.read().partition(b"\n")
            if check.decode() == digest_of(body):
                return {row[0]: SourceSkill._make(row) for row in marshal.loads(body)}
        return {}

    def _save_cache(self) -> None:
        if not self._cache:
            return
        # The cache only saves time: a torn or missing one is noticed by its digest, and made again.
        with suppress(OSError):
            body = marshal.dumps([tuple(skill) for skill in self._read.values()])
            os.makedirs(os.path.dirname(self._cache), mode=0o700, exist_ok=True)
            with open(self._cache, "wb") as file:
                file.write(digest_of(body).encode() + b"\n" + body)


def _rank(skill: SourceSkill) -> tuple[bool, int, int]:
    """Of two folders that claim one name, the live one is named after it; a copy's name is longer."""
    return os.path.basename(skill.folder) != skill.name, skill.folder.count(os.sep), len(skill.folder)
