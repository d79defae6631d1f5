"""SkillsManager: puts the skills that fit a task, whole, into a prompt."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Self

from skilltrail.adapters.agents.arguments import count_or, texts_in
from skilltrail.adapters.agents.holding import Folders
from skilltrail.adapters.settings import MEMORY
from skilltrail.domain.errors import SkillError, StoreError
from skilltrail.logs import log
from skilltrail.projections.search.index import DEFAULT_THRESHOLD
from skilltrail.repository import SkillRepository
from skilltrail.service.bus import Bus
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.reporting import Warner
from skilltrail.service.serving.searching import Searcher
from skilltrail.service.serving.sections import DEFAULT_SECTION_BUDGET, Entry, render_section


class SkillsManager:
    """Reads the given folders only, and of two skills with one name takes the later folder's.

    `similarity_threshold` runs from 0, any skill that shares a word with the task, to 1, none.
    `prompt_budget` is in characters, or None for no limit.
    """

    def __init__(
        self,
        skills_dir: Folders = None,
        similarity_threshold: float = DEFAULT_THRESHOLD,
        *,
        max_skills: int = 3,
        prompt_budget: int | None = DEFAULT_SECTION_BUDGET,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
    ) -> None:
        self.similarity_threshold = similarity_threshold
        self.max_skills = max_skills
        self.prompt_budget = prompt_budget
        self._actor, self._home, self._store = actor, home, store
        self.set_skills_dir(skills_dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "repository" in vars(self):
            self.repository.close()

    @cached_property
    def repository(self) -> SkillRepository:
        """Holds the caches and the usage log. Reading folders must work without them."""
        try:
            return SkillRepository(actor=self._actor, home=self._home, store=self._store)
        except StoreError as error:
            log.warning("Uses of skills will not be kept. %s", error)
            return SkillRepository(actor=self._actor, store=MEMORY)

    @property
    def bus(self) -> Bus:
        return self.repository.bus

    @property
    def skills_dir(self) -> Folders:
        return self._skills_dir

    @skills_dir.setter
    def skills_dir(self, skills_dir: Folders) -> None:
        self.set_skills_dir(skills_dir)

    @property
    def enabled(self) -> bool:
        return any(map(os.path.isdir, self._folders))

    def set_skills_dir(self, skills_dir: Folders) -> None:
        """The folders are read again on the next call, also if they are the same."""
        self._skills_dir = skills_dir
        self._folders = list(map(absolute, texts_in(skills_dir)))
        self._read: _FolderSkills | None = None
        # The skills in the last prompt.
        self.metadata: list[dict[str, str]] = []

    def reload(self) -> dict[str, list[str]]:
        """Takes in what changed in the folders, and says what."""
        return self._skills.reload()

    def prompt_for_task(self, task: str | None = None) -> str:
        """The skills that fit the task, each recorded as used, or with no task all that fit the budget."""
        if not self._folders:
            self.metadata = []
            return ""
        skills = self._skills
        if task is None:
            wanted = skills.in_order()
        else:
            matches = skills.searcher.select(str(task), count_or(3, self.max_skills), self._threshold)
            wanted = [match.listing for match in matches]
        section = render_section(filter(None, map(skills.entry, wanted)), len(wanted), self._budget)
        self.metadata = [entry._asdict() for entry in section.included]
        for entry in section.included if task is not None else ():
            skills.catalog.record_use(next(skill for skill in wanted if skill.name == entry.name))
        return section.text

    def load_metadata(self, skills_dir: Folders = None) -> list[dict[str, str]]:
        """Read afresh: the `name`, `description`, `path` (of SKILL.md) and `content` of each skill."""
        folders = self._folders if skills_dir is None else texts_in(skills_dir)
        if not folders:
            return []
        skills = _FolderSkills(self.repository, folders)
        return [entry._asdict() for entry in map(skills.entry, skills.in_order()) if entry]

    def build_prompt(self, skills: Iterable[Mapping[str, str]]) -> str:
        entries = [
            Entry(*(str(skill.get(field) or "") for field in Entry._fields))
            for skill in (skills if isinstance(skills, Iterable) else ())
            if isinstance(skill, Mapping)
        ]
        return render_section(entries, len(entries), self._budget).text

    def load_full_skill(self, skill_name: str) -> str | None:
        """The body as it is now, recorded as used. None if the skill is unknown or cannot be read."""
        if not self._folders or not isinstance(skill_name, str):
            return None
        skills = self._skills
        if skills.catalog.get(skill_name) is None:
            skills.reload()  # It may have come since the folders were read.
        with suppress(SkillError):
            if listing := skills.catalog.get(skill_name):
                body = skills.catalog.body(listing)
                skills.catalog.record_use(listing)
                return body
        return None

    @property
    def _skills(self) -> _FolderSkills:
        if self._read is None:
            self._read = _FolderSkills(self.repository, self._folders)
        return self._read

    @property
    def _threshold(self) -> float:
        try:
            return float(self.similarity_threshold)
        except (TypeError, ValueError):
            return DEFAULT_THRESHOLD

    @property
    def _budget(self) -> int | None:
        return None if self.prompt_budget is None else count_or(DEFAULT_SECTION_BUDGET, self.prompt_budget)


class _FolderSkills:
    """One reading of some folders."""

    def __init__(self, repository: SkillRepository, folders: list[str]) -> None:
        library = repository.acting_as(repository.actor)
        library.discovery = library.discovery.another(enabled=True)
        library.discovery.use_defaults = False
        library.discovery.include(reversed(folders))
        self.catalog = Catalog(library, approved=False)
        self.searcher = Searcher(self.catalog, library)
        self._warner = Warner(self.catalog, clashes=True)
        self.reload()

    def reload(self) -> dict[str, list[str]]:
        changes = self.catalog.reload()
        self._warner.warn()
        self.entry = lru_cache(maxsize=256)(self._entry)
        return changes._asdict()

    def in_order(self) -> list[Listing]:
        """Folder by folder, each in sorted order. A skill that replaces another takes its place."""
        offer = self.catalog.offer.skills
        layers = (
            sorted(layer.values(), key=lambda it: it.folder) for layer in reversed(self.catalog.layers())
        )
        names = dict.fromkeys(skill.name for layer in layers for skill in layer)
        return [offer[name] for name in names if name in offer]

    def _entry(self, skill: Listing) -> Entry | None:
        try:
            return Entry(
                skill.name, skill.description, self.catalog.location(skill), self.catalog.body(skill)
            )
        except SkillError as error:
            log.warning("Skipped %r. %s", skill.folder, error)
            return None
