"""The actions of `skill_manage`, and which of them are open to a model."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NamedTuple

from skilltrail.adapters.agents.answers import Answer
from skilltrail.adapters.agents.changing import ChangingManager
from skilltrail.adapters.agents.tool_backend import ToolBackend, is_dotfile, not_found, offered
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.traits import decode_traits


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


def manage(backend: ToolBackend, request: Request) -> Answer:
    action = request.action.strip().lower().replace("-", "_") if isinstance(request.action, str) else ""
    request = request._replace(action=action)
    if action == "pending":
        return {"success": True, "pending": _pending(backend, request.name or None)}
    if action == "list_archived":
        return {"success": True, "archived": backend.manager.list_archived_skills()}
    if action in _DECISIONS:
        return _decide(backend, request)
    if action not in _CHANGES:
        actions = ", ".join(
            [*_CHANGES, "list_archived", "pending", *(_DECISIONS if backend.operator else ())]
        )
        raise InvalidInputError(f"There is no action {action[:40]!r}; use one of {actions}.")
    name = request.need("name")
    if not backend.operator:
        _check_arguments(backend, request)
        _check_may_read(backend, name, action)
    return _CHANGES[action](backend.manager, name, request)


def _pending(backend: ToolBackend, name: str | None) -> list[Answer]:
    """A model is shown its own proposals only: even the name in another's is unreviewed text."""
    library = backend.library
    proposals = library.pending(None if name is None else str(name))
    own = (it.as_dict() for it in proposals if backend.operator or it.actor == library.actor.name)
    return [{field: proposal[field] for field in _PENDING_FIELDS} for proposal in own]


def _decide(backend: ToolBackend, request: Request) -> Answer:
    if not backend.operator:
        raise NotAllowedError(
            f"Only a person can {request.action} a proposal; tell the user its id, for `skilltrail review`."
        )
    decide = backend.manager.approve if request.action == "approve" else backend.manager.reject
    return decide(request.need("name"), reason=request.reason)


def _check_arguments(backend: ToolBackend, request: Request) -> None:
    if request.skill_dir:
        raise NotAllowedError("Only a person can choose a folder; call again without `skill_dir`.")
    if request.propose is False and backend.library.write_approval:
        raise NotAllowedError("An agent cannot skip the approval gate; call again without `propose`.")
    if request.action == "patch" and is_dotfile(str(request.file_path)):
        raise NotAllowedError("A dotfile is for people to read and patch; tell the user what should change.")


def _check_may_read(backend: ToolBackend, name: str, action: str) -> None:
    """A failed patch quotes the skill, so a skill that a model cannot read it cannot change either."""
    if action in ("create", "restore") and "/" not in name:
        return
    catalog, library = backend.level_catalog(), backend.library
    if "/" in name:
        raise not_found(catalog, name)
    if catalog.get(name):
        offered(catalog, name)
    # A source skill can be changed although no scan has listed it.
    try:
        skill = library.store.views.skill(library.prepare(name))
    except NotFoundError:
        raise not_found(catalog, name) from None
    if skill and decode_traits(skill.traits).withheld_because(catalog.capabilities, os.environ):
        raise not_found(catalog, name)
