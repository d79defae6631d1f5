"""Catalog: what one agent is offered, as a prompt, in bundles, or by search."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

from skilltrail import service
from skilltrail.domain.actors import is_agent
from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.names import stored_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import visible
from skilltrail.domain.text.prompts import render_list
from skilltrail.domain.tree import is_document
from skilltrail.logs import log
from skilltrail.projections.skills import SkillView
from skilltrail.service.discovery import absolute
from skilltrail.service.library import Library
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.snapshot import CatalogSnapshot, Changes
from skilltrail.service.tracing import Invocation, Use, record_outcome, record_use

if TYPE_CHECKING:
    # An agent's start needs none of these, so each is imported on first use: see `lazy.py`.
    from skilltrail.service.audit.statistics import SkillStatistics
    from skilltrail.service.serving.bundles import BundleRegistry
    from skilltrail.service.serving.lint import Linted
    from skilltrail.service.serving.report import DiscoveryReport
    from skilltrail.service.serving.search import Match, Searcher

MOST_WARNINGS = 10
_MOST_PROMPTS = 16


class Catalog(CatalogSnapshot):
    """The skills that one actor is offered, and every way of finding, offering and using them.

    With `approved` off, the only approved skills are those in a named folder. A catalog `beside` another
    of the same store starts from its listings, and goes by its capabilities and bundles.
    """

    def __init__(self, library: Library, *, approved: bool = True, beside: Catalog | None = None) -> None:
        self._beside = beside
        self._bundles: BundleRegistry | None = None
        self._searchers: dict[bool, Searcher] = {}
        self._prompts: dict[object, str] = {}
        self._uses: Mapping[str, int] | None = None
        self._logged = -1, set[str]()
        super().__init__(library, approved=approved, beside=beside)

    # Finding skills

    def postpone_defaults(self) -> None:
        """Leaves the default folders alone until `include` is called."""
        self.library.discovery.is_asked = False

    def include(self, folders: Iterable[str], *, defaults: bool) -> None:
        """Adds folders for the next scan to read, and says whether it reads the default ones too."""
        discovery = self.library.discovery
        discovery.include(folders)
        discovery.is_asked, discovery.use_defaults = True, defaults

    def count_in(self, folders: Iterable[str]) -> int:
        """The number of skills in some of the included folders."""
        paths = set(map(absolute, folders))
        found = (self._layers_in(folder) for folder in self.library.discovery.named() if folder.path in paths)
        return len(set[str]().union(*chain.from_iterable(found)))

    def add(self, path: str) -> str | None:
        """Puts the skill in a folder, or of a SKILL.md, ahead of all others, and returns its name."""
        folder = os.path.dirname(absolute(path)) if is_document(os.path.basename(path)) else path
        if name := self.library.discovery.add(folder):
            self._take_in_sources()
        return name

    def folder_named(self, name: str, folders: Iterable[str], *, defaults: bool) -> str | None:
        """The first source skill of this name in these folders, which it does not include."""
        skills = (self.library.discovery.look_in(path).get(name) for path in self._paths(folders, defaults))
        return next((skill.folder for skill in skills if skill), None)

    def reload(self) -> Changes:
        """Records what was edited on disk, then scans."""
        if self._bundles:
            self._bundles.forget_files()
        with self.library.store.refreshed():
            if self._scopes.are_in_use:
                self.library.check_folders()
            else:
                self.library.adopt_folders()
            return self.scan()

    def scan(self) -> Changes:
        """Reads the source folders and the history."""
        self.library.discovery.scan()
        return self.catch_up()

    def catch_up(self) -> Changes:
        if self._beside is not None:
            self.capabilities = self._beside.capabilities
        return super().catch_up()

    def clear(self) -> None:
        self._bundles = None
        super().clear()

    def report(self) -> DiscoveryReport:
        """What was found but is not served, or not to models."""
        reporting = service.serving.report
        withheld = self.offer.withheld | dict.fromkeys(self._suspended, "it is suspended")
        return reporting.DiscoveryReport(reporting.shadowed(self), self.skipped(), withheld)

    def why_not(self, name: str) -> str | None:
        """Why a name that an approved skill has is not served: it "is suspended", or not in the channel."""
        return self.library.served.why_not(stored_name(name), sorted(self._scopes.scopes()))

    def log_problems(self, *, clashes: bool = False) -> None:
        """Logs each skipped file once, and no more of them than a person would read."""
        (logged, said), generation = self._logged, self.library.discovery.generation
        if logged == generation:
            return
        messages = [f"{path}: {reason}" for path, reason in self.skipped()]
        messages += [
            f"{os.path.join(path, 'SKILL.md')} is overridden by {by}, which is also '{name}'."
            for name, path, by in (service.serving.report.shadowed(self) if clashes else ())
        ]
        self._logged = generation, set(messages)
        new = [message for message in messages if message not in said]
        for message in new[:MOST_WARNINGS]:
            log.warning("%s", visible(message))
        if len(new) > MOST_WARNINGS:
            log.warning("%d more like these; `skilltrail reload --dirs` lists all.", len(new) - MOST_WARNINGS)

    def lint(self, skill: Listing | None = None) -> list[Linted]:
        """The problems of one skill, or of all that are here and all that their folders fail to serve."""
        lint = service.serving.lint
        return [lint.lint_listing(self, skill)] if skill else [*lint.lint_everything(self)]

    # Offering them

    @property
    def bundles(self) -> BundleRegistry:
        """The bundles in reach, and those that were selected."""
        if self._beside is not None:
            return self._beside.bundles
        self._bundles = self._bundles or service.serving.bundles.BundleRegistry(self.library.discovery)
        return self._bundles

    def include_bundles(self, folders: Iterable[str], *, defaults: bool) -> int:
        """Looks for bundles without taking in the folders' skills, and returns how many it finds."""
        return self.bundles.include(self._paths(folders, defaults))

    def prompt(self, selectors: Iterable[str] | None, budget: int | None) -> str:
        """The skills on offer as XML, or those of some names and `@bundle`s. Using one never moves it."""
        self.follow_suspensions()
        if selectors is None:
            registry = (self if self._beside is None else self._beside)._bundles
            names, instructions = None, registry.instructions() if registry else []
        else:
            choice = self.bundles.choose(selectors)
            names, instructions = frozenset(choice.skills), self.bundles.instructions(choice.bundles)
        prompts, key = self._prompts, (budget, names, *instructions)
        if (prompt := prompts.get(key)) is None:
            if len(prompts) >= _MOST_PROMPTS:
                prompts.clear()
            prompt = prompts[key] = self._render(names, instructions, budget)
        return prompt

    def note_locations(self) -> None:
        """Notes that the actor knows where the skills are, so an edit may start from their present text."""
        self.library.seen.note_locations(self.library.actor, self._scopes.position)

    def search(self, text: str, limit: int, threshold: float = 0, *, withheld: bool = False) -> list[Match]:
        """The best matches that score `threshold` or more. `withheld`, for people, searches every skill."""
        self.follow_suspensions()
        if withheld not in self._searchers:
            searcher = service.serving.search.Searcher(self, self.library, include_withheld=withheld)
            self._searchers.setdefault(withheld, searcher)
        matches = self._searchers[withheld].search(text, limit, threshold)
        self.library.folders.backlog.write(*(match.listing.folder for match in matches))
        return matches

    def in_folder_order(self) -> list[Listing]:
        """Those on offer, from the last folder to the first. One that replaces another takes its place."""
        self.follow_suspensions()
        offered = self.offer.skills
        layers = (sorted(layer.values(), key=lambda it: it.folder) for layer in reversed(self.layers()))
        names = dict.fromkeys(skill.name for layer in layers for skill in layer)
        return [offered[name] for name in names if name in offered]

    def of_other_agents(self) -> list[SkillView]:
        """What every agent has learned, for a person. An agent's own are among its active skills."""
        library = self.library
        # Each agent with an approved skill has a folder, so the other skills need not be read.
        roots = () if library.actor.is_agent else library.folders.manifest.roots()
        scopes = sorted({scope for root in roots for scope in root.scopes if is_agent(scope)})
        return [skill for scope in scopes for skill in library.served.all([scope])]

    # Using them

    def record_use(self, skill: Listing, run_id: str | None = None) -> Use:
        """Records and publishes that the actor was handed a skill."""
        return self._record_use(skill, run_id, timed=False)

    @contextmanager
    def use(self, skill: Listing | None, run_id: str | None = None) -> Iterator[Invocation]:
        """Records a use of the skill, if any, and on exit its outcome. Any exception makes it `failed`."""
        use = skill and self._record_use(skill, run_id, timed=True)
        invocation, started = Invocation(use), time.perf_counter()
        try:
            yield invocation
        except BaseException:
            invocation.fail()
            raise
        finally:
            if use:
                duration_ms = round((time.perf_counter() - started) * 1000, 3)
                record_outcome(self.library, use, succeeded=invocation.succeeded, duration_ms=duration_ms)

    def usage(self, skill: Listing) -> SkillStatistics:
        """A skill's uses and outcomes."""
        return service.audit.statistics.usage_of(self.library, skill.key)

    def patch_count(self, key: SkillKey) -> int:
        """How often a skill's text or files were changed."""
        return service.audit.statistics.patch_count(self.library, key)

    def _record_use(self, skill: Listing, run_id: str | None, *, timed: bool) -> Use:
        served = skill.key, skill.revision, skill.tree
        return record_use(self.library, *served, channel=skill.channel, run_id=run_id, timed=timed)

    def _paths(self, folders: Iterable[str], defaults: bool) -> list[str]:
        return [*map(absolute, folders), *(self.library.discovery.default_paths() if defaults else ())]

    def _moved(self, names: Iterable[str]) -> None:
        super()._moved(names)
        self._uses, self._prompts = None, {}

    def _render(self, names: frozenset[str] | None, instructions: list[str], budget: int | None) -> str:
        self.note_locations()
        skills = self.offer.skills
        if names is not None:
            wanted = {*names, *map(stored_name, names)}
            skills = {name: skill for name, skill in skills.items() if name in wanted}
        by_name, by_rank = map(self._describe, skills.values()), map(self._describe, self._ranked(skills))
        prompt, listed = render_list(by_name, by_rank, len(skills), instructions, budget)
        self.library.folders.backlog.write(*(skills[name].folder for name in listed))
        return prompt

    def _ranked(self, skills: Mapping[str, Listing]) -> Iterator[Listing]:
        """The places take turns, so that a library of thousands cannot crowd out a project's few skills.

        Each puts forward its most used skills, then its most recently approved.
        """
        if (uses := self._uses) is None:
            with suppress(*NO_ACCESS):
                uses = self.library.store.usage.uses_by_name()
        counts = self._uses = uses or {}
        waiting, queues = dict(skills), []
        for layer in self.layers():
            queue = [waiting.pop(name) for name in sorted(layer) if name in waiting]
            queue.sort(key=lambda it: -(it.position or 0))
            queue.sort(key=lambda it: -counts.get(it.name, 0))
            queues.append(queue)
        yield from filter(None, chain.from_iterable(zip_longest(*queues, waiting.values())))
