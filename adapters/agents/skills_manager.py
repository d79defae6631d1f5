"""SkillsManager: puts the skills that fit a task, whole, into a prompt."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

from skilltrail.adapters.agents.arguments import budget_in, count_or, texts_in
from skilltrail.adapters.agents.skill_names import SkillNames
from skilltrail.adapters.settings import MEMORY
from skilltrail.domain.defaults import SECTION_BUDGET, SIMILARITY_THRESHOLD
from skilltrail.domain.errors import SkillError, StoreError
from skilltrail.domain.text.document import body_of
from skilltrail.domain.text.prompts import WholeSkill, render_section
from skilltrail.logs import log
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    from skilltrail.adapters.agents.manager import Folders
    from skilltrail.types import Bus, Catalog, Listing, PathLike

# A section is appended to a prompt, and must not run into its last line.
_GAP = "\n\n"


class SkillsManager:
    """Whole skills for a prompt, from the given folders only. Of two with one name the later folder's wins.

    `similarity_threshold` runs from 0, any skill that shares a word with the task, to 1, none.
    `prompt_budget` is in characters, or None for no limit.
    """

    def __init__(
        self,
        skills_dir: Folders = None,
        similarity_threshold: float = SIMILARITY_THRESHOLD,
        *,
        max_skills: int = 3,
        prompt_budget: int | None = SECTION_BUDGET,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
        channel: str | None = None,
    ) -> None:
        self.similarity_threshold = similarity_threshold
        self.max_skills = max_skills
        self.prompt_budget = prompt_budget
        self._actor, self._home, self._store, self._channel = actor, home, store, channel
        self.set_skills_dir(skills_dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store."""
        if "repository" in vars(self):
            self.repository.close()

    @cached_property
    def repository(self) -> SkillRepository:
        """Holds the caches and the usage log. Reading folders must work without them."""
        try:
            return SkillRepository(
                actor=self._actor, home=self._home, store=self._store, channel=self._channel
            )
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
        self._folders = [os.path.abspath(os.path.expanduser(path)) for path in texts_in(skills_dir)]
        self._catalog: Catalog | None = None
        self._whole = lru_cache(maxsize=256)(_whole)
        # The skills in the last prompt.
        self.metadata: list[dict[str, str]] = []

    def reload(self) -> dict[str, list[str]]:
        """Takes in what changed in the folders, and says what."""
        self._whole.cache_clear()
        return _reload(self._skills)

    def prompt_for_task(self, task: str | None = None) -> str:
        """The skills that fit the task, each recorded as used, or with no task all that are on disk now."""
        if not self._folders:
            self.metadata = []
            return ""
        if task is None and self._catalog is not None:
            self.reload()
        catalog = self._skills
        if task is None:
            wanted = catalog.in_folder_order()
        else:
            matches = catalog.search(str(task), count_or(3, self.max_skills), self._threshold)
            wanted = [match.listing for match in matches]
        skills = filter(None, (self._whole(catalog, listing) for listing in wanted))
        text, included = self._section(skills, len(wanted))
        self.metadata = [skill._asdict() for skill in included]
        for skill in included if task is not None else ():
            catalog.record_use(next(listing for listing in wanted if listing.name == skill.name))
        return text

    def load_metadata(self, skills_dir: Folders = None) -> list[dict[str, str]]:
        """Read afresh: the `name`, `description`, `path` (of SKILL.md) and `content` of each skill."""
        if not (folders := self._folders if skills_dir is None else texts_in(skills_dir)):
            return []
        catalog = self._read(folders)
        return [skill._asdict() for it in catalog.in_folder_order() if (skill := _whole(catalog, it))]

    def build_prompt(self, skills: Iterable[Mapping[str, str]]) -> str:
        """A section of a prompt, from such dictionaries."""
        given = [
            WholeSkill(*(str(skill.get(field) or "") for field in WholeSkill._fields))
            for skill in (skills if isinstance(skills, Iterable) else ())
            if isinstance(skill, Mapping)
        ]
        return self._section(given, len(given))[0]

    def load_full_skill(self, skill_name: str) -> str | None:
        """The body as it is now, recorded as used. None if the skill is unknown or cannot be read."""
        if not self._folders or not isinstance(skill_name, str):
            return None
        (catalog := self._skills).follow_suspensions()
        if (names := SkillNames(catalog)).find(skill_name) is None:
            self.reload()  # It may have come since the folders were read.
        with suppress(SkillError):
            if listing := names.find(skill_name):
                body = body_of(catalog.read(listing).content)
                catalog.record_use(listing)
                return body
        return None

    def _section(self, skills: Iterable[WholeSkill], total: int) -> tuple[str, list[WholeSkill]]:
        budget = budget_in(self.prompt_budget, SECTION_BUDGET)
        text, included = render_section(skills, total, None if budget is None else budget - len(_GAP))
        return text and _GAP + text, included

    @property
    def _skills(self) -> Catalog:
        if self._catalog is None:
            self._catalog = self._read(self._folders)
        return self._catalog

    def _read(self, folders: list[str]) -> Catalog:
        catalog = self.repository.with_own_sources().catalog(approved=False)
        catalog.include(reversed(folders), defaults=False)
        if not any(os.path.isdir(os.path.expanduser(it)) for it in folders) and not len(catalog):
            approved = os.path.join(self.repository.home, "skills")
            log.warning(
                "There is no folder %s. The approved skills are in %s.", " or ".join(folders), approved
            )
        _reload(catalog)
        return catalog

    @property
    def _threshold(self) -> float:
        try:
            return float(self.similarity_threshold)
        except (TypeError, ValueError):
            return SIMILARITY_THRESHOLD


def _reload(catalog: Catalog) -> dict[str, list[str]]:
    changes = catalog.reload()
    catalog.log_problems(clashes=True)
    return changes._asdict()


def _whole(catalog: Catalog, skill: Listing) -> WholeSkill | None:
    try:
        return WholeSkill(*catalog.metadata(skill), body_of(catalog.read(skill).content))
    except SkillError as error:
        log.warning("Skipped %r. %s", skill.folder, error)
        return None
