"""The skills that a manager holds: finding them, reloading them, and handing them out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from skilltrail.adapters.agents.arguments import texts_in
from skilltrail.adapters.agents.loaded import LoadedSkill, LoadedSkills
from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.traits import tools_in
from skilltrail.domain.tree import is_document
from skilltrail.logs import log
from skilltrail.repository import SkillRepository
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.serving.catalog import Catalog, Changes
from skilltrail.service.serving.reporting import Warner, report

Folders = PathLike | Iterable[PathLike] | None


class HoldingManager:
    def __init__(self, repository: SkillRepository, beside: Catalog | None = None) -> None:
        self.repository = repository
        self.bus = repository.bus
        repository.discovery.is_asked = not repository.actor.is_agent
        self.catalog = Catalog(repository, beside=beside)
        self._loaded = LoadedSkills(self.catalog)
        self._warner = Warner(self.catalog)

    @property
    def skills(self) -> list[LoadedSkill]:
        """By name, with those that no model is offered."""
        return [skill for name in self.skill_names if (skill := self._loaded.get(name))]

    @property
    def skill_names(self) -> list[str]:
        return [listing.name for listing in self.catalog.listings()]

    def get_skill(self, name: str) -> LoadedSkill | None:
        return self._loaded.get(name) if isinstance(name, str) else None

    def __len__(self) -> int:
        return len(self.catalog)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.catalog.get(name) is not None

    def __iter__(self) -> Iterator[LoadedSkill]:
        return iter(self.skills)

    def discover(self, skill_dirs: Folders = None, include_defaults: bool = True) -> int:
        """Adds folders to those searched, and reloads.

        Returns the number of skills, or without the defaults the number in the given folders.
        """
        discovery, folders = self.repository.discovery, set(map(absolute, given := texts_in(skill_dirs)))
        discovery.include(given)
        discovery.is_asked, discovery.use_defaults = True, bool(include_defaults)
        self.reload()
        if include_defaults:
            return len(self)
        found = (self.catalog.layers_in(folder) for folder in discovery.named() if folder.path in folders)
        return len(set[str]().union(*(layer for layers in found for layer in layers)))

    def reload(self) -> dict[str, list[str]]:
        """Takes in what changed on disk and in the history. If the store fails or refuses, nothing moves."""
        try:
            changes = self.catalog.reload()
        except NO_ACCESS as error:
            log.warning("The skills were not reloaded. %s", error)
            changes = Changes([], [], [])
        self._warner.warn()
        return changes._asdict()

    def discovery_report(self) -> dict[str, list[dict[str, str]]]:
        """What was `shadowed` by another skill, `skipped` on disk, or is `withheld` from models, and why."""
        return report(self.catalog)

    def add_skill(self, skill_path: PathLike) -> LoadedSkill | None:
        """One skill's folder, ahead of all others. A reload leaves it as it is."""
        match texts_in(skill_path):
            case [path]:
                folder = os.path.dirname(absolute(path)) if is_document(os.path.basename(path)) else path
            case _:
                return None
        if (name := self.repository.discovery.add(folder)) is None:
            return None
        self.catalog.take_in_sources()
        return self.get_skill(name)

    def add_skill_by_name(
        self, name: str, skill_dirs: Folders = None, include_defaults: bool = True
    ) -> LoadedSkill | None:
        if name in self or not isinstance(name, str):
            return self.get_skill(name)
        discovery = self.repository.discovery
        for path in [*texts_in(skill_dirs), *(discovery.default_paths() if include_defaults else ())]:
            if skill := discovery.look_in(absolute(path)).get(name):
                return self.add_skill(skill.folder)
        return None

    def clear(self) -> None:
        """Forgets every folder and skill. The approved skills come back with the next reload."""
        self.catalog.clear()

    def activate(self, skill: LoadedSkill) -> bool:
        """Loads a skill's `instructions`. That alone is not a use."""
        return isinstance(skill, LoadedSkill) and skill.activate()

    def activate_by_name(self, name: str) -> bool:
        skill = self.get_skill(name)
        return skill is not None and skill.activate()

    def load_resources(self, name: str) -> bool:
        """Support files are read when asked for, so this only says whether the skill is there."""
        if skill := self.get_skill(name):
            skill.resources_loaded = True
        return skill is not None

    def get_instructions(self, name: str, *, run_id: str | None = None) -> str | None:
        """A skill's body. Handing it out is recorded and published as `skill:invoked`."""
        skill = self.get_skill(name)
        if skill is None or not skill.activate():
            return None
        body = skill.instructions
        self.catalog.record_use(skill.listing, None if run_id is None else str(run_id))
        return body

    def invoke(self, name: str, raw_args: str = "", session_id: str | None = None) -> str | None:
        """The body for a user's `/name arguments`, with its placeholders filled in. No command is run."""
        from skilltrail.domain.text.placeholders import filled_in

        skill = self.get_skill(name)
        if skill is None or not skill.properties.user_invocable:
            return None
        body = self.get_instructions(name, run_id=session_id)
        return body and filled_in(body, str(raw_args or ""), skill.listing.folder, str(session_id or ""))

    def get_user_invocable_skills(self) -> list[LoadedSkill]:
        return [skill for skill in self.skills if skill.properties.user_invocable]

    def get_allowed_tools(self, name: str) -> list[str]:
        skill = self.get_skill(name)
        return tools_in(skill.properties.allowed_tools) if skill else []
