"""The reading side of a manager: what a model is offered, as a prompt, in bundles, or by search."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from skilltrail.adapters.agents.arguments import count_or, texts_in
from skilltrail.adapters.agents.holding import Folders, HoldingManager
from skilltrail.adapters.agents.loaded import SkillMetadata
from skilltrail.domain.traits import Capabilities, enforcement_named
from skilltrail.repository import SkillRepository
from skilltrail.service.discovery import absolute
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.prompting import DEFAULT_BUDGET, Prompter, Wanted

if TYPE_CHECKING:
    from skilltrail.domain.bundles import Bundle
    from skilltrail.service.serving.bundles import BundleRegistry
    from skilltrail.service.serving.searching import Searcher

Names = str | Iterable[str] | None


class ReadingManager(HoldingManager):
    # The most characters that `to_prompt` returns. None: no limit.
    prompt_budget: int | None = DEFAULT_BUDGET

    def __init__(self, repository: SkillRepository, beside: Catalog | None = None) -> None:
        super().__init__(repository, beside)
        self._prompter = Prompter(self.catalog)
        self._registry: BundleRegistry | None = None

    def reload(self) -> dict[str, list[str]]:
        if self._registry:
            self._registry.forget_files()
        return super().reload()

    def clear(self) -> None:
        self._registry = None
        super().clear()

    def to_prompt(self, skills: Names = None) -> str:
        """The skills as XML, or only those named, among which `@bundle` stands for a bundle's.

        The text stays the same byte for byte until a reload, or a change through this manager.
        """
        return self._prompter.prompt(self.wanted(skills))

    def wanted(self, skills: Names = None) -> Wanted:
        """What `to_prompt` asks for."""
        budget = self.prompt_budget
        budget = None if budget is None else count_or(DEFAULT_BUDGET, budget)
        if skills is None:
            return Wanted(budget, None, tuple(self.get_bundle_instructions()))
        choice = self._bundles.choose(texts_in(skills))
        return Wanted(budget, frozenset(choice.skills), tuple(self._bundles.instructions(choice.bundles)))

    def get_available_skills(self) -> list[SkillMetadata]:
        """Those that a model is offered, whatever the budget."""
        catalog = self.catalog
        return [SkillMetadata(*it[:2], catalog.location(it)) for it in catalog.offer.skills.values()]

    def set_capabilities(
        self, *, tools: Names = None, servers: Names = None, enforcement: str | Enum | None = None
    ) -> None:
        """Says what the agent has, for the `requires_*` and `fallback_for_*` gates. None changes nothing."""
        now = self.catalog.capabilities
        self.catalog.capabilities = Capabilities(
            now.tools if tools is None else frozenset(texts_in(tools)),
            now.servers if servers is None else frozenset(texts_in(servers)),
            now.enforcement if enforcement is None else enforcement_named(enforcement),
        )

    def search(self, text: str, limit: int = 10) -> list[dict[str, Any]]:
        """Best first."""
        matches = self.searcher.search(text, count_or(10, limit)) if isinstance(text, str) else []
        return [match.as_dict() for match in matches]

    def select(self, task: str, limit: int = 3) -> list[dict[str, Any]]:
        """Only the skills that fit the task: often none."""
        matches = self.searcher.select(task, count_or(3, limit)) if isinstance(task, str) else []
        return [match.as_dict() for match in matches]

    @property
    def bundles(self) -> list[Bundle]:
        return list(self._bundles.by_name().values())

    @property
    def bundle_names(self) -> list[str]:
        return list(self._bundles.by_name())

    def get_bundle(self, name: str) -> Bundle | None:
        """With or without the `@`."""
        return self._bundles.by_name().get(name.strip().removeprefix("@")) if isinstance(name, str) else None

    def add_bundle(self, manifest: Bundle) -> None:
        """Anything with a bundle's attributes will do. The first bundle of a name wins."""
        from skilltrail.domain.bundles import Bundle

        name, description, skills, instruction = (getattr(manifest, it, None) for it in Bundle._fields)
        if isinstance(name, str):
            members = tuple(texts_in(skills))
            self._bundles.add(Bundle(name, str(description or ""), members, str(instruction or "")))

    def discover_bundles(self, skill_dirs: Folders = None, include_defaults: bool = True) -> int:
        """Looks for bundles without taking in the folders' skills, and returns how many it finds."""
        defaults = self.repository.discovery.default_paths() if include_defaults else []
        return self._bundles.include([*map(absolute, texts_in(skill_dirs)), *defaults])

    def resolve(self, selectors: Names) -> list[str]:
        """Names, with each `@bundle` replaced by its skills'. Its instruction joins the prompt."""
        return self._bundles.select(texts_in(selectors))

    def get_bundle_instructions(self) -> list[str]:
        return self._registry.instructions(self._registry.selected) if self._registry else []

    # These two are imported on first use, to keep an agent's start short.
    @cached_property
    def searcher(self) -> Searcher:
        from skilltrail.service.serving.searching import Searcher

        return Searcher(self.catalog, self.repository)

    @property
    def _bundles(self) -> BundleRegistry:
        if self._registry is None:
            from skilltrail.service.serving.bundles import BundleRegistry

            self._registry = BundleRegistry(self.repository.discovery)
        return self._registry
