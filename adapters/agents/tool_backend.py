"""One agent's view of the repository, and what the tools that only read make of it."""

from __future__ import annotations

from difflib import get_close_matches
from functools import cached_property
from itertools import islice

from skilltrail.adapters.agents.answers import Answer
from skilltrail.adapters.agents.arguments import count_or
from skilltrail.adapters.agents.changing import ChangingManager
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.text.document import body_of, decode
from skilltrail.domain.traits import decode_traits
from skilltrail.domain.tree import is_document
from skilltrail.repository import SkillRepository
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.listings import Listing
from skilltrail.service.serving.prompting import LONGEST_WHEN_CROWDED, shortened

DEFAULT_AGENT = "assistant"
PAGE = 100
MOST_RESULTS = 50
MOST_FILES_LISTED = 200
# Characters of a support file in one answer.
FILE_PART = 50_000


def as_agent(repository: SkillRepository, agent: str | None) -> SkillRepository:
    """With no name, an agent stays who it is, and a person lends the repository to a default agent."""
    actor = repository.actor
    return repository.acting_as(agent_named(agent or (actor.name if actor.is_agent else DEFAULT_AGENT)))


class ToolBackend:
    """It has a catalog of its own, brought level at each call, so no tool moves a manager's prompt.

    `beside` is the catalog whose capabilities apply. `operator` lifts what is asked of a model alone.
    """

    def __init__(
        self, repository: SkillRepository, beside: Catalog | None = None, *, operator: bool = False
    ) -> None:
        self.repository = repository
        self._beside = beside
        self.operator = operator

    @cached_property
    def manager(self) -> ChangingManager:
        return ChangingManager(self.repository, self._beside)

    def current_catalog(self) -> Catalog:
        catalog = self.manager.catalog
        if self._beside is not None:
            catalog.capabilities = self._beside.capabilities
        catalog.catch_up()
        return catalog

    def page(self, offset: object, limit: object) -> Answer:
        skills = self.current_catalog().offer.skills
        start = min(count_or(0, offset), len(skills))
        end = start + min(count_or(PAGE, limit) or PAGE, 5 * PAGE)
        listed = [self._summary(skill, LONGEST_WHEN_CROWDED) for skill in islice(skills.values(), start, end)]
        answer = {"success": True, "skills": listed, "total": len(skills)}
        if end < len(skills):
            answer |= {"next_offset": end, "note": "There are more. skill_search finds the right one sooner."}
        return answer

    def search(self, query: object, limit: object) -> Answer:
        if not isinstance(query, str) or not query.strip():
            raise InvalidInputError("`query` is empty; describe the task in a few words.")
        self.current_catalog()
        matches = self.manager.searcher.search(query, min(count_or(5, limit) or 5, MOST_RESULTS))
        found = [{**self._summary(match.listing, 1_024), "score": round(match.score, 3)} for match in matches]
        answer = {"success": True, "skills": found}
        return (
            answer if found else answer | {"note": "Nothing matches; try other words, or go without a skill."}
        )

    def view(self, name: object, path: object, offset: object) -> Answer:
        catalog = self.current_catalog()
        skill = offered(catalog, name)
        paths = readable_paths(catalog, skill)
        files = [it for it in paths if not is_document(it)]
        path = str(path or "").removeprefix("./")
        if path and not is_document(path):
            if path not in files:
                has = f"it has {', '.join(get_close_matches(path, files, 20, 0))}" if files else "it has none"
                raise NotFoundError(f"'{skill.name}' has no support file {path[:120]!r}; {has}.")
            return _part_of(skill, path, catalog.hand_out(skill, path), count_or(0, offset))
        answer = {"success": True, **self._summary(skill), "instructions": body_of(catalog.hand_out(skill))}
        catalog.record_use(skill)
        more = {"more_files": len(files) - MOST_FILES_LISTED} if len(files) > MOST_FILES_LISTED else {}
        return answer | {"files": files[:MOST_FILES_LISTED], **more}

    def _summary(self, skill: Listing, longest: int | None = None) -> Answer:
        description = shortened(skill.description, longest) if longest else skill.description
        summary: Answer = {"name": skill.name, "description": description, "revision": skill.revision}
        # A server's folders mean nothing to the bearer of a token.
        return summary if self.repository.actor.authenticated else summary | {"path": skill.folder}


def offered(catalog: Catalog, name: object) -> Listing:
    """A hidden skill gets the same answer as one that does not exist."""
    name, offer = str(name).strip(), catalog.offer
    skill = catalog.get(name)
    if skill and skill.name in offer.skills:
        return skill
    if skill and not decode_traits(skill.traits).hidden:
        raise NotAllowedError(
            f"'{name}' is not available, as {offer.withheld.get(skill.name)}; go on without it."
        )
    raise not_found(catalog, name)


def readable_paths(catalog: Catalog, skill: Listing) -> list[str]:
    return [path for path in catalog.paths(skill) if not is_dotfile(path)]


def is_dotfile(path: str) -> bool:
    """A `.env` beside a skill is not meant for a model."""
    return "/." in f"/{path.removeprefix('./')}"


def not_found(catalog: Catalog, name: str) -> NotFoundError:
    close = get_close_matches(name[:80].lower(), catalog.offer.skills, 3, 0.7)
    way_out = f"did you mean {' or '.join(close)}?" if close else "find its name with skill_search."
    return NotFoundError(
        f"Skill {name[:80]!r} not found; {way_out} A new skill is there once it is approved."
    )


def _part_of(skill: Listing, path: str, content: bytes, offset: int) -> Answer:
    answer = {"success": True, "name": skill.name, "revision": skill.revision, "file": path}
    try:
        text = decode(content)
    except InvalidInputError:
        text = "\0"
    if "\0" in text:
        return answer | {"binary": True, "bytes": len(content)}
    end = offset + FILE_PART
    return answer | {"content": text[offset:end]} | ({"next_offset": end} if end < len(text) else {})
