"""What the tools do: one agent's view of the library, and everything that a model may ask of it."""

from __future__ import annotations

from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from skilltrail.adapters.agents.answers import Answer
from skilltrail.adapters.agents.arguments import count_or
from skilltrail.adapters.agents.changing import ChangingManager
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.text.document import decode
from skilltrail.domain.traits import decode_traits
from skilltrail.domain.tree import is_document
from skilltrail.service.catalog import Catalog, Listing
from skilltrail.service.prompting import LONGEST_WHEN_CROWDED, shortened
from skilltrail.service.repository import SkillService

DEFAULT_AGENT = "assistant"
PAGE = 100
MOST_RESULTS = 50
MOST_FILES_LISTED = 200
# Characters of a support file in one answer.
FILE_PART = 50_000


class Request(NamedTuple):
    """The arguments of `skill_manage`, as a model sent them."""

    action: str
    name: str | None
    content: str | None
    category: str | None
    file_path: str | None
    file_content: str | None
    old_string: str | None
    new_string: str | None
    replace_all: bool
    propose: bool | None
    description: str | None
    reason: str | None
    hard: bool
    revision: int | None
    skill_dir: str | None

    def need(self, argument: str) -> str:
        value = getattr(self, argument)
        if not isinstance(value, str):
            raise InvalidInputError(
                f"The action '{self.action}' needs `{argument}` as text; call again with it."
            )
        return value


_CHANGES: dict[str, Callable[[ChangingManager, str, Request], Answer]] = {
    "create": lambda m, name, r: m.create_skill(
        name,
        r.need("content"),
        r.category or None,
        r.propose,
        description=r.description or None,
        reason=r.reason,
    ),
    "edit": lambda m, name, r: m.edit_skill(name, r.need("content"), r.propose, reason=r.reason),
    "patch": lambda m, name, r: m.patch_skill(
        name,
        r.need("old_string"),
        r.need("new_string"),
        r.file_path or None,
        r.replace_all,
        r.propose,
        reason=r.reason,
    ),
    "delete": lambda m, name, r: m.delete_skill(name, r.hard, r.propose, reason=r.reason),
    "write_file": lambda m, name, r: m.write_skill_file(
        name, r.need("file_path"), r.need("file_content"), r.propose, reason=r.reason
    ),
    "remove_file": lambda m, name, r: m.remove_skill_file(
        name, r.need("file_path"), r.propose, reason=r.reason
    ),
    "archive": lambda m, name, r: m.archive_skill(name, r.propose, reason=r.reason),
    "restore": lambda m, name, r: m.restore_skill(name, r.skill_dir or None, r.propose, reason=r.reason),
    "rollback": lambda m, name, r: m.rollback_skill(name, r.propose, to=r.revision or None, reason=r.reason),
}
_DECISIONS = ("approve", "reject")
_PENDING_FIELDS = ("id", "action", "name", "status", "created_at", "actor", "reason", "stale")


def as_agent(repository: SkillService, agent: str | None) -> SkillService:
    """With no name, an agent stays who it is, and a person lends the library to a default agent."""
    actor = repository.actor
    return repository.acting_as(agent_named(agent or (actor.name if actor.is_agent else DEFAULT_AGENT)))


