"""SkillManager: the skills of one agent or person, in process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Self

from skilltrail import adapters, domain
from skilltrail.adapters.agents.answers import (
    Answer,
    answering,
)
from skilltrail.adapters.agents.arguments import budget_in, count_or, texts_in
from skilltrail.adapters.agents.change_calls import ChangeCalls
from skilltrail.adapters.agents.learning_calls import LearningCalls
from skilltrail.adapters.agents.loaded_skills import LoadedSkill, LoadedSkills
from skilltrail.domain import defaults
from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.names import check_is_text
from skilltrail.domain.text.prompts import SkillMetadata, filled_in
from skilltrail.domain.traits import Capabilities, decode_traits, enforcement_named, tools_in
from skilltrail.logs import log
from skilltrail.repository import SkillRepository

if TYPE_CHECKING:
    # What an agent's start does not need is imported on first use: see `lazy.py`.
    from pydantic_ai.models import Model

    import skilltrail.adapters.agents.bundles  # noqa: F401
    from skilltrail.adapters.agents.bundles import LoadedBundle
    from skilltrail.domain.bundles import Bundle
    from skilltrail.types import Catalog, Cursor, Follower, Invocation, PathLike, Time

    Folders = PathLike | Iterable[PathLike] | None
    Names = str | Iterable[str] | None

EVERY_SKILL = "*"


class SkillManager(ChangeCalls, LearningCalls):
    """A thin layer over `SkillRepository` that answers with dictionaries, and never raises for bad input.

    Approved skills are there from the start; `discover` adds source skills unless `approved_only` is set.
    Given a `repository` it opens none, and its catalog can stand `beside` another manager's. With a
    `channel`, each skill is at the revision that was promoted to it.
    """

    def __init__(
        self,
        enforcement_level: str | Enum | None = None,
        write_approval: bool | None = None,
        *,
        actor: str | None = None,
        home: PathLike | None = None,
        store: str | None = None,
        channel: str | None = None,
        approved_only: bool = False,
        learning: bool = False,
        prompt_budget: int | None = defaults.PROMPT_BUDGET,
        auto_propose_threshold: int = defaults.AUTO_PROPOSE_THRESHOLD,
        learning_model: Model | str | None = None,
        repository: SkillRepository | None = None,
        beside: Catalog | None = None,
    ) -> None:
        if isinstance(enforcement_level, bool):
            raise TypeError("The first argument is enforcement_level; name write_approval to set that.")
        self.repository = repository or SkillRepository(
            write_approval, actor=actor, home=home, store=store, channel=channel, approved_only=approved_only
        )
        if repository and channel not in (None, repository.channel):
            raise TypeError("A repository has its channel already; give `channel` to SkillRepository.")
        self.bus = self.repository.bus
        self.catalog = self.repository.catalog(beside=beside)
        if repository is None and self.repository.actor.is_agent:
            self.catalog.postpone_defaults()
        self.set_capabilities(enforcement=enforcement_level)
        self.prompt_budget = prompt_budget
        # Whether integrations observe the agent's runs.
        self.learning = learning
        self.auto_propose_threshold = auto_propose_threshold
        self.learning_model = learning_model
        self._loaded = LoadedSkills(self.catalog, self.repository)
        self._unknown: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Waits for any draft, and lets go of the store."""
        self._finish_drafting()
        self.repository.close()

    # Finding skills

    def discover(self, skill_dirs: Folders = None, include_defaults: bool = True) -> int:
        """Adds folders and reloads. Counts every skill, or without the defaults those in these folders."""
        self.catalog.include(folders := texts_in(skill_dirs), defaults=bool(include_defaults))
        self.reload()
        return len(self) if include_defaults else self.catalog.count_in(folders)

    def reload(self) -> dict[str, list[str]]:
        """Takes in what changed on disk and in the history. If the store fails or refuses, nothing moves."""
        try:
            changes = self.catalog.reload()._asdict()
        except NO_ACCESS as error:
            log.warning("The skills were not reloaded. %s", error)
            changes = {"added": [], "changed": [], "removed": []}
        self.catalog.log_problems()
        return changes

    def discovery_report(self) -> dict[str, list[dict[str, str]]]:
        """What was `shadowed` by another skill, `skipped` on disk, or is `withheld` from models, and why."""
        return self.catalog.report().as_dict()

    def add_skill(self, skill_path: PathLike) -> LoadedSkill | None:
        """Puts one skill's folder ahead of all others. A reload leaves it as it is."""
        paths = texts_in(skill_path)
        return self.get_skill(name) if len(paths) == 1 and (name := self.catalog.add(paths[0])) else None

    def add_skill_by_name(
        self, name: str, skill_dirs: Folders = None, include_defaults: bool = True
    ) -> LoadedSkill | None:
        """Looks for one skill in some folders, and adds it."""
        if name in self or not isinstance(name, str):
            return self.get_skill(name)
        folder = self.catalog.folder_named(name, texts_in(skill_dirs), defaults=include_defaults)
        return self.add_skill(folder) if folder else None

    def clear(self) -> None:
        """Forgets every folder, bundle and skill. The approved skills come back with the next reload."""
        self.catalog.clear()

    # Reading them

    def __len__(self) -> int:
        return len(self._catalog_now)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get_skill(name) is not None

    def __iter__(self) -> Iterator[LoadedSkill]:
        return iter(self.skills)

    @property
    def skills(self) -> list[LoadedSkill]:
        """Every skill by name, with those that no model is offered."""
        return self._loaded.all()

    @property
    def skill_names(self) -> list[str]:
        return [listing.name for listing in self._catalog_now.listings()]

    def get_skill(self, name: str) -> LoadedSkill | None:
        """The same object for as long as the skill's content stays the same."""
        return self._loaded.get(name) if isinstance(name, str) else None

    def activate(self, skill: LoadedSkill) -> bool:
        """Loads a skill's `instructions`. That alone is not a use."""
        return isinstance(skill, LoadedSkill) and skill.activate()

    def activate_by_name(self, name: str) -> bool:
        """The same, by name."""
        return self._activated(name) is not None

    def load_resources(self, name: str) -> bool:
        """Support files are read when asked for, so this only says whether the skill is there."""
        if skill := self.get_skill(name):
            skill.resources_loaded = True
        return skill is not None

    def get_instructions(self, name: str, *, run_id: str | None = None) -> str | None:
        """A skill's body. Handing it out is recorded and published as `skill:invoked`."""
        if (skill := self._activated(name)) is None:
            return None
        body = skill.instructions
        self.catalog.record_use(skill.listing, run_id)
        return body

    def invoke(
        self, name: str, raw_args: str = "", session_id: str | None = None, shell_exec: bool = False
    ) -> str | None:
        """The body for a user's `/name arguments`, with its placeholders filled in. No command is run."""
        skill = self.get_skill(name)
        if skill is None or not skill.properties.user_invocable:
            return None
        if shell_exec:
            log.warning("shell_exec is ignored: Skilltrail runs no command that is in a skill.")
        body = self.get_instructions(name, run_id=session_id)
        return body and filled_in(body, str(raw_args or ""), skill.listing.folder, str(session_id or ""))

    @contextmanager
    def use(self, name: str, *, run_id: str | None = None) -> Iterator[Invocation]:
        """Hands out `instructions`, None if there is no such skill, and records how the block came out."""
        skill = self._activated(name)
        with self.catalog.use(skill.listing if skill else None, run_id) as invocation:
            invocation.instructions = skill.instructions if skill else None
            yield invocation

    def get_user_invocable_skills(self) -> list[LoadedSkill]:
        """The skills that `invoke` hands out."""
        return [skill for skill in self.skills if skill.properties.user_invocable]

    def get_allowed_tools(self, name: str) -> list[str]:
        """A skill's `allowed-tools`."""
        return tools_in(skill.properties.allowed_tools) if (skill := self.get_skill(name)) else []

    @property
    def _catalog_now(self) -> Catalog:
        """The catalog, less what this machine knows to have been suspended since the last reload."""
        self.catalog.follow_suspensions(pull=False)
        return self.catalog

    def _activated(self, name: str) -> LoadedSkill | None:
        return skill if (skill := self.get_skill(name)) and skill.activate() else None

    # Offering them to a model

    def to_prompt(self, skills: Names = None) -> str:
        """The skills as XML, or some names and `@bundle`s. Only a reload or a change here moves the text."""
        given = [EVERY_SKILL] if skills is None else texts_in(skills)
        selectors = None if given == [EVERY_SKILL] else self._as_served(given)
        return self.catalog.prompt(selectors, budget_in(self.prompt_budget, defaults.PROMPT_BUDGET))

    def _as_served(self, selectors: list[str]) -> list[str]:
        """Selectors with each skill under the name that it is served by. An unknown name is logged once."""
        self.catalog.follow_suspensions()
        served = []
        for selector in self._spelt_out(selectors):
            if selector.startswith(domain.bundles.MARKER):
                served.append(selector)
            elif listing := self._loaded.names.find(selector):
                served.append(listing.name)
            elif selector not in self._unknown:
                self._unknown.add(selector)
                log.warning("No skill %r is served here, so the prompt goes without it.", selector[:80])
        return served

    def _spelt_out(self, selectors: list[str]) -> list[str]:
        """Selectors with every skill's name in the place of `*`."""
        given = map(str.strip, selectors)
        return [name for it in given for name in (self.skill_names if it == EVERY_SKILL else [it])]

    def get_available_skills(self) -> list[SkillMetadata]:
        """Those that a model is offered, whatever the budget."""
        return [*map(self.catalog.metadata, self._catalog_now.offer.skills.values())]

    def get_available_skills_by_state(self, state: str | Enum) -> list[LoadedSkill]:
        """`active` skills lack nothing. The others are `degraded`, or when strict `unavailable`."""
        has, wanted = self.catalog.capabilities, str(getattr(state, "value", state)).lower()
        lacking = "unavailable" if has.enforcement == "strict" else "degraded"
        return [
            skill
            for skill in self.skills
            if wanted == (lacking if decode_traits(skill.listing.traits).lacks(has, os.environ) else "active")
        ]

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

    def search(self, text: str, limit: int = 10) -> list[Answer]:
        """The skills that match, best first."""
        return self._matches(text, count_or(10, limit), 0)

    def select(self, task: str, limit: int = 3) -> list[Answer]:
        """Only the skills that fit the task: often none."""
        return self._matches(task, count_or(3, limit), defaults.SIMILARITY_THRESHOLD)

    def _matches(self, text: object, limit: int, least: float) -> list[Answer]:
        matches = self.catalog.search(text, limit, least) if isinstance(text, str) else []
        return [match.as_dict() for match in matches]

    @property
    def bundles(self) -> list[LoadedBundle]:
        return [*map(self._loaded_bundle, self.catalog.bundles.by_name().values())]

    @property
    def bundle_names(self) -> list[str]:
        return list(self.catalog.bundles.by_name())

    def get_bundle(self, name: str) -> LoadedBundle | None:
        """A bundle, named with or without the `@`."""
        bundles = self.catalog.bundles.by_name()
        bundle = bundles.get(name.strip().removeprefix("@")) if isinstance(name, str) else None
        return self._loaded_bundle(bundle) if bundle else None

    def _loaded_bundle(self, bundle: Bundle) -> LoadedBundle:
        return adapters.agents.bundles.LoadedBundle.of(bundle, self.catalog)

    def add_bundle(self, manifest: Bundle | LoadedBundle) -> None:
        """Adds anything with a bundle's attributes. The first bundle of a name wins."""
        bundle = domain.bundles.Bundle
        name, about, skills, instruction = (getattr(manifest, field, None) for field in bundle._fields)
        if isinstance(name, str):
            members = tuple(texts_in(skills))
            self.catalog.bundles.add(bundle(name, str(about or ""), members, str(instruction or "")))

    def discover_bundles(self, skill_dirs: Folders = None, include_defaults: bool = True) -> int:
        """Looks for bundles without taking in the folders' skills, and returns how many it finds."""
        return self.catalog.include_bundles(texts_in(skill_dirs), defaults=include_defaults)

    def resolve(self, selectors: Names) -> list[str]:
        """Names, with each `@bundle` replaced by its skills'. Its instruction joins the prompt."""
        return self.catalog.bundles.select(self._spelt_out(texts_in(selectors)))

    def get_bundle_instructions(self) -> list[str]:
        """The instructions of the bundles that were resolved."""
        return self.catalog.bundles.instructions()

    # Auditing. A bad question gets an error, since an empty list would read as "nothing happened".

    @answering
    def history(
        self,
        name: str | None = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        diffs: bool = False,
    ) -> list[Answer]:
        """The events that match, oldest first. Both ends of the period count. `diffs` adds each `diff`."""
        return [
            entry.as_dict() | ({"diff": self.repository.diff_of(entry)} if diffs else {})
            for entry in self.repository.history(name, actor=actor, event=event, since=since, until=until)
        ]

    @answering
    def at(self, position_or_time: int | Time) -> SkillManager:
        """A read-only manager of the approved skills as they stood then. Its reads are not recorded."""
        past = SkillManager(repository=self.repository.at(position_or_time), prompt_budget=self.prompt_budget)
        past.catalog.capabilities = self.catalog.capabilities
        return past

    @answering
    def usage(self, name: str) -> Answer:
        """Uses and outcomes, in all and for each of the `revisions`. Pruning does not change them."""
        check_is_text(name)
        listing = skill.listing if (skill := self.get_skill(name)) else None
        used = self.catalog.usage(listing) if listing else self.repository.statistics(name)[0]
        return {"success": True, **used.as_dict(), "patch_count": self.catalog.patch_count(used.key)}

    def follow(self, after: Cursor | str | int | None = None, pattern: str = "skill:*") -> Follower:
        """Every process's events, from now or after a cursor. Raises for another store's cursor."""
        return self.repository.follow(after, pattern)
