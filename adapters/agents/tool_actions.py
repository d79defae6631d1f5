"""The actions of `skill_manage`, and which of them are open to a model."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from skilltrail.adapters.agents.answers import Answer
from skilltrail.adapters.agents.feedback import decision_answer, pending_answer
from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.agents.tool_backend import ToolBackend, is_dotfile
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from skilltrail.domain.tree import is_document

Arguments = dict[str, Any]


class Action(NamedTuple):
    """One action of `skill_manage`: the manager's method, and its required and optional arguments."""

    method: Callable[..., Answer]
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    # Where the manager calls an argument by another name.
    renamed: Mapping[str, str] = {}


_CHANGES = {
    "create": Action(
        SkillManager.create_skill,
        ("content",),
        ("category", "description", "skill_dir"),
        {"skill_dir": "base_dir"},
    ),
    "edit": Action(SkillManager.edit_skill, (), ("content", "description", "revision"), {"revision": "base"}),
    "patch": Action(SkillManager.patch_skill, ("old_string", "new_string"), ("file_path", "replace_all")),
    "delete": Action(SkillManager.delete_skill, (), ("hard",)),
    "write_file": Action(
        SkillManager.write_skill_file, ("file_path", "file_content"), ("revision",), {"revision": "base"}
    ),
    "remove_file": Action(SkillManager.remove_skill_file, ("file_path",)),
    "archive": Action(SkillManager.archive_skill),
    "restore": Action(SkillManager.restore_skill, (), ("skill_dir",)),
    "rollback": Action(SkillManager.rollback_skill, (), ("revision",), {"revision": "to"}),
}
# These take a proposal as `name`, and a reason.
_ON_PROPOSALS: dict[str, Callable[..., Answer]] = {
    "approve": SkillManager.approve,
    "reject": SkillManager.reject,
    "withdraw": SkillManager.withdraw,
}
_FOR_PEOPLE = ("approve", "reject")
_LISTS = ("list_archived", "pending", "decisions")
# These go into the author's proposal for a new skill, if there is no such skill yet.
_STEPS = ("edit", "patch", "write_file", "remove_file")


def manage(backend: ToolBackend, action: object, arguments: Arguments) -> Answer:
    """Carries out one call of `skill_manage`. An argument that the action has no use for is refused."""
    action = action.strip().lower().replace("-", "_") if isinstance(action, str) else ""
    # Models with strict schemas send every argument, and leave those empty that they do not mean.
    given: Arguments = {
        name: it for name, it in arguments.items() if it or (name == "propose" and it is False)
    }
    barred = () if backend.operator else _FOR_PEOPLE
    if action in barred:
        raise NotAllowedError(
            f"Only a person can {action} a proposal; tell the user its id, for `skilltrail review`."
        )
    if action == "pending":
        _check_unused(action, given, "name")
        return {"success": True, "pending": _pending(backend, given.get("name"))}
    if action == "decisions":
        _check_unused(action, given, "name")
        decided = backend.repository.decisions(str(given["name"]) if "name" in given else None)
        return {"success": True, "decisions": [*map(decision_answer, decided)]}
    if action == "comment":
        _check_unused(action, given, "name", "content", "file_path")
        proposal, text = (_needed(action, name, given) for name in ("name", "content"))
        return backend.manager.comment(proposal, text, path=given.get("file_path"))
    if action == "list_archived":
        _check_unused(action, given)
        return {"success": True, "archived": backend.manager.list_archived_skills()}
    if method := _ON_PROPOSALS.get(action):
        _check_unused(action, given, "name", "reason")
        return method(backend.manager, _needed(action, "name", given), reason=given.get("reason"))
    if action not in _CHANGES:
        known = (it for it in (*_CHANGES, *_LISTS, "comment", *_ON_PROPOSALS) if it not in barred)
        raise InvalidInputError(f"There is no action {action[:40]!r}; use one of {', '.join(known)}.")
    if action == "edit" and is_document(str(given.get("file_path")).removeprefix("./")):
        del given["file_path"]
    change, needs, takes, renamed = _CHANGES[action]
    _check_unused(action, given, "name", "reason", "propose", "revises", *needs, *takes)
    given |= {name: _needed(action, name, arguments) for name in ("name", *needs)}
    if not backend.operator:
        _check_arguments(backend, action, given)
        _check_may_read(backend, action, given)
    return change(backend.manager, **{renamed.get(name, name): it for name, it in given.items()})


def _needed(action: str, name: str, arguments: Arguments) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise InvalidInputError(f"The action '{action}' needs `{name}` as text; call again with it.")
    return value


def _check_unused(action: str, given: Arguments, *used: str) -> None:
    if unused := [name for name in given if name not in used]:
        users = [other for other, it in _CHANGES.items() if unused[0] in (*it.needs, *it.takes)]
        instead = f", or use {' or '.join(users)}" if users else ""
        raise InvalidInputError(
            f"The action '{action}' takes no `{unused[0]}`; call again without it{instead}."
        )


def _pending(backend: ToolBackend, name: str | None) -> list[Answer]:
    """A model is shown its own proposals only: even the name in another's is unreviewed text."""
    repository = backend.repository
    by = None if backend.operator else repository.actor.name
    return [pending_answer(repository, it) for it in repository.pending(name and str(name), by=by)]


def _check_arguments(backend: ToolBackend, action: str, given: Arguments) -> None:
    if "skill_dir" in given:
        raise NotAllowedError("Only a person can choose a folder; call again without `skill_dir`.")
    if given.get("propose") is False and backend.repository.write_approval:
        raise NotAllowedError("An agent cannot skip the approval gate; call again without `propose`.")
    if action == "patch" and is_dotfile(str(given.get("file_path"))):
        raise NotAllowedError("A dotfile is for people to read and patch; tell the user what should change.")


def _check_may_read(backend: ToolBackend, action: str, given: Arguments) -> None:
    """A failed patch quotes the skill, so a skill that a model cannot read it cannot change either."""
    name = given["name"]
    backend.current_catalog()
    if revises := given.get("revises") or (action in _STEPS and backend.manager.own_creation(name)):
        backend.own_proposal(str(revises))
    elif "/" in name or action not in ("create", "restore"):
        backend.check_may_read(name)