class ToolBackend:
    """It has a catalog of its own, brought level at each call, so no tool moves a manager's prompt.

    `beside` is the catalog whose capabilities apply. `operator` lifts what is asked of a model alone.
    """

    def __init__(
        self, library: SkillService, beside: Catalog | None = None, *, operator: bool = False
    ) -> None:
        self.library = library
        self._beside = beside
        self._operator = operator

    def level_catalog(self) -> Catalog:
        catalog = self._manager.catalog
        if self._beside is not None:
            catalog.capabilities = self._beside.capabilities
        catalog.catch_up()
        return catalog

    def manage(self, request: Request) -> Answer:
        action = request.action.strip().lower().replace("-", "_") if isinstance(request.action, str) else ""
        if action == "pending":
            return {"success": True, "pending": self._pending(request.name or None)}
        if action == "list_archived":
            return {"success": True, "archived": self._manager.list_archived_skills()}
        if action in _DECISIONS:
            return self._decide(action, request)
        if action not in _CHANGES:
            actions = ", ".join(
                [*_CHANGES, "list_archived", "pending", *(_DECISIONS if self._operator else ())]
            )
            raise InvalidInputError(f"There is no action {action[:40]!r}; use one of {actions}.")
        name = request.need("name")
        if not self._operator:
            self._check_open_to_models(name, action, request)
        return _CHANGES[action](self._manager, name, request)

    def page(self, offset: object, limit: object) -> Answer:
        skills = self.level_catalog().offer.skills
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
        self.level_catalog()
        matches = self._manager.searcher.search(query, min(count_or(5, limit) or 5, MOST_RESULTS))
        found = [{**self._summary(match.listing, 1_024), "score": round(match.score, 3)} for match in matches]
        answer = {"success": True, "skills": found}
        return (
            answer if found else answer | {"note": "Nothing matches; try other words, or go without a skill."}
        )

    def view(self, name: object, path: object, offset: object) -> Answer:
        catalog = self.level_catalog()
        skill = offered(catalog, name)
        paths = readable_paths(catalog, skill)
        files = [it for it in paths if not is_document(it)]
        path = str(path or "").removeprefix("./")
        if path and not is_document(path):
            if path not in files:
                has = f"it has {', '.join(get_close_matches(path, files, 20, 0))}" if files else "it has none"
                raise NotFoundError(f"'{skill.name}' has no support file {path[:120]!r}; {has}.")
            return _part_of(skill, path, catalog.read(skill, path).content, count_or(0, offset))
        answer = {"success": True, **self._summary(skill), "instructions": catalog.body(skill)}
        catalog.record_use(skill)
        more = {"more_files": len(files) - MOST_FILES_LISTED} if len(files) > MOST_FILES_LISTED else {}
        return answer | {"files": files[:MOST_FILES_LISTED], **more}

    def _summary(self, skill: Listing, longest: int | None = None) -> Answer:
        description = shortened(skill.description, longest) if longest else skill.description
        summary: Answer = {"name": skill.name, "description": description, "revision": skill.revision}
        # A server's folders mean nothing to the bearer of a token.
        return summary if self.library.actor.authenticated else summary | {"path": skill.folder}

    @cached_property
    def _manager(self) -> ChangingManager:
        return ChangingManager(self.library, self._beside)

    def _pending(self, name: object) -> list[Answer]:
        """A model is shown its own proposals only: even the name in another's is unreviewed text."""
        proposals = self.library.pending(None if name is None else str(name))
        own = (it.as_dict() for it in proposals if self._operator or it.actor == self.library.actor.name)
        return [{field: proposal[field] for field in _PENDING_FIELDS} for proposal in own]

    def _decide(self, action: str, request: Request) -> Answer:
        if not self._operator:
            raise NotAllowedError(
                f"Only a person can {action} a proposal; tell the user its id, for `skilltrail review`."
            )
        decide = self._manager.approve if action == "approve" else self._manager.reject
        return decide(request.need("name"), reason=request.reason)

    def _check_open_to_models(self, name: str, action: str, request: Request) -> None:
        """A failed patch quotes the skill, so a skill that a model cannot read it cannot change either."""
        if request.skill_dir:
            raise NotAllowedError("Only a person can choose a folder; call again without `skill_dir`.")
        if request.propose is False and self.library.write_approval:
            raise NotAllowedError("An agent cannot skip the approval gate; call again without `propose`.")
        if action in ("create", "restore") and "/" not in name:
            return
        catalog = self.level_catalog()
        listing = catalog.get(name)
        if "/" in name or (listing and decode_traits(listing.traits).hidden):
            raise _not_found(catalog, name)
        try:
            skill = self.library.store.views.skill(self.library.prepare(name))
        except NotFoundError:
            raise _not_found(catalog, name) from None
        if skill and decode_traits(skill.traits).hidden:
            raise _not_found(catalog, name)


def offered(catalog: Catalog, name: object) -> Listing:
    """A hidden skill gets the same answer as one that does not exist."""
    name, offer = str(name).strip(), catalog.offer
    if skill := offer.skills.get(name):
        return skill
    if (skill := catalog.get(name)) and not decode_traits(skill.traits).hidden:
        raise NotAllowedError(f"'{name}' is not available, as {offer.withheld.get(name)}; go on without it.")
    raise _not_found(catalog, name)


def readable_paths(catalog: Catalog, skill: Listing) -> list[str]:
    """Without dotfiles: a `.env` beside a skill is not meant for a model."""
    return [path for path in catalog.paths(skill) if "/." not in f"/{path}"]


def _not_found(catalog: Catalog, name: str) -> NotFoundError:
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
