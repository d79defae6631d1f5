"""Skills as objects, shaped like PraisonAI's `LoadedSkill`. Nothing is read until it is asked for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from skilltrail import adapters
from skilltrail.adapters.agents.skill_names import SkillNames
from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import body_of, decode
from skilltrail.domain.text.prompts import SkillMetadata

if TYPE_CHECKING:
    # An agent's start does not need this, so it is imported on first use: see `lazy.py`.
    import skilltrail.adapters.agents.properties  # noqa: F401
    from skilltrail.adapters.agents.properties import SkillProperties
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Catalog, Listing


class LoadedSkill:
    """One state of a skill. When the skill changes or goes, this object is deactivated for good."""

    def __init__(self, listing: Listing, catalog: Catalog, repository: SkillRepository) -> None:
        self.listing = listing
        # The body, once the skill is activated.
        self.instructions: str | None = None
        self.resources_loaded = False
        self._catalog = catalog
        self._repository = repository

    def __repr__(self) -> str:
        return f"LoadedSkill(name={self.name!r}, revision={self.revision})"

    @property
    def name(self) -> str:
        return self.listing.name

    @property
    def description(self) -> str:
        return self.listing.description

    @property
    def revision(self) -> int | None:
        """None for a source skill."""
        return self.listing.revision

    @cached_property
    def properties(self) -> SkillProperties:
        return adapters.agents.properties.SkillProperties(self.listing, self._catalog, self._repository)

    @property
    def metadata(self) -> SkillMetadata:
        return self._catalog.metadata(self.listing)

    @property
    def is_activated(self) -> bool:
        return self.instructions is not None

    @property
    def is_current(self) -> bool:
        now = self._catalog.get(self.name)
        return now is not None and now.has_content_of(self.listing)

    def activate(self) -> bool:
        """Loads `instructions`, and says whether they are there."""
        self._catalog.follow_suspensions()
        if self.instructions is None and self.is_current:
            with suppress(SkillError):
                self.instructions = body_of(self._catalog.hand_out(self.listing))
        return self.is_activated

    def get_scripts(self) -> dict[str, str]:
        """The text of each script, by name."""
        return self._texts_in("scripts/")

    def get_references(self) -> dict[str, str]:
        """The text of each reference, by name."""
        return self._texts_in("references/")

    def get_assets(self) -> dict[str, str]:
        """The path of each asset, by name."""
        folder = self._catalog.folder_of(self.listing)
        return {name: os.path.join(folder, "assets", name) for name in self._names_in("assets/")}

    def _names_in(self, folder: str) -> list[str]:
        self._catalog.follow_suspensions()
        with suppress(SkillError, OSError):
            paths = self._catalog.paths(self.listing) if self.is_current else []
            return [path.removeprefix(folder) for path in paths if path.startswith(folder)]
        return []

    def _texts_in(self, folder: str) -> dict[str, str]:
        texts = {}
        for name in self._names_in(folder):
            with suppress(SkillError):
                texts[name] = decode(self._catalog.hand_out(self.listing, folder + name))
        return texts


class LoadedSkills:
    """Gives the same object for a skill for as long as its content stays the same."""

    def __init__(self, catalog: Catalog, repository: SkillRepository) -> None:
        self._catalog = catalog
        self._repository = repository
        self.names = SkillNames(catalog)
        self._skills: dict[str, LoadedSkill] = {}
        catalog.on_change = self._review

    def get(self, name: str) -> LoadedSkill | None:
        """The object for a name, if the catalog has it."""
        self._catalog.follow_suspensions(pull=False)
        if not (listing := self.names.find(name)):
            self._catalog.follow_suspensions()  # It may have been resumed on another machine.
            listing = self.names.find(name)
        return self._loaded(listing) if listing else None

    def all(self) -> list[LoadedSkill]:
        """The object of each skill, by name."""
        self._catalog.follow_suspensions(pull=False)
        return [*map(self._loaded, self._catalog.listings())]

    def _loaded(self, listing: Listing) -> LoadedSkill:
        skill = self._skills.get(listing.name)
        if skill is None or not (skill.listing is listing or listing.has_content_of(skill.listing)):
            skill = self._skills[listing.name] = LoadedSkill(listing, self._catalog, self._repository)
        return skill

    def _review(self, names: Iterable[str]) -> None:
        for name in names:
            skill, now = self._skills.get(name), self._catalog.get(name)
            if skill and now and now.has_content_of(skill.listing):
                skill.listing = now  # A rollback gives the same content a new revision.
            elif skill:
                skill.instructions = None
                del self._skills[name]
