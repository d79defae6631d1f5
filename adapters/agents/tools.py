"""The four tools, as plain typed functions. Their docstrings are written for the model that calls them."""

# No postponed annotations here: agent frameworks build each tool's schema from the real types.

import json
import re
from collections.abc import Callable

import orjson

from skilltrail.adapters.agents.answers import Answer, failure
from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.agents.tool_actions import manage
from skilltrail.adapters.agents.tool_backend import PAGE, ToolBackend
from skilltrail.domain.errors import NotFoundError, SkillError

Tool = Callable[..., str]

_FOR_OPERATORS = "- approve, reject: name (a proposal's id, or its skill's name), and optionally reason."


class SkillTools(list[Tool]):
    """A list, to hand to a framework or to unpack, that also has each tool as an attribute."""

    def __init__(self, *tools: Tool) -> None:
        super().__init__(tools)
        self.skill_manage, self.skills_list, self.skill_view, self.skill_search = self


def skill_tools(manager: SkillManager, agent: str | None = None, *, operator: bool = False) -> SkillTools:
    """`skill_manage`, `skills_list`, `skill_view` and `skill_search`. They return JSON text, never raising.

    They act as the named agent whoever the manager's actor is. With `operator` they act as that actor, for a
    person's own console: never give those to a model that reads untrusted text.
    """
    return tools_of(ToolBackend(manager.repository, agent, manager.catalog, operator=operator))


def tools_of(backend: ToolBackend) -> SkillTools:
    """The four tools over a backend."""

    def skill_manage(
        action: str,
        name: str | None = None,
        content: str | None = None,
        category: str | None = None,
        file_path: str | None = None,
        file_content: str | None = None,
        old_string: str | None = None,
        new_string: str | None = None,
        replace_all: bool = False,
        propose: bool | None = None,
        description: str | None = None,
        reason: str | None = None,
        hard: bool = False,
        revision: int | None = None,
        skill_dir: str | None = None,
        revises: str | None = None,
    ) -> str:
        """Save what you have learned as a skill, or improve one that was wrong or incomplete.

        A change answers with status "pending" and an id, and takes effect once a person approves it.
        Tell the user the id, and do not send it again. Never put a secret in a skill.
        If a reviewer requests changes, make them with revises. Until your new skill is approved,
        further changes to its files join the same proposal.

        Each action, with the arguments that it needs:
        - create: name, content, description. Search first, in case the skill exists.
        - patch: name, old_string, new_string. The best way to make a small change.
        - edit: name, and content or description or both. Content replaces all the text;
          what others changed since you viewed the skill is kept. For a support file, use write_file.
        - write_file: name, file_path, file_content.
        - remove_file: name, file_path.
        - archive, delete, restore, rollback: name.
        - pending: lists your proposals that wait, with comments, requested changes and checks.
        - comment: name, which is the id of one of those, and content. Replies to its reviewers.
        - withdraw: name, which is such an id. Takes the proposal back.
        - decisions: lists your proposals that were decided lately, with the reasons.
        - list_archived: lists the skills that can be restored.

        Args:
            action: One of the actions above.
            name: The skill, in lowercase words joined by hyphens, such as weekly-summary.
            content: The instructions, in Markdown. Frontmatter is optional. For comment, your reply.
            category: For create, an optional word to group the skill under.
            file_path: A file in the skill, under references/, templates/, scripts/, assets/ or evals/.
                For patch, leave it out to change SKILL.md.
            file_content: The whole text of that file.
            old_string: The text to replace, copied from skill_view. It must occur once.
            new_string: The text to put there. Empty deletes the old text.
            replace_all: For patch, replace every occurrence.
            propose: Leave this out; only a person can skip approval.
            description: For create and edit, what the skill does and when to use it. Search goes by this.
            reason: Why the change is needed, for the person who reviews it.
            hard: For delete, remove the skill for good instead of archiving it.
            revision: For rollback, the revision to return to; the default is one step back. For edit and
                write_file, the one that you started from; the default is the one that you last viewed.
            skill_dir: Leave this out; only a person can choose where a skill is restored.
            revises: The id of a pending proposal of yours. The change is then made on top of what that
                holds, which skill_view shows if you give it the id, instead of being a new proposal.
        """
        arguments = {key: value for key, value in locals().items() if key not in ("action", "backend")}
        return _json(lambda: backend.without_quotes(manage(backend, action, arguments)))

    def skills_list(offset: int = 0, limit: int = PAGE) -> str:
        """List the available skills by name, each with its description. In a large library, use skill_search.

        Args:
            offset: Where to start. Pass the last answer's next_offset to continue.
            limit: The most skills to list.
        """
        return _json(lambda: backend.page(offset, limit))

    def skill_view(name: str, file_path: str | None = None, offset: int = 0) -> str:
        """Read a skill's instructions before doing a task that it covers, or read one of its support files.

        Args:
            name: The skill's exact name, or the id of a pending proposal of yours.
            file_path: One of the files listed with the instructions. Leave it out to read the instructions.
            offset: For a long file, the last answer's next_offset.
        """
        return _json(lambda: backend.view(name, file_path, offset))

    def skill_search(query: str, limit: int = 5) -> str:
        """Find skills for a task, best first. A score over 0.3 probably fits; read that one with skill_view.

        Args:
            query: The task in plain words, with the tools, file types or products that it involves.
            limit: The most skills to return.
        """
        return _json(lambda: backend.search(query, limit))

    if backend.operator:
        # From Python 3.13 a docstring loses its indentation, so that is copied, not assumed.
        skill_manage.__doc__ = re.sub(
            r"\n(\n *)Args:", rf"\1{_FOR_OPERATORS}\g<0>", skill_manage.__doc__ or ""
        )
    return SkillTools(skill_manage, skills_list, skill_view, skill_search)


def _json(call: Callable[[], Answer]) -> str:
    try:
        answer = call()
    except SkillError as error:
        answer = failure(error)
    except OSError as error:
        answer = failure(
            NotFoundError(f"The skill's files cannot be read ({error.strerror}); tell the user.")
        )
    try:
        return orjson.dumps(answer).decode()
    except orjson.JSONEncodeError:  # A file's name that is not Unicode.
        return json.dumps(answer)
