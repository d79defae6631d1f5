"""The part of SkillManager that changes skills and answers proposals."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from skilltrail.adapters.agents.answers import (
    Answer,
    answering,
    diff_answer,
    failure,
    logging_failure,
    or_else,
    with_status,
)
from skilltrail.adapters.agents.arguments import folder_in
from skilltrail.adapters.agents.feedback import render_feedback
from skilltrail.domain.errors import NO_ACCESS, InvalidInputError
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.domain.results import Outcome
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Catalog, Feedback, PathLike


class ChangeCalls:
    """SkillManager's calls that lead to the gate. Each answers with a dictionary."""

    repository: SkillRepository
    catalog: Catalog

    # Changing. `propose` is True to propose, False to write directly, and None to follow `write_approval`.
    # `revises` is a pending proposal of one's own, for the change to go into.

    @answering
    def create_skill(
        self,
        name: str,
        content: str,
        category: str | None = None,
        agent_created: bool = True,
        propose: bool | None = None,
        base_dir: PathLike | None = None,
        *,
        description: str | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
        revises: str | None = None,
    ) -> Answer:
        """Makes a new skill."""
        create = partial(self.repository.create, propose=propose, reason=reason, allow_secrets=allow_secrets)
        create = partial(create, description=description, category=category, agent_created=agent_created)
        return self._answer(create(name, content, skill_dir=folder_in(base_dir), revises=revises))

    @answering
    def edit_skill(
        self,
        name: str,
        content: str | None = None,
        propose: bool | None = None,
        *,
        description: str | None = None,
        base: int | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
        revises: str | None = None,
    ) -> Answer:
        """Replaces SKILL.md or its description, starting from `base` or else from the revision last read."""
        edit = partial(self.repository.edit, propose=propose, reason=reason, allow_secrets=allow_secrets)
        revises = revises or self.own_creation(name)
        return self._answer(edit(name, content, description=description, base=base, revises=revises))

    @answering
    def patch_skill(
        self,
        name: str,
        old_string: str,
        new_string: str,
        file_path: str | None = None,
        replace_all: bool = False,
        propose: bool | None = None,
        *,
        reason: str | None = None,
        allow_secrets: bool = False,
        revises: str | None = None,
    ) -> Answer:
        """Replaces text that matches once, in SKILL.md or in `file_path`."""
        patch = partial(self.repository.patch, propose=propose, reason=reason, allow_secrets=allow_secrets)
        patch = partial(patch, revises=revises or self.own_creation(name))
        return self._answer(patch(name, old_string, new_string, file_path=file_path, replace_all=replace_all))

    @answering
    def write_skill_file(
        self,
        name: str,
        file_path: str,
        file_content: str | bytes,
        propose: bool | None = None,
        *,
        executable: bool | None = None,
        base: int | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
        revises: str | None = None,
    ) -> Answer:
        """Adds or replaces a file."""
        put = partial(self.repository.write_file, propose=propose, reason=reason, allow_secrets=allow_secrets)
        put = partial(put, revises=revises or self.own_creation(name))
        return self._answer(put(name, file_path, file_content, executable=executable, base=base), file_path)

    @answering
    def remove_skill_file(
        self,
        name: str,
        file_path: str,
        propose: bool | None = None,
        *,
        reason: str | None = None,
        revises: str | None = None,
    ) -> Answer:
        """Removes a file other than SKILL.md."""
        revises = revises or self.own_creation(name)
        outcome = self.repository.remove_file(
            name, file_path, propose=propose, reason=reason, revises=revises
        )
        return self._answer(outcome, file_path)

    @answering
    def archive_skill(
        self, name: str, propose: bool | None = None, *, reason: str | None = None, revises: str | None = None
    ) -> Answer:
        """Takes a skill out of use."""
        return self._answer(self.repository.archive(name, propose=propose, reason=reason, revises=revises))

    @answering
    def delete_skill(
        self,
        name: str,
        hard: bool = False,
        propose: bool | None = None,
        *,
        reason: str | None = None,
        revises: str | None = None,
    ) -> Answer:
        """Archives, or with `hard` removes the skill for good."""
        return self._answer(
            self.repository.delete(name, hard=hard, propose=propose, reason=reason, revises=revises)
        )

    @answering
    def restore_skill(
        self,
        name: str,
        skill_dir: PathLike | None = None,
        propose: bool | None = None,
        *,
        reason: str | None = None,
        revises: str | None = None,
    ) -> Answer:
        """Brings an archived skill back."""
        restore = partial(self.repository.restore, propose=propose, reason=reason, revises=revises)
        return self._answer(restore(name, skill_dir=folder_in(skill_dir)))

    @answering
    def rollback_skill(
        self,
        name: str,
        propose: bool | None = None,
        *,
        to: int | None = None,
        reason: str | None = None,
        revises: str | None = None,
    ) -> Answer:
        """Goes one step back, again and again, or to revision number `to`."""
        return self._answer(
            self.repository.rollback(name, to=to, propose=propose, reason=reason, revises=revises)
        )

    edit = edit_skill
    write_file = write_skill_file
    remove_file = remove_skill_file

    def create(
        self,
        name: str,
        content: str,
        category: str | None = None,
        propose: bool | None = None,
        **options: Any,
    ) -> Answer:
        """`create_skill`, with `propose` fourth."""
        return self.create_skill(name, content, category, propose=propose, **options)

    def patch(
        self,
        name: str,
        old: str = "",
        new: str | None = None,
        *rest: Any,
        old_string: str = "",
        new_string: str | None = None,
        **options: Any,
    ) -> Answer:
        """`patch_skill`, with the two texts under either pair of names."""
        if (old and old_string) or (new is not None and new_string is not None):
            return failure(InvalidInputError("Give each of a patch's texts under one name."))
        if (new := new_string if new is None else new) is None:
            return failure(InvalidInputError("A patch needs the new text; give '' to delete the old."))
        return self.patch_skill(name, old or old_string, new, *rest, **options)

    def delete(self, name: str, propose: bool | None = None, **options: Any) -> Answer:
        """`delete_skill`, with `propose` second."""
        return self.delete_skill(name, propose=propose, **options)

    def own_creation(self, name: str) -> str | None:
        """The id of this actor's one proposal to create a skill that is not there yet.

        A change to that skill's files goes into the proposal, so that a skill can be built in steps.
        """
        if not isinstance(name, str) or self.catalog.get(name) or not self.repository.pending_ids(name):
            return None
        own = self.repository.pending(name, by=self.repository.actor.name)
        creations = [it.id for it in own if it.action == "create" and not it.stale]
        return creations[0] if len(creations) == 1 else None

    def _answer(self, outcome: Outcome, file: str | None = None) -> Answer:
        answer: Answer = {"success": True, "skill": outcome.name}
        if outcome.status not in ("applied", "unchanged"):
            return with_status(outcome) | {"action": outcome.action}
        if outcome.status == "unchanged":
            answer["status"] = "unchanged"
        if outcome.note:
            answer["note"] = outcome.note
        if file:
            answer["file"] = file
        if outcome.replacements is not None:
            answer["replacements"] = outcome.replacements
        if outcome.action in ("create", "import", "delete", "archive", "restore"):
            answer["path"] = self.repository.folder_of(outcome.key)
        if outcome.action == "create":
            log.info("Skill created: %s (SKILL.md at %s/SKILL.md)", outcome.name, answer["path"])
        return answer

    # Reviewing. An `id` is a proposal's, or the name of a skill that has just one.

    @or_else(list[str], "The archive cannot be listed.")
    def list_archived_skills(self) -> list[str]:
        """The names of the skills that can be restored."""
        return sorted({skill.name for skill in self.repository.archived()})

    @or_else(list[Answer], "The proposals cannot be listed.")
    def list_pending(self, name: str | None = None) -> list[Answer]:
        """The proposals, with any that an edit on disk makes, oldest first."""
        if name is not None and not isinstance(name, str):
            return []
        self.repository.check_folders()
        return [proposal.as_dict() for proposal in self.repository.pending(name)]

    @answering
    def diff(self, id: str) -> Answer:
        """What approving now would do. Pass `digest` to `approve` as `expect`."""
        return diff_answer(self.repository, self.repository.preview(id))

    @answering
    def approve(
        self, id: str = "", *, reason: str | None = None, expect: str | None = None, identifier: str = ""
    ) -> Answer:
        """Approves a proposal. `identifier` is PraisonAI's name for `id`."""
        outcome = self.repository.approve(_one_of(id, identifier), reason=reason, expect=expect)
        return self._answer(outcome) | {"id": outcome.id}

    @answering
    def reject(
        self, id: str = "", reason: str | None = None, *, expect: str | None = None, identifier: str = ""
    ) -> Answer:
        """Rejects a proposal. `identifier` is PraisonAI's name for `id`."""
        return self._answer(self.repository.reject(_one_of(id, identifier), reason=reason, expect=expect))

    @answering
    def request_changes(self, id: str, reason: str, *, expect: str | None = None) -> Answer:
        """Holds a proposal until its content changes, or this reviewer approves."""
        return self._answer(self.repository.request_changes(id, reason=reason, expect=expect))

    @answering
    def comment(self, id: str, text: str, *, path: str | None = None, line: int | None = None) -> Answer:
        """Writes in a proposal's thread. An agent can do that on its own proposals."""
        return self._answer(self.repository.comment(id, text, path=path, line=line))

    @answering
    def withdraw(self, id: str, reason: str | None = None) -> Answer:
        """Takes back a proposal of one's own."""
        return self._answer(self.repository.withdraw(id, reason=reason))

    @contextmanager
    def feedback(self) -> Iterator[str]:
        """Text for the prompt of one run: what people have said and decided since the actor was last told.

        It is usually empty. Run the agent inside the block: if that raises, the next run is told again.
        """
        with ExitStack() as stack:
            news: list[Feedback] = []
            with logging_failure("Reviewers' answers are left for a later run.", *NO_ACCESS):
                news = stack.enter_context(self.repository.unread_feedback())
            yield render_feedback(news)


def _one_of(id: str, identifier: str) -> str:
    if bool(id) == bool(identifier):
        raise InvalidInputError("Name the proposal once, by its id or by its skill's name.")
    return id or identifier
